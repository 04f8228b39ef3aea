/* Runs and compilers that crash: who is blamed, and what is replayed. */
#include "tests/support/faults.h"

#include <signal.h>

TEST(a_run_under_a_killed_executor_is_replayed) {
    float *shared = memory_for_test(16, true);
    static const size_t counts[] = {4, MIB};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        float *x = memory_for_test(4 * counts[i], false);
        fill_floats(x, counts[i], 3);
        chipd_job *job = submit_gated(x, counts[i]);
        int gate = hold_gate();
        kill_executor();
        ok(finish_replayed(job, gate));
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

TEST(the_error_names_the_kernel_that_has_crashed) {
#define STRAY(name) "kernel void " name "(global float *x, long far) { x[far] += 1; }"
    static const char three[] = STRAY("first") STRAY("second") STRAY("third");
    float x[1] = {0};
    crashed("run of three.cl:second: ",
            run_on(KERNEL(three, .name = "three.cl", .entry = "second"), FLOATS(x, 1), FAR));
    chipd_callable *nameless = KERNEL(STRAY("only"));
    crashed("run of only: ", run_on(nameless, FLOATS(x, 1), FAR));
    fails(CHIPD_ERR_ARGUMENT, "run of only: ", chipd_run(worker, nameless, NULL, NULL));
}

TEST(a_large_run_is_replayed_unless_it_may_follow_the_address_of_a_tensor_that_is_lost) {
    chipd_worker *second = connect_to_daemon();
    float *x = memory_for_test(4 * MANY, false);
    uint64_t address;
    /* Any connection may have asked for the address, and a float has no room for one. */
    static const struct {
        bool is_open, has_room;
    } cases[] = {{true, true}, {true, false}, {false, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        chipd_resident *target = resident_like(cases[i].is_open ? second : worker, FLOATS(x, 1));
        ok(chipd_resident_address(target, &address));
        if (!cases[i].is_open)
            chipd_resident_close(target);
        check_worker_serves();
        fill_floats(x, MANY, 0);
        chipd_args_clear(args);
        add_floats("x", CHIPD_INOUT, x, MANY);
        if (cases[i].has_room)
            chipd_args_word(args, "address", address);
        chipd_job *job;
        ok(chipd_submit(worker, offender("waits_with_anything"), args, NULL, &job));
        int gate = hold_gate();
        kill_executor();
        bool is_replayed = !cases[i].is_open || !cases[i].has_room;
        if (is_replayed)
            ok(finish_replayed(job, gate));
        else
            fails(CHIPD_ERR_EXECUTOR_DIED, "may follow addresses", finish_replayed(job, gate));
        check_floats(x, MANY, is_replayed ? 1 : 0);
    }
    chipd_disconnect(second);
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
        ok(finish_replayed(reader, gate));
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
    ok(finish_replayed(innocent, gate));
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
    skip_without_shim();
    check_worker_serves();
    uint64_t restarts = stats().executor_restarts;
    float x[1] = {0};
    shim->fault = true;
    fails(CHIPD_ERR_RUN, "run of add.cl:add: the device faulted",
          finish_job(submit_add(x, 1, x, 1)));
    check_worker_serves();
    assert_int_equal(stats().executor_restarts, restarts + 1);
}

TEST(a_build_that_fails_because_another_run_has_faulted_is_tried_again) {
    skip_without_shim();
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
    ok(chipd_register(worker, linger_kernel(), NULL));
    pid_t executor = (pid_t)stats().executor_pid;
    /* This one is surely on the device at the kill, and has begun to write in place. */
    chipd_resident *busy = resident_of(1, 0, 0);
    uint64_t tasks = stats().tasks;
    chipd_job *interrupted = submit_on(linger_kernel(), all_of(busy), endless_turns(), NULL);
    eventually(stats().tasks > tasks);
    for (size_t i = 0; i < RUNS; i++) {
        jobs[i] = submit_add(&x[i], 1, &x[i], 1);
        if (i == RUNS / 4)
            assert_int_equal(kill(executor, SIGKILL), 0);
    }
    fails(CHIPD_ERR_EXECUTOR_DIED, "it had begun to write in place", finish_job(interrupted));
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
        ok(finish_replayed(innocent, gate));
        assert_true(x[0] == 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_run_under_a_killed_executor_is_replayed),
        ON_WORKER(a_kernel_that_writes_far_out_of_bounds_fails_alone),
        ON_WORKER(the_error_names_the_kernel_that_has_crashed),
        ON_WORKER(
            a_large_run_is_replayed_unless_it_may_follow_the_address_of_a_tensor_that_is_lost),
        ON_WORKER(an_orchestration_that_crashes_fails_its_run),
        ON_WORKER(the_task_that_crashes_is_named),
        ON_WORKER(the_guilty_are_found_among_many_and_the_others_get_their_results),
        ON_WORKER(a_run_that_starts_over_keeps_its_place_among_those_that_touch_its_memory),
        ON_WORKER(a_compiler_that_crashes_fails_only_what_it_compiled),
        ON_OWN_WORKER(a_callable_that_keeps_crashing_is_held_back_and_no_other),
        ON_WORKER(a_fault_that_the_device_reports_replaces_the_executor),
        ON_WORKER(a_build_that_fails_because_another_run_has_faulted_is_tried_again),
        ON_WORKER(runs_that_a_death_interrupts_are_applied_once_or_reported),
        ON_WORKER(a_load_that_exits_or_overflows_its_stack_is_not_held_against_a_run),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
