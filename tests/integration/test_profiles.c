/* Profiles, through the library. */
#include "tests/support/graph_runs.h"

TEST(each_level_adds_to_the_profile_and_edges_point_forwards_in_time) {
    enum {
        COLUMNS = 100000
    };
    int32_t *x = memory_for_test(sizeof *x * 3 * COLUMNS, false);
    for (uint32_t level = 1; level <= 3; level++) {
        const chipd_profile_info *profile =
            profile_graph("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 3, COLUMNS), level);
        assert_int_equal(count_spans(profile, "add"), 2);
        assert_int_equal(profile->edge_count, level >= 2);
        assert_int_equal(count_spans(profile, "upload") > 0, level >= 2);
        assert_int_equal(count_spans(profile, "download") > 0, level >= 2);
        assert_int_equal(count_spans(profile, "dispatch"), level == 3 ? 2 : 0);
        uint64_t reached = 0, work = 0;
        for (const chipd_span *at = profile->spans; at < profile->spans + profile->span_count;
             at++) {
            assert_true(at->dispatched_ns <= at->start_ns && at->start_ns <= at->end_ns &&
                        at->end_ns <= profile->total_ns);
            if (at->kind != CHIPD_SPAN_KERNEL)
                continue;
            assert_true(at->start_ns >= reached && at->task == (reached > 0));
            assert_int_equal(at->dispatched_ns < at->start_ns, level >= 2);
            reached = at->end_ns;
            work += at->end_ns - at->start_ns;
        }
        assert_true(profile->critical_count == 2 && profile->critical_ns == work);
    }
}

TEST(a_large_profile_comes_in_parts_and_only_once) {
    skip_if_shuffled();
    int32_t x[2] = {0};
    chipd_profile *profile;
    chipd_job *job = submit_graph("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 60000, 2);
    ok(chipd_job_wait(job, CHIPD_FOREVER));
    ok(chipd_profile_fetch(worker, chipd_job_report(job), &profile));
    const chipd_profile_info *info = chipd_profile_inspect(profile);
    assert_true(count_spans(info, "add") == 60000 && info->edge_count == 60000 &&
                info->critical_count == 60001 && !info->is_cut);
    chipd_profile_destroy(profile);
    fails(CHIPD_ERR_NOT_FOUND, "has been fetched",
          chipd_profile_fetch(worker, chipd_job_report(job), &profile));
    chipd_job_destroy(job);
    fails(CHIPD_ERR_NOT_FOUND, "has no profile",
          chipd_profile_fetch(worker, &(chipd_run_report){NULL}, &profile));
    fails(CHIPD_ERR_ARGUMENT, "0 to 3",
          finish_job(submit_graph("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 0, 4)));
    fails(CHIPD_ERR_LIMIT, "33 queues",
          chipd_run(worker, graph_named("long_chain"), args, CHIPD_RUN_CONFIG(.queues = 33)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(each_level_adds_to_the_profile_and_edges_point_forwards_in_time),
        ON_WORKER(a_large_profile_comes_in_parts_and_only_once),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
