/* Deadlines, cancellations, and the order in which runs that wait go to the device. */
#include "core/base/clock.h"
#include "tests/support/faults.h"

#include <stdio.h>

TEST(a_kernel_that_never_ends_meets_its_deadline_and_the_device_serves_again) {
    ok(chipd_register(worker, linger_kernel(), NULL));
    uint64_t started = clock_now();
    fails(CHIPD_ERR_DEADLINE, "run of linger.cl: it was not done within its deadline of 1 s",
          finish_job(submit_aside(linger_kernel(), endless_turns(), 1000)));
    assert_true(clock_now() - started >= NS_PER_S);
    check_worker_serves();
}

TEST(the_worker_has_a_deadline_of_its_own_which_a_run_may_replace) {
    float x[1] = {0};
    RESTART_WITH("CHIPD_DEADLINE=300ms");
    assert_int_equal(chipd_worker_inspect(worker)->timeout_ms, 300);
    ok(chipd_register_within(worker, offender("ends"), 60000, NULL));
    fails(CHIPD_ERR_DEADLINE, "deadline of 300 ms",
          finish_job(submit_aside(offender("ends"), SPINS, 0)));
    chipd_args_clear(args);
    add_floats("x", CHIPD_INOUT, x, 1);
    chipd_job *patient;
    ok(chipd_submit(worker, composite_from("gated", '+'), args,
                    CHIPD_RUN_CONFIG(.timeout_ms = 60000), &patient));
    int gate = hold_gate();
    assert_int_equal(chipd_job_wait(patient, 600), CHIPD_PENDING);
    close(gate);
    ok(finish_job(patient));
}

TEST(an_orchestration_is_stopped_and_the_executor_goes_only_if_it_spins) {
    chipd_resident *kept = resident_of(4, 0, 0);
    ok(finish_job(submit_aside(offender("ends"), ENDS_WELL, 0)));
    uint64_t restarts = stats().executor_restarts, tasks = stats().tasks;
    chipd_job *job = submit_aside(offender("ends"), SUBMITS_FOR_EVER, 0);
    eventually(stats().tasks > tasks + 100);
    ok(chipd_job_cancel(job));
    fails(CHIPD_ERR_CANCELLED, "run of ends: it was cancelled", finish_job(job));
    check_resident(kept, 0);
    assert_int_equal(stats().executor_restarts, restarts);
    fails(CHIPD_ERR_DEADLINE, "run of ends",
          finish_job(submit_aside(offender("ends"), SUBMITS_FOR_EVER, 200)));

    fails(CHIPD_ERR_DEADLINE, "replaced to stop an overdue run of ends",
          finish_job(submit_aside(offender("ends"), SPINS, 500)));
    tasks = stats().tasks;
    job = submit_aside(offender("ends"), SPINS, 0);
    eventually(stats().tasks > tasks);
    ok(chipd_job_cancel(job));
    fails(CHIPD_ERR_CANCELLED, "run of ends", finish_job(job));
    /* The answer may come before the executor is replaced, which must not hit the next case. */
    eventually(!stats().requests_in_flight);
    check_worker_serves();
}

static void keep_least_time(const chipd_run_report *report, void *least_ns) {
    *(uint64_t *)least_ns = min_u64(*(uint64_t *)least_ns, report->device_ns);
}

/* The turns with which each of the 40 tasks of `plods` takes about 15 ms. A busy machine makes some
 * runs slower, and so only the quickest counts. */
static int64_t turns_of_a_slow_task(void) {
    float x[1] = {0};
    for (int64_t turns = 1000;; turns += turns / 2) {
        uint64_t least_ns = NEVER;
        chipd_args_clear(args);
        add_floats(NULL, CHIPD_INOUT, x, 1);
        chipd_args_int(args, NULL, turns);
        for (int i = 0; i < 5; i++)
            ok(chipd_run(worker, linger_kernel(), args,
                         CHIPD_RUN_CONFIG(.profile = 1, .on_report = keep_least_time,
                                          .user_data = &least_ns)));
        if (least_ns > 12 * NS_PER_MS)
            return turns;
    }
}

TEST(a_composite_of_many_slow_tasks_is_stopped_and_the_executor_stays) {
    int64_t turns = turns_of_a_slow_task();
    chipd_resident *kept = resident_of(4, 0, 0), *written = resident_of(1, 1, 0);
    float *ordinary = memory_for_test(4, false), *shared = memory_for_test(4, true);
    const chipd_tensor *tensors[] = {FLOATS(ordinary, 1), FLOATS(shared, 1), all_of(written)};
    uint64_t restarts = stats().executor_restarts;
    *ordinary = 1;
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        /* After a quick run, a device that has graphs gets all the tasks as one. */
        ok(run_on(offender("plods"), tensors[i], 0));
        chipd_worker_stats before = stats();
        fails(CHIPD_ERR_DEADLINE, "run of plods: it was not done within its deadline of 50 ms",
              finish_job(submit_on(offender("plods"), tensors[i], turns | 1,
                                   CHIPD_RUN_CONFIG(.timeout_ms = 50))));
        eventually(!stats().requests_in_flight);
        if (!stats().graphs_built)
            assert_in_range(stats().tasks - before.tasks, 0, 20);
    }
    assert_true(*ordinary == 1);

    /* With no deadline to go by, the device has all the tasks when they are cancelled. */
    ok(chipd_clear_mark(worker, all_of(written)));
    uint64_t tasks = stats().tasks;
    chipd_job *job = submit_on(offender("plods"), all_of(written), 3 * turns, NULL);
    eventually(stats().tasks >= tasks + 40);
    ok(chipd_job_cancel(job));
    fails(CHIPD_ERR_CANCELLED, "unfinished; what it was writing in place is marked",
          finish_job(job));
    fails(CHIPD_ERR_DATA_LOST, "is marked", chipd_copy(FLOATS(ordinary, 1), all_of(written)));
    check_resident(kept, 0);
    assert_int_equal(stats().executor_restarts, restarts);
}

TEST(queued_runs_are_stopped_without_running_or_harming_what_they_wait_for) {
    float y[1] = {0};
    chipd_resident *x = resident_of(1, 0, 0), *zero = resident_of(1, 0, 0);
    /* One that waits in the worker, and one that the library has not sent. */
    const chipd_tensor *tensors[] = {all_of(x), FLOATS(y, 1)};
    uint64_t restarts = stats().executor_restarts;
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        chipd_callable *kernel = stray_kernel("stray.cl");
        ok(chipd_register(worker, kernel, NULL));
        chipd_job *first = submit_increment(all_of(zero), tensors[i], true);
        int gate = hold_gate();
        chipd_job *cancelled = submit_on(kernel, tensors[i], FAR, NULL);
        chipd_job *last = submit_on(kernel, tensors[i], 0, NULL);
        chipd_job *late = submit_on(kernel, tensors[i], FAR, CHIPD_RUN_CONFIG(.timeout_ms = 50));
        fails(CHIPD_ERR_DEADLINE, "run of stray.cl: it was not done within its deadline of 50 ms",
              finish_job(late));
        ok(chipd_job_cancel(cancelled));
        fails(CHIPD_ERR_CANCELLED, "run of stray.cl: it was cancelled", finish_job(cancelled));
        close(gate);
        ok(finish_job(first));
        ok(chipd_job_wait(last, 60000));
        ok(chipd_job_cancel(last));
        ok(finish_job(last));
    }
    check_resident(x, 2);
    assert_true(y[0] == 2);
    assert_int_equal(stats().executor_restarts, restarts);
}

TEST(a_run_behind_a_long_kernel_meets_its_deadline_and_does_not_kill_that) {
    uint64_t restarts = stats().executor_restarts, tasks = stats().tasks;
    chipd_job *older = submit_aside(linger_kernel(), endless_turns(), 0);
    eventually(stats().tasks > tasks);
    fails(CHIPD_ERR_DEADLINE, "200 ms",
          finish_job(submit_aside(linger_kernel(), endless_turns() - 1, 200)));
    assert_int_equal(chipd_job_wait(older, 300), CHIPD_PENDING);
    assert_int_equal(stats().executor_restarts, restarts);
    ok(chipd_job_cancel(older));
    fails(CHIPD_ERR_CANCELLED, "the executor was replaced", finish_job(older));
    check_worker_serves();
}

TEST(an_innocent_run_is_replayed_when_another_is_stopped) {
    float x[1] = {0};
    ok(chipd_register(worker, linger_kernel(), NULL));
    chipd_job *innocent = submit_gated(x, 1);
    int gate = hold_gate();
    fails(CHIPD_ERR_DEADLINE, "replaced",
          finish_job(submit_aside(linger_kernel(), endless_turns(), 200)));
    ok(finish_replayed(innocent, gate));
    assert_true(x[0] == 1);
}

TEST(a_compiler_that_hangs_meets_the_deadline_and_holds_up_no_other) {
    if (strcmp(test_device(), "cpu") != 0)
        skip();
    char source[4096] = "#define M0 1\n";
    for (int i = 1; i <= 50; i++)
        sprintf(source + strlen(source), "#define M%d M%d + M%d\n", i, i - 1, i - 1);
    sprintf(source + strlen(source), "#if M50\n#endif\nkernel void k() {}");
    fails(CHIPD_ERR_DEADLINE, "endless.cl: compiling it",
          chipd_run(worker, KERNEL(source, .name = "endless.cl"), NULL,
                    CHIPD_RUN_CONFIG(.timeout_ms = 300)));
    ok(finish_job(submit_aside(stray_kernel("next.cl"), 0, 0)));
    eventually(log_has("to stop a compiler"));
}

/* ---- The order ---- */

static chipd_callable *numbering_kernel(void) {
    return KERNEL("kernel void k(global int *counter, global int *number, long unused) {"
                  "    *number = atomic_inc(counter); }",
                  .signature = "in counter: i32");
}

static chipd_job *submit_numbered(const chipd_resident *counter, int32_t *number, int64_t variant,
                                  int32_t priority) {
    chipd_args_clear(args);
    /* As an input, so that the runs do not depend on each other. The signature says that it is one,
     * so the kernel gets the counter itself and no copy. */
    chipd_args_tensor(args, NULL, CHIPD_IN, all_of(counter));
    chipd_args_tensor(args, NULL, CHIPD_OUT, CHIPD_TENSOR(number, CHIPD_I32, 1));
    chipd_args_int(args, NULL, variant);
    chipd_job *job;
    ok(chipd_submit(worker, numbering_kernel(), args, CHIPD_RUN_CONFIG(.priority = priority),
                    &job));
    return job;
}

enum {
    EARLY = 200,
    LATE = 5
};

/* The last place on the device of the late runs, which `late_one` submits. */
static int32_t last_place_of_late(chipd_worker *late_one, int32_t priority) {
    static int32_t numbers[EARLY + LATE];
    chipd_job *jobs[EARLY + LATE];
    chipd_resident *counters[2] = {resident_like(worker, CHIPD_TENSOR(numbers, CHIPD_I32, 1))};
    ok(chipd_fill(all_of(counters[0]), CHIPD_TENSOR(&(int32_t){0}, CHIPD_I32, 1)));
    ok(chipd_resident_name(counters[0], "counter"));
    ok(chipd_resident_open(late_one, "counter", &counters[1]));
    ok(chipd_register(late_one, numbering_kernel(), NULL));
    ok(chipd_register(worker, numbering_kernel(), NULL));
    shim->events_are_silent = true;
    size_t early = over_nng() ? 120 : EARLY;
    for (size_t i = 0; i < early + LATE; i++) {
        AS(i < early ? worker : late_one)
        jobs[i] = submit_numbered(counters[i >= early], &numbers[i], (int64_t)i,
                                  i < early ? 0 : priority);
        if (i + 1 == early || i + 1 == early + LATE)
            eventually(stats().requests_in_flight == i + 1);
    }
    shim->events_are_silent = false;
    int32_t last = 0;
    for (size_t i = 0; i < early + LATE; i++) {
        ok(finish_job(jobs[i]));
        last = i >= early && numbers[i] > last ? numbers[i] : last;
    }
    ok(chipd_resident_remove(worker, "counter"));
    return last;
}

TEST(priority_orders_the_queue_and_connections_take_turns) {
    /* Elsewhere the worker has another way to learn that a run has ended. */
    if (!runs_in_host_memory())
        skip();
    chipd_worker *second = connect_to_daemon();
    assert_in_range(last_place_of_late(worker, 0), 100, EARLY + LATE);
    assert_in_range(last_place_of_late(worker, 1), 0, 70);
    assert_in_range(last_place_of_late(second, 0), 0, 70);
    assert_in_range(last_place_of_late(second, -1), 100, EARLY + LATE);
    chipd_disconnect(second);
}

TEST(a_hung_kernel_that_starves_an_older_composite_is_the_one_that_goes) {
    if (strcmp(test_device(), "cpu") != 0 || over_nng())
        skip();
    static float xs[4096];
    chipd_callable *hog = KERNEL("kernel void k(volatile global float *x, long turns) {"
                                 "    for (long i = 0; i < turns; i++) x[get_global_id(0)] += 1; }",
                                 .name = "hog.cl");
    ok(run_on(hog, FLOATS(xs, 4096), 1));
    uint64_t tasks = stats().tasks;
    chipd_job *older = submit_aside(offender("plods"), 5000000, 0);
    eventually(stats().tasks >= tasks + 40);
    chipd_job *hung = submit_on(hog, FLOATS(xs, 4096), endless_turns(),
                                CHIPD_RUN_CONFIG(.timeout_ms = 100, .launch = {.block = {1}}));
    fails(CHIPD_ERR_DEADLINE, "run of hog.cl", finish_job(hung));
    ok(finish_job(older));
    eventually(log_has("overdue run of hog.cl"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_kernel_that_never_ends_meets_its_deadline_and_the_device_serves_again),
        ON_OWN_WORKER(the_worker_has_a_deadline_of_its_own_which_a_run_may_replace),
        ON_WORKER(an_orchestration_is_stopped_and_the_executor_goes_only_if_it_spins),
        ON_WORKER(a_composite_of_many_slow_tasks_is_stopped_and_the_executor_stays),
        ON_WORKER(queued_runs_are_stopped_without_running_or_harming_what_they_wait_for),
        ON_WORKER(a_run_behind_a_long_kernel_meets_its_deadline_and_does_not_kill_that),
        ON_WORKER(an_innocent_run_is_replayed_when_another_is_stopped),
        ON_WORKER(a_compiler_that_hangs_meets_the_deadline_and_holds_up_no_other),
        ON_WORKER(priority_orders_the_queue_and_connections_take_turns),
        ON_WORKER(a_hung_kernel_that_starves_an_older_composite_is_the_one_that_goes),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
