/* Failures that are no run's fault: of the driver, the device, a client and the worker's processes.
 */
#include "tests/support/faults.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

TEST(each_driver_call_may_fail_in_turn) {
    static const size_t counts[] = {100, 131072};
    for (size_t variant = 0; variant < 4; variant++) {
        size_t count = counts[variant % 2];
        float *x = memory_for_test(4 * count, false), *y = memory_for_test(4 * count, false);
        chipd_callable *callable = variant < 2 ? add_kernel() : composite_from("chain", '+');
        ok(chipd_register(worker, callable, NULL));
        fill_floats(x, count, 0);
        int nth = 0, failures = 0;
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
            failures += status != CHIPD_OK;
            check_floats(y, count, status ? 77 : (float)amount);
        } while (atomic_exchange(&shim->calls_until_error, 0) == 0);
        assert_true(nth > 2 && failures > 0);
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

struct compiler {
    const chipd_callable *callable;
    bool exports;
    chipd_worker *connection;
    pthread_t thread;
    chipd_status status;
};

static void *compile_aside(void *data) {
    struct compiler *self = data;
    chipd_callable *binary = NULL;
    self->status = self->exports
                       ? chipd_compile_for_device(self->connection, self->callable, &binary)
                       : chipd_register(self->connection, self->callable, NULL);
    chipd_callable_destroy(binary);
    return NULL;
}

TEST(nothing_else_uses_pocls_cache_while_a_binary_is_unpacked_into_it) {
    const char *source = "kernel void a(global int *x) {} kernel void b(global int *x) {}"
                         "kernel void c(global int *x) {} kernel void d(global int *x) {}";
    chipd_callable *binaries[2], *to_export = KERNEL(source, .entry = "d");
    ok(chipd_compile_for_device(worker, KERNEL(source, .entry = "a"), &binaries[0]));
    ok(chipd_compile_for_device(worker, KERNEL(source, .entry = "b"), &binaries[1]));
    ok(chipd_register(worker, to_export, NULL));
    struct compiler all[] = {
        {binaries[0]}, {binaries[1]}, {KERNEL(source, .entry = "c")}, {to_export, true}};
    shim->cache_uses = 0;
    shim->unpacking_waits = true;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i].connection = connect_to_daemon();
        assert_int_equal(pthread_create(&all[i].thread, NULL, compile_aside, &all[i]), 0);
        eventually(shim->cache_uses);
    }
    usleep(300000);
    int uses = shim->cache_uses;
    shim->unpacking_waits = false;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        pthread_join(all[i].thread, NULL);
        chipd_disconnect(all[i].connection);
        assert_int_equal(all[i].status, CHIPD_OK);
    }
    chipd_callable_destroy(binaries[0]);
    chipd_callable_destroy(binaries[1]);
    assert_int_equal(uses, 1);
    /* Each binary is unpacked and built. */
    assert_int_equal(shim->cache_uses, 6);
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
    pid_t executor = (pid_t)stats().executor_pid;
    assert_true(executor > 0 && kill(executor, SIGSTOP) == 0);
    ok(chipd_worker_cancel(worker));
    eventually(log_has("replaced as it was stuck"));
    ok(chipd_register_within(worker, stray_kernel("stray.cl"), 60000, NULL));
}

int main(void) {
    /* A build that is made to fail would only fall back from the cache to the source. */
    setenv("CHIPD_CACHE_MIB", "0", true);
    const struct CMUnitTest tests[] = {
        ON_WORKER(each_driver_call_may_fail_in_turn),
        ON_WORKER(a_driver_call_that_fails_in_a_converting_copy_fails_only_that_copy),
        ON_WORKER(nothing_else_uses_pocls_cache_while_a_binary_is_unpacked_into_it),
        ON_WORKER(a_death_at_the_doorbell_still_wakes_the_client),
        ON_WORKER(a_buffer_whose_pinning_kills_executors_is_given_up),
        ON_WORKER(a_build_that_fails_once_after_a_restart_is_tried_again),
        ON_WORKER(while_the_device_is_gone_requests_fail_and_then_it_serves_again),
        ON_WORKER(running_out_of_descriptors_fails_one_request),
        ON_WORKER(all_that_a_departed_client_held_is_freed),
        ON_WORKER(a_killed_supervisor_ends_every_wait_and_leaves_no_process),
        ON_WORKER(
            the_kernel_of_a_client_that_has_gone_is_stopped_if_that_loses_nothing_or_another_suffers),
        ON_OWN_WORKER(an_executor_that_is_stuck_is_replaced),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
