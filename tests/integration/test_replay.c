/* Composites that run again, on a device that has graphs. */
#include "tests/support/graph_runs.h"

static chipd_worker_stats before;

static chipd_status run_graph(const char *entry, const chipd_tensor *x, int64_t n) {
    before = stats();
    return finish_job(submit_graph(entry, x, n, 0));
}

#define GAINED(counter) (stats().counter - before.counter)

static void run_repeats(int32_t first, int32_t amount, int64_t n, int64_t columns) {
    int32_t x[2 * 7] = {0};
    x[columns - 1] = first;
    x[columns] = amount;
    ok(run_graph("repeats", CHIPD_TENSOR(x, CHIPD_I32, 2, columns), n));
    assert_int_equal(x[columns - 1], first + n * amount);
}

TEST(the_second_run_builds_graphs_and_later_ones_only_patch_what_has_changed) {
    run_repeats(1, 2, 300, 4);
    assert_int_equal(GAINED(graphs_built), 0);
    run_repeats(1, 2, 300, 4);
    assert_true(GAINED(graphs_built) > 1);
    run_repeats(1, 2, 300, 4);
    run_repeats(5, 2, 300, 4);
    assert_int_equal(GAINED(graphs_built), 0);
    assert_int_equal(GAINED(graph_tasks), 900);
    assert_int_equal(GAINED(graph_patches), 0);
    run_repeats(5, -3, 300, 4);
    assert_int_equal(GAINED(graph_tasks), 900);
    assert_int_equal(GAINED(graph_patches), 300);
    /* Other grids, and sizes that the device copies and fills in other units. */
    run_repeats(5, -3, 300, 7);
    assert_int_equal(GAINED(graph_tasks), 900);
    run_repeats(5, -3, 150, 7);
    assert_in_range(GAINED(graph_tasks), 300, 450);

    for (int i = 0; i < 3; i++) {
        int32_t x[8] = {[4] = 1 + i};
        const chipd_tensor *host = CHIPD_TENSOR(x, CHIPD_I32, 2, 4);
        const chipd_tensor *elsewhere = all_of(resident_like(worker, host));
        ok(chipd_copy(elsewhere, host));
        ok(run_graph("repeats", elsewhere, 300));
        assert_int_equal(GAINED(graph_tasks), 900);
        ok(chipd_copy(host, elsewhere));
        assert_int_equal(x[0], 300 * (1 + i));
    }
    int32_t x[8] = {0};
    before = stats();
    ok(finish_job(submit_graph("repeats", CHIPD_TENSOR(x, CHIPD_I32, 2, 4), 300, 1)));
    assert_int_equal(GAINED(graph_tasks), 0);
}

TEST(data_may_lead_it_along_another_path) {
    static const int32_t starts[] = {0, 0, 0, 1, 0, 1, 1, 0};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        int32_t x[2] = {starts[i]};
        ok(run_graph("branches", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 0));
        same_ints(x, starts[i] + 400, 200 * starts[i]);
        if (i > 3)
            assert_int_equal(GAINED(graph_tasks), 400 + 200 * starts[i]);
    }
}

TEST(an_edge_holds_through_a_task_that_does_nothing) {
    for (int run = 0; run < 5; run++) {
        /* Rows so far apart that no device gives a kernel a copy of their first element. */
        int32_t x[40][128] = {{0}};
        ok(run_graph("edges_through_nothing", CHIPD_TENSOR(x, CHIPD_I32, 40, 128), 0));
        for (int i = 0; i < 40; i++)
            same_ints(x[i], 1, 41, 42);
    }
    assert_int_equal(GAINED(graph_tasks), 160);
}

TEST(runs_at_the_same_time_do_not_patch_each_others_graphs) {
    for (int round = 0; round < 4; round++) {
        int32_t x[4][2];
        chipd_job *jobs[4];
        before = stats();
        for (int i = 0; i < 4; i++) {
            x[i][0] = 0;
            x[i][1] = i + round;
            jobs[i] = submit_graph("repeats", CHIPD_TENSOR(x[i], CHIPD_I32, 2, 1), 60, 0);
        }
        for (int i = 0; i < 4; i++) {
            ok(finish_job(jobs[i]));
            assert_int_equal(x[i][0], 60 * (i + round));
        }
    }
    assert_true(stats().graph_tasks > 0);
}

static void run_tangle(int32_t seed, int64_t tasks) {
    ok(run_graph("tangle", CHIPD_TENSOR(&seed, CHIPD_I32, 1, 1), tasks));
}

TEST(the_graphs_that_are_kept_are_bounded_and_the_old_ones_make_room) {
    for (int i = 0; i < 3; i++)
        run_tangle(1, 50000);
    assert_int_equal(GAINED(graphs_built), 0);
    assert_in_range(GAINED(graph_tasks), 32768 - 256, 32768);
    for (int i = 0; i < 2; i++)
        run_tangle(2, 2000);
    assert_int_equal(GAINED(graph_tasks), 2000);

    uint64_t built = stats().graphs_built;
    for (int i = 0; i < 100; i++)
        run_tangle(3 + i, 64);
    /* Two for each run that tries. */
    assert_in_range(stats().graphs_built - built, 4, 12);
}

TEST(a_replayed_run_fails_and_crashes_as_any_other) {
    int32_t x[1];
    for (int i = 0; i < 3; i++) {
        ok(run_graph("crash_among_many", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), 0));
        assert_int_equal(x[0], 30);
    }
    assert_int_equal(GAINED(graph_tasks), 100);
    fails(CHIPD_ERR_RUN, "it has had enough",
          run_graph("crash_among_many", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), -1));
    assert_int_equal(x[0], 30);
    assert_int_not_equal(
        run_graph("crash_among_many", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), INT64_C(1) << 44),
        CHIPD_OK);
    contains(chipd_error(), "with task 70 (stray) unfinished");
    check_worker_serves();
}

TEST(a_replayed_run_is_cancelled_and_leaves_nothing_behind) {
    for (int i = 0; i < 3; i++)
        run_repeats(0, 1, 300, 4);
    int32_t x[8] = {0};
    before = stats();
    chipd_job *job = submit_graph("repeats", CHIPD_TENSOR(x, CHIPD_I32, 2, 4), INT64_MAX, 0);
    eventually(GAINED(graph_tasks) > 1000);
    ok(chipd_job_cancel(job));
    fails(CHIPD_ERR_CANCELLED, "cancelled", finish_job(job));
    /* That device may take longer over its window than a run has to stop. */
    if (!getenv("CHIPD_TEST_SHUFFLE"))
        assert_int_equal(GAINED(executor_restarts), 0);
    assert_true(stats().device_bytes < before.device_bytes + 2 * MIB);
    run_repeats(0, 1, 300, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(the_second_run_builds_graphs_and_later_ones_only_patch_what_has_changed),
        ON_WORKER(data_may_lead_it_along_another_path),
        ON_WORKER(an_edge_holds_through_a_task_that_does_nothing),
        ON_WORKER(runs_at_the_same_time_do_not_patch_each_others_graphs),
        ON_WORKER(the_graphs_that_are_kept_are_bounded_and_the_old_ones_make_room),
        ON_WORKER(a_replayed_run_fails_and_crashes_as_any_other),
        ON_WORKER(a_replayed_run_is_cancelled_and_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
