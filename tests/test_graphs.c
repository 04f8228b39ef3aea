/* Composites as graphs: their edges, their memory, their mistakes and their profiles. */
#include "tests/support/worker.h"

#include <stdio.h>

static const char source[] =
    "kernel void add(global const int *from, int amount, global int *to) {"
    "    to[get_global_id(0)] = from[get_global_id(0)] + amount; }"
    "kernel void sum(global const int *terms, int count, global int *sum) {"
    "    *sum = 0; while (count--) *sum += terms[count]; }"
    "kernel void wait_for_flag(volatile global int *x, long turns) {"
    "    while (turns-- > 0 && !x[1]) ; x[0] = x[1]; }"
    "kernel void set_next(global int *x) { x[1] = 41; }"
    "kernel void two(global int *a, global int *b) {}"
    "kernel void stray(global int *x, long far) { x[far] = 1; }";
static const char wide_source[] =
    "kernel void negate_eight(global int *x) { *(global int8 *)x = -*(global int8 *)x; }";

static chipd_callable *child(const char *entry) {
    if (strcmp(entry, "sum") == 0)
        return KERNEL(source, .entry = entry, .signature = "in terms: i32[count,1]");
    return KERNEL(strcmp(entry, "negate_eight") == 0 ? wide_source : source, .entry = entry);
}

static chipd_callable *graph(const char *entry) {
    static const char *const names[] = {"add", "sum",   "wait_for_flag", "set_next",
                                        "two", "stray", "negate_eight"};
    chipd_child children[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        children[i] = (chipd_child){(int32_t)i, NULL, child(names[i])};
    return composite_of("graphs.so", entry, children, COUNT_OF(children));
}

/* A GPU has to get out of such a wait by itself. */
static int64_t endless(void) {
    return strcmp(test_device(), "cpu") == 0 ? INT64_C(100000000000) : 20000000;
}

static void skip_if_shuffled(void) {
    /* That device runs one command at a time. */
    if (getenv("CHIPD_TEST_SHUFFLE"))
        skip();
}

static chipd_job *submit(const char *entry, const chipd_tensor *x, int64_t n, uint32_t profile) {
    chipd_job *job;
    chipd_args_clear(args);
    chipd_args_tensor(args, "x", CHIPD_INOUT, x);
    chipd_args_int(args, "n", n);
    ok(chipd_submit(worker, graph(entry), args, CHIPD_RUN_CONFIG(.profile = profile, .queues = 4),
                    &job));
    return job;
}

static chipd_profile *latest;

static const chipd_profile_info *profiled(const char *entry, const chipd_tensor *x,
                                          uint32_t level) {
    chipd_job *job = submit(entry, x, 0, level);
    ok(chipd_job_wait(job, CHIPD_FOREVER));
    chipd_profile_destroy(latest);
    ok(chipd_profile_fetch(worker, chipd_job_report(job), &latest));
    chipd_job_destroy(job);
    return chipd_profile_inspect(latest);
}

static size_t count_spans(const chipd_profile_info *profile, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < profile->span_count; i++)
        count += strcmp(profile->spans[i].name, name) == 0;
    return count;
}

#define same_ints(got, ...) \
    assert_memory_equal(got, ((int32_t[]){__VA_ARGS__}), sizeof((int32_t[]){__VA_ARGS__}))

/* ---- Edges ---- */

TEST(a_reader_sees_what_was_there_before_a_later_writer) {
    for (int i = 0; i < 20; i++) {
        int32_t x[3] = {1, 2, 3};
        ok(finish_job(submit("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 3, 1), 0, 0)));
        same_ints(x, 3, 101, 3);
    }
}

TEST(no_edge_of_a_wide_fan_is_dropped) {
    int32_t x[1002] = {6};
    ok(finish_job(submit("fan", CHIPD_TENSOR(x, CHIPD_I32, 1002, 1), 0, 0)));
    assert_int_equal(x[1001], 7000 + 500500);
    const chipd_profile_info *profile = profiled("fan", CHIPD_TENSOR(x, CHIPD_I32, 1002, 1), 2);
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
    const chipd_profile_info *profile = profiled("columns", CHIPD_TENSOR(x, CHIPD_I32, 5, 299), 2);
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
        profiled("explicit_edge", CHIPD_TENSOR(x, CHIPD_I32, 1, 3), 2);
    same_ints(x, 0, 41, 42);
    assert_true(profile->edge_count == 1 && profile->edges->from == 0 && profile->edges->to == 2);
}

TEST(a_dense_view_is_copied_only_for_a_kernel_that_may_need_it_aligned) {
    int32_t x[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    const chipd_profile_info *profile =
        profiled("odd_offsets", CHIPD_TENSOR(x, CHIPD_I32, 2, 5), 1);
    same_ints(x, 0, -11, -12, -13, -14, -15, -16, -17, -18, 9);
    assert_int_equal(count_spans(profile, "gather"), getenv("CHIPD_TEST_SHUFFLE") ? 2 : 1);
}

/* ---- Overlap. A kernel waits for a flag that only something else can set. ---- */

TEST(a_read_waits_only_for_the_tasks_that_it_depends_on) {
    skip_if_shuffled();
    int32_t x[4] = {0, 0, 7, 0};
    ok(finish_job(
        submit("read_beside_a_slow_task", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), endless(), 0)));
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
    ok(finish_job(submit("fan", CHIPD_TENSOR(fan, CHIPD_I32, 5, 1), 0, 0)));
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
        ok(chipd_submit(worker, child("wait_for_flag"), args, NULL, &waiting));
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
    chipd_job *first = submit("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), 5000, 0);
    chipd_job *second = submit("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 4, 1), 0, 0);
    eventually(stats().tasks - before >= 512);
    check_short_work_passes(y);
    assert_int_equal(stats().tasks - before, 512 + 6);
    __atomic_store_n(&x[1], 9, __ATOMIC_SEQ_CST);
    ok(finish_job(first));
    ok(finish_job(second));
    assert_int_equal(x[1], 9 + 5000 + 100);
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
    ok(finish_job(submit("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 1000, 0)));
    long before = executor_kib(), most = before;
    chipd_job *job = submit("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 1000000, 0);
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
    ok(finish_job(submit("large_scopes", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 100, 0)));
    same_ints(x, 100, 105);
    /* One for each queue, and the run's own staging. */
    assert_in_range(stats().device_allocations - before, 1, 4 + 4);
}

/* ---- The rest of the API ---- */

TEST(elements_are_cast_and_lines_are_logged_up_to_the_limit) {
    for (int lines = 0; lines <= 100; lines += 100) {
        int32_t x[4] = {0};
        chipd_job *job = submit("casts_and_logs", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), lines, 0);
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
        fails(how == 14 ? CHIPD_ERR_RUN : CHIPD_ERR_ARGUMENT, messages[how],
              finish_job(submit("misuse", CHIPD_TENSOR(x, CHIPD_I32, 4, 4), (int64_t)how, 0)));
        assert_int_equal(x[0], 0);
        bytes = i == COUNT_OF(messages) ? stats().device_bytes : bytes;
    }
    assert_int_equal(stats().device_bytes, bytes);
    assert_int_equal(stats().executor_restarts, restarts);
    check_worker_serves();
}

TEST(each_driver_call_of_a_graph_may_fail_in_turn) {
    skip_if_shuffled();
    int failures = 0;
    for (uint32_t level = 0; level <= 2; level += 2) {
        int nth = 0;
        do {
            /* First without a failure, since one in a fence ends the executor. */
            int32_t x[4] = {0}, y[4] = {0};
            ok(finish_job(submit("casts_and_logs", CHIPD_TENSOR(x, CHIPD_I32, 2, 2), 0, 0)));
            same_ints(x, 1, 2048, 11, 11);
            shim->calls_until_error = ++nth;
            chipd_status status =
                finish_job(submit("casts_and_logs", CHIPD_TENSOR(y, CHIPD_I32, 2, 2), 0, level));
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
        finish_job(submit("crash", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), INT64_C(1) << 44, 0)),
        CHIPD_OK);
    contains(chipd_error(), "with task 2 (stray) unfinished");
    ok(finish_job(submit("crash", CHIPD_TENSOR(x, CHIPD_I32, 1, 1), 0, 0)));
}

/* ---- Profiles ---- */

TEST(each_level_adds_to_the_profile_and_edges_point_forwards_in_time) {
    enum {
        COLUMNS = 100000
    };
    int32_t *x = memory_for_test(sizeof *x * 3 * COLUMNS, false);
    for (uint32_t level = 1; level <= 3; level++) {
        const chipd_profile_info *profile =
            profiled("overwrite_after_read", CHIPD_TENSOR(x, CHIPD_I32, 3, COLUMNS), level);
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
    chipd_job *job = submit("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 60000, 2);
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
          finish_job(submit("long_chain", CHIPD_TENSOR(x, CHIPD_I32, 1, 2), 0, 4)));
    fails(CHIPD_ERR_LIMIT, "33 queues",
          chipd_run(worker, graph("long_chain"), args, CHIPD_RUN_CONFIG(.queues = 33)));
}

/* ---- Between runs ---- */

static void view_at_random(chipd_view *view, const chipd_tensor *all, int64_t count,
                           int32_t **model) {
    int64_t step = random_below(3) ? 1 : 2,
            start = (int64_t)random_below(all->shape[0] - count * step);
    start = random_below(2) ? start : start / 128 * 128;
    ok(chipd_view_slice(view, all, 0, start, count, step));
    *model += start;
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
        int64_t count = 3 * (1 + (int64_t)random_below(50));
        int32_t *target = model[to], *origin = model[from], amount = kind < 2 ? 0 : i;
        chipd_view out, in;
        view_at_random(&out, all[to], count, &target);
        view_at_random(&in, all[from], count, &origin);
        int64_t out_step = out.strides[0] / 4, third = count / 3;
        for (int64_t j = 0; j < count; j++)
            got[j] = kind == 7 ? target[out_step * (j < third       ? j + 2 * third
                                                    : j < 2 * third ? j - third
                                                                    : j)] +
                                     100 * (j / third == 1)
                               : origin[j * in.strides[0] / 4] + amount;
        for (int64_t j = 0; j < count; j++)
            target[j * out_step] = got[j];
        chipd_args_clear(args);
        if (kind < 2) {
            ok(chipd_copy_submit(&out.tensor, &in.tensor, NULL, &jobs[i]));
        } else if (kind == 7) {
            out.tensor.rank = 2;
            memcpy(out.shape, (int64_t[]){3, third}, sizeof(int64_t[2]));
            memcpy(out.strides, (int64_t[]){4 * out_step * third, 4 * out_step},
                   sizeof(int64_t[2]));
            jobs[i] = submit("overwrite_after_read", &out.tensor, 0, i % 2);
        } else {
            chipd_args_tensor(args, NULL, CHIPD_IN, &in.tensor);
            chipd_args_int(args, NULL, amount);
            chipd_args_tensor(args, NULL, CHIPD_OUT, &out.tensor);
            ok(chipd_submit(worker, child("add"), args, NULL, &jobs[i]));
        }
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
        ON_WORKER(a_reader_sees_what_was_there_before_a_later_writer),
        ON_WORKER(no_edge_of_a_wide_fan_is_dropped),
        ON_WORKER(blocks_of_columns_have_no_edges_and_spread_over_the_queues),
        ON_WORKER(an_explicit_edge_orders_what_the_tags_do_not_show),
        ON_WORKER(a_dense_view_is_copied_only_for_a_kernel_that_may_need_it_aligned),
        ON_WORKER(a_read_waits_only_for_the_tasks_that_it_depends_on),
        ON_WORKER(other_runs_and_their_transfers_pass_a_long_kernel),
        ON_WORKER(a_long_graph_is_held_back_and_starves_nobody),
        ON_WORKER(a_million_tasks_run_in_bounded_memory),
        ON_WORKER(the_memory_of_ended_scopes_is_used_again),
        ON_WORKER(elements_are_cast_and_lines_are_logged_up_to_the_limit),
        ON_WORKER(a_misuse_is_named_and_leaves_nothing_behind),
        ON_WORKER(each_level_adds_to_the_profile_and_edges_point_forwards_in_time),
        ON_WORKER(a_large_profile_comes_in_parts_and_only_once),
        ON_WORKER(runs_and_copies_that_are_not_waited_for_take_effect_in_order),
        ON_WORKER(each_driver_call_of_a_graph_may_fail_in_turn),
        ON_WORKER(a_task_that_crashes_is_named),
    };
    int failed = cmocka_run_group_tests(tests, group_setup, group_teardown);
    chipd_profile_destroy(latest);
    return failed;
}
