/* What goes on side by side on the device's queues, and what keeps its order. */
#include "tests/support/graph_runs.h"

#define MAX_COUNT 150

/* A GPU has to get out of such a wait by itself. */
static int64_t endless(void) {
    return strcmp(test_device(), "cpu") == 0 ? INT64_C(100000000000) : 20000000;
}

/* ---- Overlap. A kernel waits for a flag that only something else can set. ---- */

TEST(a_read_waits_only_for_the_tasks_that_it_depends_on) {
    skip_if_shuffled();
    int32_t x[4] = {0, 0, 7, 0};
    ok(finish_job(
        submit_graph("read_beside_a_slow_task", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), endless(), 0)));
    same_ints(x, 17, 17, 17, 10);
}

/* A part of a resident tensor that starts as {0, 0, thousands of turns}. */
static chipd_resident *make_flags(void) {
    int32_t start[4] = {0, 0, (int32_t)(endless() / 1000)};
    chipd_resident *flags = resident_like(worker, CHIPD_TENSOR(start, CHIPD_I32, 2, 2));
    ok(chipd_copy(all_of(flags), CHIPD_TENSOR(start, CHIPD_I32, 2, 2)));
    return flags;
}

static chipd_tensor word_of(const chipd_resident *flags, uint64_t index) {
    chipd_tensor word = *all_of(flags);
    word.rank = 0;
    word.offset = 4 * index;
    return word;
}

/* `y` is shared, and has been pinned already, for which NVIDIA waits for all kernels. */
static void check_short_work_passes(float *y) {
    float *x = memory_for_test(4 * MIB, false);
    fill_floats(x, MIB, 1);
    ok(finish_job(submit_add(x, 1, y, MIB)));
    check_floats(y, MIB, 2);
    int32_t fan[5] = {1};
    ok(finish_job(submit_graph("fan", CHIPD_TENSOR(fan, CHIPD_I32, 5, 1), 0, 0)));
    same_ints(fan, 2, 3, 4, 5, 12);
}

TEST(other_runs_and_their_transfers_pass_a_long_kernel) {
    skip_if_shuffled();
    float *y = memory_for_test(4 * MIB, true);
    check_short_work_passes(y);
    for (int silent = 0; silent <= !runs_in_host_memory(); silent++) {
        chipd_resident *flags = make_flags();
        chipd_tensor own = word_of(flags, 0), flag = word_of(flags, 1);
        chipd_job *waiting, *dependent;
        int32_t seen = 0;
        chipd_args_clear(args);
        chipd_args_tensor(args, NULL, CHIPD_INOUT, &own);
        chipd_args_int(args, NULL, endless());
        ok(chipd_submit(worker, graph_child("wait_for_flag"), args, NULL, &waiting));
        ok(chipd_copy_submit(&(chipd_tensor){sizeof own, &seen, CHIPD_I32}, &own, NULL,
                             &dependent));
        /* As NVIDIA's are, behind that kernel. */
        shim->events_are_silent = silent;
        check_short_work_passes(y);
        for (int i = 0; i < 300; i++)
            check_worker_serves();
        shim->events_are_silent = false;
        assert_int_equal(chipd_job_poll(waiting), CHIPD_PENDING);
        ok(chipd_copy(&flag, &(chipd_tensor){sizeof own, &(int32_t){9}, CHIPD_I32}));
        ok(finish_job(waiting));
        ok(finish_job(dependent));
        assert_int_equal(seen, 9);
    }
}

TEST(a_long_graph_is_held_back_and_starves_nobody) {
    skip_if_shuffled();
    /* So that the test can set the flag behind the worker's back. */
    if (over_nng() || !runs_in_host_memory())
        skip();
    float *y = memory_for_test(4 * MIB, true);
    check_short_work_passes(y);
    int32_t *x = memory_for_test(16, true);
    x[2] = (int32_t)(endless() / 1000);
    uint64_t before = stats().tasks;
    chipd_job *first = submit_graph("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), 5000, 0);
    chipd_job *second =
        submit_graph("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 4, 1), 0, 0);
    eventually(stats().tasks - before >= 512);
    check_short_work_passes(y);
    assert_int_equal(stats().tasks - before, 512 + 6);
    __atomic_store_n(&x[1], 9, __ATOMIC_SEQ_CST);
    ok(finish_job(first));
    ok(finish_job(second));
    assert_int_equal(x[1], 9 + 5000 + 100);
}

/* ---- Order ---- */

static void view_at_random(chipd_view *view, const chipd_tensor *all, int64_t count,
                           int32_t **model) {
    int64_t step = random_below(3) ? 1 : 2,
            start = (int64_t)random_below(all->shape[0] - count * step);
    start = random_below(2) ? start : start / 128 * 128;
    ok(chipd_view_slice(view, all, 0, start, count, step));
    *model += start;
}

/* Each of these two gives a job for the views, and changes the models as it is to. */

static chipd_job *add_or_copy(const chipd_view *out, const chipd_view *in, int32_t *target,
                              const int32_t *origin, int32_t amount) {
    int32_t read[MAX_COUNT];
    chipd_job *job;
    for (int64_t i = 0; i < in->shape[0]; i++)
        read[i] = origin[i * in->strides[0] / 4];
    for (int64_t i = 0; i < in->shape[0]; i++)
        target[i * out->strides[0] / 4] = read[i] + amount;
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_IN, &in->tensor);
    chipd_args_int(args, NULL, amount);
    chipd_args_tensor(args, NULL, CHIPD_OUT, &out->tensor);
    ok(amount ? chipd_submit(worker, graph_child("add"), args, NULL, &job)
              : chipd_copy_submit(&out->tensor, &in->tensor, NULL, &job));
    return job;
}

static chipd_job *shift_rows(chipd_view *view, int32_t *model) {
    int64_t step = view->strides[0] / 4, columns = view->shape[0] / 3, row = step * columns;
    for (int32_t *at = model; at < model + row; at += step) {
        at[row] = at[0] + 100;
        at[0] = at[2 * row];
    }
    view->tensor.rank = 2;
    memcpy(view->shape, (int64_t[]){3, columns}, sizeof(int64_t[2]));
    memcpy(view->strides, (int64_t[]){4 * row, 4 * step}, sizeof(int64_t[2]));
    return submit_graph("overwrite_after_read", &view->tensor, 0, (uint32_t)random_below(2));
}

TEST(runs_and_copies_that_are_not_waited_for_take_effect_in_order) {
    enum {
        SIZE = 1024,
        JOBS = 600
    };
    int32_t(*model)[SIZE] = memory_for_test(sizeof(int32_t[3][SIZE]), false), got[SIZE];
    int32_t *shared = memory_for_test(sizeof got, true);
    const chipd_tensor *host = CHIPD_TENSOR(shared, CHIPD_I32, SIZE);
    const chipd_tensor *all[] = {all_of(resident_like(worker, host)),
                                 all_of(resident_like(worker, host)), host};
    chipd_job *jobs[JOBS];
    for (int i = 0; i < JOBS; i++) {
        size_t to = random_below(3), from = random_below(to == 2 ? 2 : 3), kind = random_below(8);
        int64_t count = 3 * (1 + (int64_t)random_below(MAX_COUNT / 3));
        int32_t *target = model[to], *origin = model[from];
        chipd_view out, in;
        view_at_random(&out, all[to], count, &target);
        view_at_random(&in, all[from], count, &origin);
        jobs[i] = kind ? add_or_copy(&out, &in, target, origin, kind < 3 ? 0 : i)
                       : shift_rows(&out, target);
    }
    for (int i = 0; i < JOBS; i++)
        ok(finish_job(jobs[i]));
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_I32, SIZE), all[i]));
        assert_memory_equal(got, model[i], sizeof got);
    }
}

int main(void) {
    /* So that a kernel that waits leaves PoCL a thread, however few cores there are. */
    setenv("POCL_MAX_PTHREAD_COUNT", "4", true);
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_read_waits_only_for_the_tasks_that_it_depends_on),
        ON_WORKER(other_runs_and_their_transfers_pass_a_long_kernel),
        ON_WORKER(a_long_graph_is_held_back_and_starves_nobody),
        ON_WORKER(runs_and_copies_that_are_not_waited_for_take_effect_in_order),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
