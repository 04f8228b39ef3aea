/* Composites as graphs: their edges, their memory and their mistakes. */
#include "tests/support/graph_runs.h"

/* ---- Edges ---- */

TEST(a_reader_sees_what_was_there_before_a_later_writer) {
    for (int i = 0; i < 20; i++) {
        int32_t x[3] = {1, 2, 3};
        ok(finish_job(
            submit_graph("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 3, 1), 0, 0)));
        same_ints(x, 3, 101, 3);
    }
}

TEST(no_edge_of_a_wide_fan_is_dropped) {
    int32_t x[1002] = {6};
    ok(finish_job(submit_graph("fan", CHIPD_TENSOR(x, CHIPD_I32, 1002, 1), 0, 0)));
    assert_int_equal(x[1001], 7000 + 500500);
    const chipd_profile_info *profile =
        profile_graph("fan", CHIPD_TENSOR(x, CHIPD_I32, 1002, 1), 2);
    assert_int_equal(x[1001], 8000 + 500500);
    assert_int_equal(profile->edge_count, 2000);
    for (int64_t i = 0; i < 1000; i++) {
        assert_true(profile->edges[i].from == 0 && profile->edges[i].to == i + 1);
        assert_true(profile->edges[1000 + i].from == i + 1 && profile->edges[1000 + i].to == 1001);
    }
    assert_int_equal(profile->critical_count, 3);
}

TEST(blocks_of_columns_have_no_edges_and_spread_over_the_queues) {
    int32_t x[5][299] = {{0}};
    const chipd_profile_info *profile =
        profile_graph("columns", CHIPD_TENSOR(x, CHIPD_I32, 5, 299), 2);
    for (int i = 0; i < 5 * 299; i++)
        assert_int_equal(x[i / 299][i % 299], i % 299 / 3 * 3);
    assert_int_equal(profile->edge_count, 0);
    assert_int_equal(count_spans(profile, "scatter"), 100);
    unsigned queues = 0;
    for (size_t i = 0; i < profile->span_count; i++)
        queues |= 1U << profile->spans[i].queue;
    assert_int_equal(queues, 15);
}

TEST(an_explicit_edge_orders_what_the_tags_do_not_show) {
    int32_t x[3] = {0};
    const chipd_profile_info *profile =
        profile_graph("explicit_edge", CHIPD_TENSOR(x, CHIPD_I32, 1, 3), 2);
    same_ints(x, 0, 41, 42);
    assert_true(profile->edge_count == 1 && profile->edges->from == 0 && profile->edges->to == 2);
}

TEST(a_dense_view_is_copied_only_for_a_kernel_that_may_need_it_aligned) {
    int32_t x[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    const chipd_profile_info *profile =
        profile_graph("odd_offsets", CHIPD_TENSOR(x, CHIPD_I32, 2, 5), 1);
    same_ints(x, 0, -11, -12, -13, -14, -15, -16, -17, -18, 9);
    /* NVIDIA's compilers show that only the second kernel needs it. PoCL shows nothing. */
    const char *device = getenv("CHIPD_TEST_DEVICE");
    assert_int_equal(count_spans(profile, "gather"), device && !strstr(device, "cpu") ? 1 : 2);
}

/* ---- Memory ---- */

static long executor_kib(void) {
    char *status = read_file(text_of("/proc/%d/status", (int)stats().executor_pid), NULL);
    long kib = strtol(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
    free(status);
    return kib;
}

TEST(a_million_tasks_run_in_bounded_memory) {
    /* Once is enough. */
    if (over_nng() || getenv("CHIPD_TEST_DISCRETE"))
        skip();
    skip_if_shuffled();
    int32_t x[2] = {0};
    ok(finish_job(submit_graph("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 1000, 0)));
    long before = executor_kib(), most = before;
    chipd_job *job = submit_graph("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 1000000, 0);
    while (chipd_job_wait(job, 20) == CHIPD_PENDING)
        most = (long)max_u64((uint64_t)most, (uint64_t)executor_kib());
    ok(finish_job(job));
    assert_int_equal(x[0], 1000000);
#ifndef __SANITIZE_ADDRESS__ /* which keeps what has been freed */
    assert_in_range(most - before, 0, 16 * 1024);
#endif
}

TEST(the_memory_of_ended_scopes_is_used_again) {
    int32_t x[2] = {0, 5};
    uint64_t before = stats().device_allocations;
    ok(finish_job(submit_graph("large_scopes", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 100, 0)));
    same_ints(x, 100, 105);
    /* One for each queue, and the run's own staging. */
    assert_in_range(stats().device_allocations - before, 1, 4 + 4);
}

/* ---- The rest of the API ---- */

TEST(elements_are_cast_and_lines_are_logged_up_to_the_limit) {
    for (int lines = 0; lines <= 100; lines += 100) {
        int32_t x[4] = {0};
        chipd_job *job = submit_graph("casts_and_logs", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), lines, 0);
        ok(chipd_job_wait(job, CHIPD_FOREVER));
        same_ints(x, 1, 2048, 11, 11);
        const chipd_run_report *report = chipd_job_report(job);
        static const char start[] = "-2.5 on 4 queues\nadd, none\n";
        assert_memory_equal(report->printed, start, strlen(start));
        assert_int_equal(report->printed_size, lines ? CHIPD_MAX_PRINTED_BYTES : strlen(start));
        assert_int_equal(report->printed_more, lines > 0);
        chipd_job_destroy(job);
    }
}

TEST(a_misuse_is_named_and_leaves_nothing_behind) {
    static const char *const messages[] = {
        "a slice: axis 1: the index 4 lies outside a size of 4",
        "a slice: axis 0: the stop is -1, and nothing counts from the end",
        "a reshape: i32[4,4] cannot become i32[3,-1]",
        "a transpose: the axes are not 0 to 1, once each",
        "an element: the index 16 lies outside a count of 16",
        "task 1 (add): argument 1: bytes 4 to 68 reach outside a buffer of 64",
        "task 1 (add): argument 3: its strides make elements overlap",
        "task 1 (add): argument 1: it is not a tensor of this run",
        "task 1 (add): argument 3: its scope has ended",
        "a scope ends that has not begun",
        "task 1 (copy): cannot copy i32[4] to i32[4,4]",
        "task 1 (fill): 0.5 does not fit in i32",
        "task 1 (read): the tensor has 16 elements, not 1",
        "no task of this run",
        "no child has the name 'absent'; the callable has 0 (add), 1 (sum)",
        "task 1 (two): arguments 'a' and 'b' are both written, and they overlap",
        "task 1 (two): arguments 'a' and 'b' are both written, and they overlap",
        "task 1 (add): block 3 does not divide grid 4",
    };
    uint64_t restarts = stats().executor_restarts, bytes = 0;
    for (size_t i = 0; i < 3 * COUNT_OF(messages); i++) {
        int32_t x[16] = {0};
        size_t how = i % COUNT_OF(messages);
        fails(
            how == 14 ? CHIPD_ERR_RUN : CHIPD_ERR_ARGUMENT, messages[how],
            finish_job(submit_graph("misuse", CHIPD_TENSOR(x, CHIPD_I32, 4, 4), (int64_t)how, 0)));
        assert_int_equal(x[0], 0);
        bytes = i == COUNT_OF(messages) ? stats().device_bytes : bytes;
    }
    assert_int_equal(stats().device_bytes, bytes);
    assert_int_equal(stats().executor_restarts, restarts);
    check_worker_serves();
}

TEST(each_driver_call_of_a_graph_may_fail_in_turn) {
    skip_without_shim();
    skip_if_shuffled();
    int failures = 0;
    for (uint32_t level = 0; level <= 2; level += 2) {
        int nth = 0;
        do {
            /* First without a failure, since one in a fence ends the executor. */
            int32_t x[4] = {0}, y[4] = {0};
            ok(finish_job(submit_graph("casts_and_logs", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), 0, 0)));
            same_ints(x, 1, 2048, 11, 11);
            shim->calls_until_error = ++nth;
            chipd_status status = finish_job(
                submit_graph("casts_and_logs", CHIPD_TENSOR(y, CHIPD_I32, 2, 2), 0, level));
            if (status)
                contains(chipd_error(), "the driver reports");
            failures += status != CHIPD_OK;
            assert_int_equal(y[1], status ? 0 : 2048);
        } while (atomic_exchange(&shim->calls_until_error, 0) == 0);
    }
    assert_true(failures > 10);
}

TEST(a_task_that_crashes_is_named) {
    int32_t x[1] = {0};
    assert_int_not_equal(
        finish_job(submit_graph("crash", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), INT64_C(1) << 44, 0)),
        CHIPD_OK);
    contains(chipd_error(), "with task 2 (stray) unfinished");
    ok(finish_job(submit_graph("crash", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), 0, 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_reader_sees_what_was_there_before_a_later_writer),
        ON_WORKER(no_edge_of_a_wide_fan_is_dropped),
        ON_WORKER(blocks_of_columns_have_no_edges_and_spread_over_the_queues),
        ON_WORKER(an_explicit_edge_orders_what_the_tags_do_not_show),
        ON_WORKER(a_dense_view_is_copied_only_for_a_kernel_that_may_need_it_aligned),
        ON_WORKER(a_million_tasks_run_in_bounded_memory),
        ON_WORKER(the_memory_of_ended_scopes_is_used_again),
        ON_WORKER(elements_are_cast_and_lines_are_logged_up_to_the_limit),
        ON_WORKER(a_misuse_is_named_and_leaves_nothing_behind),
        ON_WORKER(each_driver_call_of_a_graph_may_fail_in_turn),
        ON_WORKER(a_task_that_crashes_is_named),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
