set(root ${PROJECT_SOURCE_DIR})
if(NOT CHIPD_FUZZ)
  # Only so that the linter knows how they are compiled.
  c_files_of(sources . support ../package)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzz_sources PRIVATE daemon_shared nng PkgConfig::json)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
set_source_files_properties(${root}/core/tensor/cast.c ${root}/core/tensor/copy_host.c TARGET_DIRECTORY core
                            PROPERTIES COMPILE_OPTIONS "")

# As archives, so that a target takes only what it needs and may bring its own copy of a file.
c_files_under(sources ${root}/client/lib)
add_library(client STATIC ${sources})
target_link_libraries(client PUBLIC proto nng ${CMAKE_DL_LIBS})
c_files_under(sources ${root}/client/taskctl)
list(FILTER sources EXCLUDE REGEX "/(main|memory|pack)[.]c$")
add_library(taskctl STATIC ${sources})
target_link_libraries(taskctl PUBLIC client PkgConfig::json PkgConfig::minizip PkgConfig::zlib)

add_library(fuzz STATIC support/fuzz.c)
target_link_libraries(fuzz PUBLIC proto)
add_library(mutate_message OBJECT support/mutate_message.c)
target_link_libraries(mutate_message PRIVATE fuzz)
add_library(as_command OBJECT support/taskctl.c)
target_link_libraries(as_command PUBLIC taskctl)

# Builds fuzz_NAME.c. Calls from other files to a function among WRAPS go to __wrap_FUNCTION.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 target "" "" "SOURCES;LINKS;WRAPS")
  add_executable(fuzz_${name} fuzz_${name}.c ${target_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${target_LINKS} fuzz)
  list(TRANSFORM target_WRAPS PREPEND LINKER:--wrap=)
  # At a random address, a program may lie where the ASan of clang 14 wants its heap.
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -no-pie ${target_WRAPS})
endfunction()

add_fuzzer(request LINKS mutate_message)
add_fuzzer(executor SOURCES support/executor.c support/checked_device.c ${root}/bench/null_backend.c
           LINKS mutate_message executor client WRAPS thread_pool_start crash_watch event_send_change)
add_fuzzer(reply SOURCES support/scripted_worker.c LINKS mutate_message client
           WRAPS link_open link_call nng_transport_create helper_wake_if_needed)
add_fuzzer(packet LINKS daemon_shared)
add_fuzzer(ring)
add_fuzzer(callable LINKS mutate_message)
add_fuzzer(signature)
add_fuzzer(spirv)
add_fuzzer(source LINKS client WRAPS realpath file_read_whole)
add_fuzzer(struct_scan LINKS backend)
set(readers binary declarations dwarf layout ptx symbols)
list(TRANSFORM readers REPLACE ".+" "${root}/daemon/backend/cuda/\\0.c")
add_fuzzer(cuda SOURCES ${readers} ${root}/daemon/backend/analysis/field_list.c
           ${root}/daemon/backend/analysis/ptx_code.c)
add_fuzzer(selector)
add_fuzzer(config LINKS settings)
add_fuzzer(tensor_file LINKS as_command)
add_fuzzer(npy_header LINKS as_command)
add_fuzzer(recording LINKS as_command
           WRAPS tensor_operand_open submission_connect chipd_register_within submission_run
                 outcome_fail_difference)
add_fuzzer(view LINKS as_command)
add_fuzzer(literal LINKS as_command)
add_fuzzer(sizes LINKS as_command)
