/* Deaths and failures of the executor, the driver, the client and the supervisor. */
#include "tests/support/faults.h"

#include <signal.h>
#include <sys/resource.h>

TEST(a_run_under_a_killed_executor_is_replayed) {
    float *shared = memory_for_test(16, true);
    static const size_t counts[] = {4, MIB};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        float *x = memory_for_test(4 * counts[i], false);
        fill_floats(x, counts[i], 3);
        chipd_job *job = submit_gated(x, counts[i]);
        int gate = hold_gate();
        kill_executor();
        close(gate);
        close(hold_gate());
        ok(finish_job(job));
        check_floats(x, counts[i], 4);
        /* With the callables and the shared buffer from before. */
        ok(finish_job(submit_add(x, 1, shared, 4)));
        check_floats(shared, 4, 5);
    }
}

TEST(a_kernel_that_writes_far_out_of_bounds_fails_alone) {
    float x[4] = {1, 2, 3, 4};
    uint64_t restarts = stats().executor_restarts;
    crashed("run of wild.cl", run_on(stray_kernel("wild.cl"), FLOATS(x, 4), FAR));
    check_floats(x, 4, 1);
    check_worker_serves();
    assert_int_equal(stats().executor_restarts, restarts + 1);
}

TEST(an_orchestration_that_crashes_fails_its_run) {
    float x[4] = {0};
    add_floats("x", CHIPD_IN, x, 4);
    add_floats("y", CHIPD_OUT, x, 4);
    chipd_args_int(args, "how", 99);
    fails(CHIPD_ERR_EXECUTOR_DIED,
          "run of faulty: its orchestration crashed before task 1: the executor was killed by "
          "signal 11",
          chipd_run(worker, composite_from("faulty", '+'), args, NULL));
    fails(CHIPD_ERR_EXECUTOR_DIED, "crashed before task 2: the executor was killed by signal 6",
          finish_job(submit_aside(offender("ends"), ABORTS, 0)));
    fails(CHIPD_ERR_EXECUTOR_DIED, "crashed before task 2: the executor exited with status 3",
          finish_job(submit_aside(offender("ends"), EXITS, 0)));
    fails(CHIPD_ERR_EXECUTOR_DIED, "again and again",
          finish_job(submit_aside(offender("ends"), KILLS_ITSELF, 0)));
    check_worker_serves();
}

TEST(the_task_that_crashes_is_named) {
    static const size_t counts[] = {4, MANY};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        float *x = memory_for_test(4 * counts[i], false);
        fill_floats(x, counts[i], 0);
        crashed("with task 17 (stray) unfinished",
                run_on(offender("strays"), FLOATS(x, counts[i]), 17));
        contains(chipd_error(), "run of strays");
        ok(run_on(offender("strays"), FLOATS(x, counts[i]), -1));
        check_floats(x, counts[i], 40);
    }
}

TEST(the_guilty_are_found_among_many_and_the_others_get_their_results) {
    enum {
        RUNS = 60
    };
    chipd_worker *second = connect_to_daemon();
    float *xs[RUNS];
    chipd_job *jobs[RUNS];
    ok(chipd_register(worker, stray_kernel("mixed.cl"), NULL));
    check_worker_serves();
    /* So that none seems to have ended when the first crashes. */
    shim->events_are_silent = true;
    for (size_t i = 0; i < RUNS; i++) {
        size_t count = i % 7 == 6 ? MANY : 4;
        xs[i] = memory_for_test(4 * count, false);
        AS(i % 2 ? second : worker)
        jobs[i] = submit_on(stray_kernel("mixed.cl"), FLOATS(xs[i], count),
                            i == 3 || i == 20 || i == 41 ? FAR : (int64_t)i % 4, NULL);
    }
    shim->events_are_silent = false;
    for (size_t i = 0; i < RUNS; i++) {
        bool is_guilty = i == 3 || i == 20 || i == 41;
        if (is_guilty)
            crashed("run of mixed.cl", finish_job(jobs[i]));
        else
            ok(finish_job(jobs[i]));
        assert_true(xs[i][i % 4] == !is_guilty);
    }
    assert_true(stats().runs_replayed > 0);
    chipd_disconnect(second);
}

TEST(a_run_that_starts_over_keeps_its_place_among_those_that_touch_its_memory) {
    float *x = memory_for_test(4 * MANY, true), *y = memory_for_test(4 * MANY, false);
    float *z = memory_for_test(4 * MANY, false);
    chipd_resident *weights = resident_of(MANY, 50, CHIPD_DURABLE);
    fill_floats(x, MANY, 10);
    fill_floats(z, MANY, 20);
    const chipd_tensor *inputs[] = {FLOATS(x, MANY), FLOATS(z, MANY), all_of(weights)};
    static const float firsts[] = {10, 20, 50};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        chipd_job *reader = submit_increment(inputs[i], FLOATS(y, MANY), true);
        chipd_job *writer = submit_increment(inputs[i], inputs[i], false);
        int gate = hold_gate();
        kill_executor();
        close(gate);
        close(hold_gate());
        ok(finish_job(reader));
        ok(finish_job(writer));
        check_floats(y, MANY, firsts[i] + 1);
    }
    check_floats(x, MANY, 11);
    check_floats(z, MANY, 21);
    check_resident(weights, 51);
}

TEST(a_compiler_that_crashes_fails_only_what_it_compiled) {
    if (strcmp(test_device(), "cpu") != 0)
        skip();
    float x[1] = {0};
    chipd_job *innocent = submit_gated(x, 1);
    int gate = hold_gate();
    fails(CHIPD_ERR_BUILD,
          "ice.cl: compiling or loading it crashed: the executor was killed by signal",
          chipd_register(
              worker, KERNEL("#pragma clang __debug crash\nkernel void k() {}", .name = "ice.cl"),
              NULL));
    close(gate);
    close(hold_gate());
    ok(finish_job(innocent));
    assert_true(x[0] == 1);
}

TEST(a_callable_that_keeps_crashing_is_held_back_and_no_other) {
    RESTART_WITH("CHIPD_CRASH_DELAY=20s");
    for (int i = 0; i < 3; i++)
        crash_executor();
    chipd_job *held = submit_aside(stray_kernel("stray.cl"), FAR, 0);
    ok(finish_job(submit_aside(stray_kernel("other.cl"), 0, 0)));
    fails(CHIPD_ERR_DEADLINE, "keeps crashing",
          finish_job(submit_aside(stray_kernel("stray.cl"), FAR, 100)));
    ok(chipd_job_cancel(held));
    fails(CHIPD_ERR_CANCELLED, "run of stray.cl", finish_job(held));
    assert_int_equal(stats().executor_restarts, 3);

    RESTART_WITH("CHIPD_CRASH_DELAY=50ms");
    for (int i = 0; i < 4; i++)
        crash_executor();
    ok(finish_job(submit_aside(stray_kernel("stray.cl"), 0, 0)));
}

TEST(a_fault_that_the_device_reports_replaces_the_executor) {
    check_worker_serves();
    uint64_t restarts = stats().executor_restarts;
    float x[1] = {0};
    shim->fault = true;
    fails(CHIPD_ERR_RUN, "run of add.cl: the device faulted", finish_job(submit_add(x, 1, x, 1)));
    check_worker_serves();
    assert_int_equal(stats().executor_restarts, restarts + 1);
}

TEST(a_build_that_fails_because_another_run_has_faulted_is_tried_again) {
    float x[1] = {0};
    /* It looks at no fence while it waits. */
    chipd_job *faulting = submit_gated(x, 1);
    int gate = hold_gate();
    shim->build_meets_fault = true;
    ok(chipd_register(worker, KERNEL("kernel void meets_a_fault() {}"), NULL));
    fails(CHIPD_ERR_RUN, "run of gated: the device faulted", finish_job(faulting));
    close(gate);
}

TEST(runs_that_a_death_interrupts_are_applied_once_or_reported) {
    enum {
        RUNS = 2000
    };
    float *x = memory_for_test(sizeof(float) * RUNS, true);
    chipd_job **jobs = memory_for_test(RUNS * sizeof(void *), false);
    check_worker_serves();
    pid_t executor = (pid_t)stats().executor_pid;
    for (size_t i = 0; i < RUNS; i++) {
        jobs[i] = submit_add(&x[i], 1, &x[i], 1);
        if (i == RUNS / 4)
            kill(executor, SIGKILL);
    }
    size_t failed = 0;
    for (size_t i = 0; i < RUNS; i++) {
        chipd_status status = finish_job(jobs[i]);
        assert_true(status ? status == CHIPD_ERR_EXECUTOR_DIED && x[i] <= 1 : x[i] == 1);
        if (status)
            contains(chipd_error(), "it had begun to write in place");
        failed += status != CHIPD_OK;
    }
    assert_in_range(failed, 0, over_nng() ? 0 : 256);
    eventually(!process_exists(executor));
    check_worker_serves();
}

TEST(each_driver_call_may_fail_in_turn) {
    static const size_t counts[] = {100, 131072};
    for (size_t variant = 0; variant < 4; variant++) {
        size_t count = counts[variant % 2];
        float *x = memory_for_test(4 * count, false), *y = memory_for_test(4 * count, false);
        chipd_callable *callable = variant < 2 ? add_kernel() : composite_from("chain", '+');
        ok(chipd_register(worker, callable, NULL));
        fill_floats(x, count, 0);
        int nth = 0;
        do {
            chipd_args_clear(args);
            add_floats(NULL, CHIPD_IN, x, count);
            add_floats(NULL, CHIPD_OUT, y, count);
            /* Not the last one, which the driver has already. */
            int amount = 2 + nth % 2;
            chipd_args_int(args, NULL, amount);
            fill_floats(y, count, 77);
            shim->calls_until_error = ++nth;
            chipd_status status = chipd_run(worker, callable, args, NULL);
            if (status)
                contains(chipd_error(), "the driver reports");
            check_floats(y, count, status ? 77 : (float)amount);
        } while (atomic_exchange(&shim->calls_until_error, 0) == 0);
        assert_true(nth > 2);
    }
    check_worker_serves();
}

TEST(a_driver_call_that_fails_in_a_converting_copy_fails_only_that_copy) {
    int16_t numbers[3] = {1, 2, 3};
    float got[3];
    int nth = 0, failures = 0;
    do {
        /* A new one each time, since a fence that cannot be made ends the executor. */
        check_worker_serves();
        chipd_resident *resident = resident_like(worker, CHIPD_TENSOR(got, CHIPD_F32, 3));
        chipd_view reversed;
        ok(chipd_view_slice(&reversed, all_of(resident), 0, 2, 3, -1));
        memset(got, 0, sizeof got);
        shim->calls_until_error = ++nth;
        chipd_status status = chipd_copy(&reversed.tensor, CHIPD_TENSOR(numbers, CHIPD_I16, 3));
        if (!status)
            status = chipd_copy(CHIPD_TENSOR(got, CHIPD_F32, 3), &reversed.tensor);
        failures += status != CHIPD_OK;
        assert_true(status ? got[0] == 0 : got[0] == 1 && got[2] == 3);
    } while (atomic_exchange(&shim->calls_until_error, 0) == 0);
    assert_true(failures > 0 && got[2] == 3);
    check_worker_serves();
}

TEST(a_death_at_the_doorbell_still_wakes_the_client) {
    float x[1] = {0};
    uint64_t restarts = stats().executor_restarts;
    shim->crash_on_bell = true;
    /* Until a reply finds its reader asleep. */
    while (shim->crash_on_bell) {
        chipd_job *job = submit_gated(x, 1);
        close(hold_gate());
        ok(finish_job(job));
    }
    check_worker_serves();
    eventually(stats().executor_restarts == restarts + 1);
}

TEST(a_buffer_whose_pinning_kills_executors_is_given_up) {
    if (over_nng())
        skip();
    uint64_t restarts = stats().executor_restarts;
    void *buffer;
    shim->fatal_size = KIB;
    fails(CHIPD_ERR_EXECUTOR_DIED, "signal 6", chipd_shared_alloc(worker, KIB, &buffer));
    shim->fatal_size = 0;
    check_worker_serves();
    assert_int_equal(stats().executor_restarts, restarts + 2);
}

TEST(a_build_that_fails_once_after_a_restart_is_tried_again) {
    check_worker_serves();
    kill_executor();
    ok(chipd_register(worker, KERNEL("kernel void shows_that_it_has_started() {}"), NULL));
    float x[1] = {0};
    shim->calls_until_error = 1;
    fails(CHIPD_ERR_BUILD, "add.cl: the build failed", finish_job(submit_add(x, 1, x, 1)));
    check_worker_serves();
}

TEST(while_the_device_is_gone_requests_fail_and_then_it_serves_again) {
    check_worker_serves();
    eventually(stats().spare_executors);
    shim->no_device = true;
    kill_executor();
    /* The spare had opened it before. */
    check_worker_serves();
    kill_executor();
    float x[1] = {0};
    fails(CHIPD_ERR_NO_DEVICE, "lost its device", finish_job(submit_add(x, 1, x, 1)));
    fails(CHIPD_ERR_NO_DEVICE, "lost its device",
          chipd_register(worker, KERNEL("kernel void k() {}"), NULL));
    assert_true(stats().device_lost && log_has("lost its device"));
    shim->no_device = false;
    eventually(finish_job(submit_add(x, 1, x, 1)) == CHIPD_OK);
    assert_true(x[0] == 1 && !stats().device_lost);
}

TEST(running_out_of_descriptors_fails_one_request) {
    check_worker_serves();
    eventually(stats().spare_executors);
    pid_t pids[] = {daemon_pid, (pid_t)stats().executor_pid};
    uint64_t restarts = stats().executor_restarts;
    for (size_t i = 0; i < COUNT_OF(pids); i++) {
        struct rlimit usual;
        void *buffer;
        chipd_callable *kernel = stray_kernel(text_of("few%zu.cl", i));
        rlim_t first_free = 0;
        while (readlink(text_of("/proc/%d/fd/%d", pids[i], (int)first_free), &(char){0}, 1) > 0)
            first_free++;
        assert_int_equal(prlimit(pids[i], RLIMIT_NOFILE, NULL, &usual), 0);
        assert_int_equal(
            prlimit(pids[i], RLIMIT_NOFILE, &(struct rlimit){first_free, usual.rlim_max}, NULL), 0);
        fails(CHIPD_ERR_NO_MEMORY, i ? "descriptors" : "open files",
              chipd_register(worker, kernel, NULL));
        if (!over_nng())
            fails(CHIPD_ERR_NO_MEMORY, "descriptor", chipd_shared_alloc(worker, KIB, &buffer));
        check_worker_serves();
        assert_int_equal(prlimit(pids[i], RLIMIT_NOFILE, &usual, NULL), 0);
        ok(finish_job(submit_aside(kernel, 0, 0)));
    }
    assert_int_equal(stats().executor_restarts, restarts);
}

static void leave_in_the_middle_of_a_run(void) {
    chipd_worker *staying = worker;
    worker = connect_to_daemon();
    submit_gated(memory_for_test(MIB, true), MIB / 4);
    int gate = hold_gate();
    chipd_disconnect(worker);
    worker = staying;
    eventually(stats().connections == 1 && stats().shared_bytes == 0);
    close(gate);
    eventually(stats().requests_in_flight == 0);
}

TEST(all_that_a_departed_client_held_is_freed) {
    leave_in_the_middle_of_a_run();
    eventually(stats().spare_executors);
    pid_t executor = (pid_t)stats().executor_pid;
    size_t before = count_descriptors(daemon_pid) + count_descriptors(executor);
    for (int i = 0; i < 10; i++)
        leave_in_the_middle_of_a_run();
    eventually(count_descriptors(daemon_pid) + count_descriptors(executor) <= before);
    check_worker_serves();
}

TEST(a_killed_supervisor_ends_every_wait_and_leaves_no_process) {
    float x[1] = {0};
    chipd_job *running = submit_gated(x, 1), *queued = submit_add(x, 1, x, 1);
    int gate = hold_gate();
    eventually(stats().spare_executors);
    char *children = read_file(text_of("/proc/%d/task/%d/children", daemon_pid, daemon_pid), NULL),
         *rest;
    pid_t executor = (pid_t)strtol(children, &rest, 10), spare = (pid_t)strtol(rest, NULL, 10);
    free(children);
    assert_true(process_exists(executor) && process_exists(spare));
    kill(daemon_pid, SIGKILL);
    fails(CHIPD_ERR_OUTCOME_UNKNOWN, "it may have run", finish_job(running));
    fails(CHIPD_ERR_UNREACHABLE, "it did not run", finish_job(queued));
    wait_for_program(daemon_pid);
    eventually(!process_exists(executor) && !process_exists(spare));
    close(gate);

    /* The old connection stays lost, though a new worker takes over the sockets that were left. */
    daemon_start("driver_shim.so");
    fails(CHIPD_ERR_UNREACHABLE, "lost", chipd_run(worker, add_kernel(), args, NULL));
    chipd_disconnect(worker);
    worker = connect_to_daemon();
    assert_int_equal(stats().runs_done + stats().runs_failed, 0);
    check_worker_serves();
}

TEST(a_load_that_exits_or_overflows_its_stack_is_not_held_against_a_run) {
    if (strcmp(test_device(), "cpu") != 0)
        skip();
    static char deep[200000] = "kernel void k(global int *x) { *x = ";
    memcpy((char *)memset(deep + strlen(deep), '~', 150000) + 150000, "1; }", sizeof "1; }");
    chipd_callable *loads[] = {KERNEL(deep), composite_of("exits_on_loading.so", "run", NULL, 0)};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        float x[1] = {0};
        chipd_job *innocent = submit_gated(x, 1);
        int gate = hold_gate();
        fails(CHIPD_ERR_BUILD, "compiling or loading it crashed",
              chipd_register(worker, loads[i], NULL));
        close(gate);
        close(hold_gate());
        ok(finish_job(innocent));
        assert_true(x[0] == 1);
    }
}

TEST(the_kernel_of_a_client_that_has_gone_is_stopped_if_that_loses_nothing_or_another_suffers) {
    for (int is_in_use = 0; is_in_use <= 1; is_in_use++) {
        chipd_resident *kept = is_in_use ? resident_of(4, 0, 0) : NULL;
        chipd_worker *leaving = connect_to_daemon();
        uint64_t tasks = stats().tasks;
        AS(leaving) submit_aside(linger_kernel(), endless_turns(), 0);
        eventually(stats().tasks > tasks);
        chipd_disconnect(leaving);
        if (kept) {
            usleep(1200000);
            check_resident(kept, 0);
            assert_int_equal(stats().requests_in_flight, 1);
            fails(CHIPD_ERR_DEADLINE, "",
                  finish_job(submit_aside(linger_kernel(), endless_turns(), 50)));
        }
        eventually(!stats().requests_in_flight);
    }
}

TEST(an_executor_that_is_stuck_is_replaced) {
    RESTART_WITH("CHIPD_DEADLINE=2s");
    ok(chipd_register_within(worker, add_kernel(), 60000, NULL));
    kill((pid_t)stats().executor_pid, SIGSTOP);
    ok(chipd_worker_cancel(worker));
    eventually(log_has("replaced as it was stuck"));
    ok(chipd_register_within(worker, stray_kernel("stray.cl"), 60000, NULL));
}

int main(void) {
    /* A build that is made to fail would only fall back from the cache to the source. */
    setenv("CHIPD_CACHE_MIB", "0", true);
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_run_under_a_killed_executor_is_replayed),
        ON_WORKER(a_kernel_that_writes_far_out_of_bounds_fails_alone),
        ON_WORKER(an_orchestration_that_crashes_fails_its_run),
        ON_WORKER(the_task_that_crashes_is_named),
        ON_WORKER(the_guilty_are_found_among_many_and_the_others_get_their_results),
        ON_WORKER(a_run_that_starts_over_keeps_its_place_among_those_that_touch_its_memory),
        ON_WORKER(a_compiler_that_crashes_fails_only_what_it_compiled),
        ON_OWN_WORKER(a_callable_that_keeps_crashing_is_held_back_and_no_other),
        ON_WORKER(a_fault_that_the_device_reports_replaces_the_executor),
        ON_WORKER(a_build_that_fails_because_another_run_has_faulted_is_tried_again),
        ON_WORKER(runs_that_a_death_interrupts_are_applied_once_or_reported),
        ON_WORKER(each_driver_call_may_fail_in_turn),
        ON_WORKER(a_driver_call_that_fails_in_a_converting_copy_fails_only_that_copy),
        ON_WORKER(a_death_at_the_doorbell_still_wakes_the_client),
        ON_WORKER(a_buffer_whose_pinning_kills_executors_is_given_up),
        ON_WORKER(a_build_that_fails_once_after_a_restart_is_tried_again),
        ON_WORKER(while_the_device_is_gone_requests_fail_and_then_it_serves_again),
        ON_WORKER(running_out_of_descriptors_fails_one_request),
        ON_WORKER(all_that_a_departed_client_held_is_freed),
        ON_WORKER(a_killed_supervisor_ends_every_wait_and_leaves_no_process),
        ON_WORKER(a_load_that_exits_or_overflows_its_stack_is_not_held_against_a_run),
        ON_WORKER(
            the_kernel_of_a_client_that_has_gone_is_stopped_if_that_loses_nothing_or_another_suffers),
        ON_OWN_WORKER(an_executor_that_is_stuck_is_replaced),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
