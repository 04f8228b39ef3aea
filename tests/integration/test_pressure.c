/* Work that fits a small device one piece at a time also fits when it is not waited for. */
#include "tests/support/graph_runs.h"

#define ROWS 160
#define COLUMNS (MIB / 4)

static const chipd_tensor *large_resident(void) {
    assert_in_range(chipd_worker_inspect(worker)->device->memory_bytes, 1, 1024 * MIB);
    return all_of(resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_I32, ROWS, COLUMNS)));
}

TEST(the_stand_ins_of_a_graph_make_room_for_each_other) {
    const chipd_tensor *x = large_resident();
    ok(finish_job(submit_graph("growing_views", x, 20, 0)));
    chipd_view part;
    int32_t got[ROWS];
    ok(chipd_view_slice(&part, x, 1, 1, 1, 1));
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_I32, ROWS, 1), &part.tensor));
    for (size_t i = 0; i < ROWS; i++)
        assert_int_equal(got[i], i % 8 == 7 ? 41 : 0);
}

TEST(runs_wait_for_the_stand_ins_of_earlier_ones) {
    const chipd_tensor *x = large_resident();
    chipd_job *jobs[12];
    int32_t got[COUNT_OF(jobs)] = {0};
    /* A stand-in that was never filled would hold zeros. */
    ok(chipd_fill(x, CHIPD_TENSOR(&(int32_t){7}, CHIPD_I32, 1)));
    for (int64_t i = 0; i < (int64_t)COUNT_OF(jobs); i++) {
        chipd_view reversed;
        ok(chipd_view_slice(&reversed, x, 0, ROWS - 1, ROWS - 8 * i, -1));
        chipd_args_clear(args);
        chipd_args_tensor(args, NULL, CHIPD_IN, &reversed.tensor);
        chipd_args_int(args, NULL, i);
        chipd_args_tensor(args, NULL, CHIPD_OUT, CHIPD_TENSOR(&got[i], CHIPD_I32, 1));
        ok(chipd_submit(worker, graph_child("add"), args,
                        CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)}, .profile = i % 2), &jobs[i]));
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        ok(finish_job(jobs[i]));
        assert_int_equal(got[i], 7 + i);
    }
}

int main(void) {
    setenv("POCL_MEMORY_LIMIT", "1", true);
    const struct CMUnitTest tests[] = {
        ON_WORKER(the_stand_ins_of_a_graph_make_room_for_each_other),
        ON_WORKER(runs_wait_for_the_stand_ins_of_earlier_ones),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
