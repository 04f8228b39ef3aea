/* Runs in flight together: order, waiting, event loops and threads. */
#include "tests/support/worker.h"

#include <poll.h>
#include <pthread.h>

TEST(a_job_is_pending_until_it_ends_and_holds_up_no_other) {
    float x[2] = {1, 2};
    chipd_job *job = submit_gated(x, 2);
    int gate = hold_gate();
    assert_int_equal(chipd_job_poll(job), CHIPD_PENDING);
    assert_int_equal(chipd_job_wait(job, 5), CHIPD_PENDING);
    check_worker_serves();
    fails(CHIPD_ERR_BUSY, "in flight", chipd_unregister(worker, composite_from("gated", '+')));
    close(gate);
    eventually(chipd_job_poll(job) != CHIPD_PENDING);
    assert_ptr_equal(chipd_job_user_data(job), x);
    ok(finish_job(job));
    check_floats(x, 2, 2);
}

TEST(a_large_run_goes_on_while_nobody_waits_for_it) {
    size_t count = 8 * MIB;
    float *x = memory_for_test(4 * count, false);
    fill_floats(x, count, 0);
    chipd_job *job = submit_gated(x, count);
    close(hold_gate());
    chipd_job_destroy(job);
    check_floats(x, count, 1);
}

TEST(later_runs_wait_for_a_slow_one_that_writes_their_memory) {
    for (int shared = 0; shared < 2; shared++) {
        float *x = memory_for_test(16, shared), *copy = memory_for_test(16, shared);
        float source[4] = {50, 51, 52, 53};
        fill_floats(x, 4, 0);
        chipd_job *slow = submit_gated(x, 4);
        int gate = hold_gate();
        chipd_job *writer = submit_add(source, 0, x, 4), *reader = submit_add(x, 100, copy, 4);
        assert_int_equal(chipd_job_wait(writer, 20), CHIPD_PENDING);
        close(gate);
        ok(finish_job(reader));
        ok(finish_job(writer));
        ok(finish_job(slow));
        check_floats(x, 4, 50);
        check_floats(copy, 4, 150);
    }
}

TEST(random_overlapping_runs_equal_running_them_one_by_one) {
    enum {
        RUNS = 600,
        FLOATS = 400000
    };
    float *expected = memory_for_test(sizeof(float) * FLOATS, false);
    for (int shared = 0; shared < 2; shared++) {
        float *data = memory_for_test(sizeof(float) * FLOATS, shared);
        fill_floats(data, FLOATS, 0);
        fill_floats(expected, FLOATS, 0);
        chipd_job *jobs[RUNS];
        for (size_t run = 0; run < RUNS; run++) {
            static const size_t counts[] = {64, 64, 64, 4096, 4096, 131072};
            size_t count = counts[random_below(COUNT_OF(counts))], step = run % 3 ? 128 : 1;
            size_t span = run % 2 ? 4096 : FLOATS - count;
            size_t from = random_below(span) / step * step, to = random_below(span) / step * step;
            jobs[run] = submit_add(data + from, 1, data + to, count);
            memmove(expected + to, expected + from, count * sizeof *data);
            for (size_t i = 0; i < count; i++)
                expected[to + i] += 1;
        }
        for (size_t run = RUNS; run--;)
            ok(finish_job(jobs[run]));
        assert_memory_equal(data, expected, sizeof(float) * FLOATS);
    }
}

TEST(the_pool_may_shrink_while_queued_runs_still_use_its_memory) {
    enum {
        RUNS = 16
    };
    /* Misaligned, so each run needs blocks, and growing, so none fits the next. */
    float *x = (float *)memory_for_test(40 * MIB, true) + 1;
    fill_floats(x, 9 * MIB, 0);
    chipd_job *jobs[RUNS];
    for (size_t run = 0; run < RUNS; run++)
        jobs[run] = submit_add(x, 1, x, (run + 2) * MIB / 2);
    for (size_t run = 0; run < RUNS; run++)
        ok(finish_job(jobs[run]));
    check_floats(x, MIB, RUNS);
}

TEST(an_event_loop_gets_each_of_a_burst_of_jobs_once) {
    enum {
        JOBS = 3000
    };
    struct pollfd ready = {.events = POLLIN};
    ok(chipd_event_fd(worker, &ready.fd));
    check_worker_serves();
    assert_int_equal(poll(&ready, 1, 0), 0);
    float *x = memory_for_test(sizeof(float) * JOBS, false);
    fill_floats(x, JOBS, 0);
    for (size_t i = 0; i < JOBS; i++)
        submit_add(&x[i], 1, &x[i], 1);
    for (size_t ended = 0; ended < JOBS; ended++) {
        assert_int_equal(poll(&ready, 1, 60000), 1);
        ok(finish_job(chipd_next_ended(worker)));
    }
    assert_int_equal(poll(&ready, 1, 0), 0);
    assert_null(chipd_next_ended(worker));
    check_floats(x, JOBS, 1);
}

TEST(a_shared_buffer_that_is_freed_in_use_goes_when_the_run_ends) {
    eventually(stats().shared_bytes == 0);
    float *x = memory_for_test(4 * KIB, true);
    chipd_job *job = submit_gated(x, KIB);
    int gate = hold_gate();
    ok(chipd_shared_free(worker, x));
    assert_int_equal(stats().shared_bytes, over_nng() ? 0 : 4 * KIB);
    close(gate);
    ok(finish_job(job));
    eventually(stats().shared_bytes == 0);
}

struct lane {
    pthread_t thread;
    const chipd_callable *callable;
    size_t count;
    bool shared, right;
};

static bool run_many(const struct lane *lane, chipd_args *own, float *x) {
    chipd_args_tensor(own, "x", CHIPD_IN, CHIPD_TENSOR(x, CHIPD_F32, (int64_t)lane->count));
    chipd_args_tensor(own, NULL, CHIPD_OUT, CHIPD_TENSOR(x, CHIPD_F32, (int64_t)lane->count));
    chipd_args_int(own, NULL, 1);
    for (int i = 1; i <= 200; i++) {
        chipd_job *job = NULL;
        if (i % 2 ? chipd_run(worker, lane->callable, own, NULL)
                  : chipd_submit(worker, lane->callable, own, NULL, &job))
            return false;
        chipd_job_destroy(job);
        if (x[0] != (float)i || x[lane->count - 1] != (float)i)
            return false;
    }
    return true;
}

static void *run_lane(void *data) {
    struct lane *lane = data;
    chipd_args *own = NULL;
    void *plain = calloc(lane->count, sizeof(float)), *x = plain;
    lane->right = x && !chipd_args_create(&own) &&
                  !(lane->shared && chipd_shared_alloc(worker, lane->count * sizeof(float), &x)) &&
                  run_many(lane, own, x);
    chipd_args_destroy(own);
    free(plain);
    return NULL;
}

TEST(many_threads_share_one_connection) {
    struct lane lanes[8];
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        lanes[i] = (struct lane){.callable = i & 1 ? add_kernel() : composite_from("chain", '+'),
                                 .count = i & 2 ? 131072 : 64,
                                 .shared = i & 4};
        assert_int_equal(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        pthread_join(lanes[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        assert_true(lanes[i].right);
}

TEST(the_child_of_a_fork_gets_an_error_and_the_parent_goes_on) {
    chipd_callable *kernel = add_kernel();
    pid_t child = fork();
    if (!child) {
        chipd_status status = chipd_run(worker, kernel, args, NULL);
        chipd_disconnect(worker);
        _exit(status == CHIPD_ERR_UNSUPPORTED && strstr(chipd_error(), "fork") ? 0 : 1);
    }
    assert_int_equal(wait_for_program(child), 0);
    check_worker_serves();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_job_is_pending_until_it_ends_and_holds_up_no_other),
        ON_WORKER(a_large_run_goes_on_while_nobody_waits_for_it),
        ON_WORKER(later_runs_wait_for_a_slow_one_that_writes_their_memory),
        ON_WORKER(random_overlapping_runs_equal_running_them_one_by_one),
        ON_WORKER(the_pool_may_shrink_while_queued_runs_still_use_its_memory),
        ON_WORKER(an_event_loop_gets_each_of_a_burst_of_jobs_once),
        ON_WORKER(a_shared_buffer_that_is_freed_in_use_goes_when_the_run_ends),
        ON_WORKER(many_threads_share_one_connection),
        ON_WORKER(the_child_of_a_fork_gets_an_error_and_the_parent_goes_on),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
