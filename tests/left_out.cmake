# The cases that cannot apply to a setting, and so are not run in it. Any other case that does not
# run makes its test count as skipped, which fails ./dev gpu.

# leave_out(TEST SETTINGS CASE...): SETTINGS is a regular expression. A CASE may be a Python class.
function(leave_out name settings)
  list(JOIN ARGN , cases)
  set_property(GLOBAL APPEND PROPERTY left_out_${name} "${settings}=${cases}")
endfunction()

# Sets `variable` to the cases that the test leaves out in the setting, with commas between them.
function(cases_left_out variable name setting)
  get_property(rules GLOBAL PROPERTY left_out_${name})
  set(found)
  foreach(rule ${rules})
    string(REPLACE = ";" rule "${rule}")
    list(POP_FRONT rule settings)
    if(setting MATCHES "${settings}")
      list(APPEND found ${rule})
    endif()
  endforeach()
  list(JOIN found , found)
  set(${variable} "${found}" PARENT_SCOPE)
endfunction()

set(any_gpu "cuda|gpu")

# These make OpenCL calls fail or wait, through a preloaded library that CUDA does not pass through.
leave_out(faults cuda a_fault_that_the_device_reports_replaces_the_executor
          a_build_that_fails_because_another_run_has_faulted_is_tried_again)
leave_out(graphs cuda each_driver_call_of_a_graph_may_fail_in_turn)
leave_out(marks cuda a_copy_that_is_replayed_does_not_clear_the_mark_of_a_later_writer)
leave_out(tenants cuda a_full_queue_pushes_back_whatever_the_label)

# These crash or hang PoCL's compiler in particular.
leave_out(faults ${any_gpu} a_compiler_that_crashes_fails_only_what_it_compiled
          a_load_that_exits_or_overflows_its_stack_is_not_held_against_a_run)
leave_out(stops ${any_gpu} a_compiler_that_hangs_meets_the_deadline_and_holds_up_no_other)

# These need a device that works in the client's own memory, or that runs kernels on a few threads.
leave_out(queues "${any_gpu}|nng|discrete" a_long_graph_is_held_back_and_starves_nobody)
leave_out(stops ${any_gpu} priority_orders_the_queue_and_connections_take_turns)
leave_out(stops "${any_gpu}|tls" a_hung_kernel_that_starves_an_older_composite_is_the_one_that_goes)

# These are about PoCL: its two devices, its SPIR-V, its lack of halves, and its posing as a GPU.
leave_out(lifecycle ${any_gpu} test_another_device_can_be_bound
          test_instances_take_the_devices_of_their_names)
leave_out(binaries ${any_gpu} Spirv)
leave_out(kernels ${any_gpu} test_a_missing_feature_is_named)
leave_out(programs ${any_gpu} test_with_memory_of_its_own test_in_awkward_orders)

# This one needs a CPU, where a write through a null pointer crashes the executor.
leave_out(submit ${any_gpu} test_a_crash_suggests_the_check_and_the_grid)

# These use no device. They need zsh and groff, which a GPU host may lack.
leave_out(submit ${any_gpu} test_zsh_completes_them
          test_every_verb_has_an_example_and_a_manual_page_with_its_options)

# The stored config file names the CPU.
leave_out(released ${any_gpu} Config)

# OpenCL has no graphs to replay.
leave_out(programs opencl-gpu test_replayed_with_other_data)

# These use what only OpenCL has: files of OpenCL C, images, a grid's offset, swizzles, vectors of 16
# lanes, and a float3 that takes the room of four floats.
leave_out(package_callables cuda test_a_kernel_with_headers_is_saved_loaded_and_pickled
          test_a_composite_is_what_taskctl_packs test_options_as_a_list_and_names_in_capitals)
leave_out(package_calls cuda test_a_sampler test_local_memory_null_the_same_memory_and_the_launch
          "test_pyopencls_vectors_go_by_value[float3-f4-3]"
          "test_pyopencls_vectors_go_by_value[uchar16-u1-16]")
leave_out(package_outputs cuda test_an_image_has_one_element_for_each_pixel
          "test_it_has_as_many_of_the_kernels_elements_as_the_input[real to vector]"
          "test_it_has_as_many_of_the_kernels_elements_as_the_input[rows to real]"
          "test_it_has_as_many_of_the_kernels_elements_as_the_input[wider vectors]")

# The shuffled device runs one command at a time, and slowly.
leave_out(queues shuffled a_read_waits_only_for_the_tasks_that_it_depends_on
          other_runs_and_their_transfers_pass_a_long_kernel
          a_long_graph_is_held_back_and_starves_nobody)
leave_out(graphs shuffled each_driver_call_of_a_graph_may_fail_in_turn)
leave_out(profiles shuffled a_large_profile_comes_in_parts_and_only_once)

# This one is slow, and once for each device is enough.
leave_out(graphs "shuffled|discrete" a_million_tasks_run_in_bounded_memory)

# Over nng, a client shares no memory with the worker.
leave_out(marks "nng|tls" a_shared_buffer_is_marked_and_the_runs_that_depend_on_it_fail)
leave_out(failures nng a_buffer_whose_pinning_kills_executors_is_given_up)
