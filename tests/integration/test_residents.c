/* The life of resident tensors: names, order, freeing, bounds and addresses. */
#include "tests/support/worker.h"

#include <signal.h>

static chipd_resident *floats_on(chipd_worker *on, int64_t count, float first) {
    float *data = zeros((size_t)count * sizeof *data);
    fill_floats(data, (size_t)count, first);
    chipd_resident *resident = resident_like(on, CHIPD_TENSOR(data, CHIPD_F32, count));
    ok(chipd_copy(all_of(resident), CHIPD_TENSOR(data, CHIPD_F32, count)));
    free(data);
    return resident;
}

static float *download(const chipd_resident *resident) {
    chipd_tensor copy = *all_of(resident);
    copy.resident = NULL;
    copy.data = memory_for_test(chipd_resident_inspect(resident)->bytes, false);
    ok(chipd_copy(&copy, all_of(resident)));
    return copy.data;
}

static chipd_job *submit_add_on(const chipd_tensor *x, float amount, const chipd_tensor *out) {
    chipd_job *job;
    chipd_args_tensor(args, "x", CHIPD_IN, x);
    chipd_args_float(args, "amount", amount);
    chipd_args_tensor(args, "out", CHIPD_OUT, out);
    ok(chipd_submit(worker, add_kernel(), args, NULL, &job));
    return job;
}

TEST(a_new_tensor_is_zeros_whatever_was_there_and_can_be_filled_in_part) {
    chipd_resident_close(floats_on(worker, 6000, 5));
    chipd_resident *grid = resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_F32, 2000, 3));
    chipd_view column;
    ok(chipd_view_slice(&column, all_of(grid), 1, 1, 1, 1));
    ok(chipd_fill(&column.tensor, CHIPD_TENSOR(&(int8_t){-7}, CHIPD_I8, 1)));
    const float *got = download(grid);
    for (size_t i = 0; i < 6000; i++)
        assert_true(got[i] == (i % 3 == 1 ? -7 : 0));

    chipd_resident *none = resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_F32, 3, 0, 2));
    ok(chipd_fill(all_of(none), CHIPD_TENSOR(got, CHIPD_F32, 1)));
    ok(chipd_copy(all_of(none), CHIPD_TENSOR(NULL, CHIPD_I8, 3, 0, 2)));
    ok(finish_job(submit_add_on(all_of(none), 1, all_of(none))));
}

TEST(a_run_on_resident_tensors_moves_nothing) {
    chipd_resident *x = floats_on(worker, 100000, 1), *y = resident_like(worker, all_of(x));
    chipd_worker_stats before = stats();
    ok(finish_job(submit_add_on(all_of(x), 2, all_of(y))));
    assert_int_equal(stats().bytes_uploaded, before.bytes_uploaded);
    assert_int_equal(stats().bytes_downloaded, before.bytes_downloaded);
    check_floats(download(y), 100000, 3);
}

struct listing {
    size_t count;
    char last[CHIPD_MAX_NAME + 1];
    uint64_t bytes;
};

static void note_listed(const chipd_resident_info *info, void *data) {
    struct listing *listing = data;
    assert_true(strcmp(listing->last, info->name) < 0);
    stpcpy(listing->last, info->name);
    listing->count++;
    listing->bytes += info->bytes;
}

static struct listing list_all(void) {
    struct listing listing = {0};
    ok(chipd_resident_list(worker, note_listed, &listing));
    return listing;
}

TEST(a_named_tensor_outlives_its_connection_and_an_unnamed_one_does_not) {
    chipd_worker *maker = connect_to_daemon();
    ok(chipd_resident_name(floats_on(maker, 10, 1), "model/layer.0"));
    chipd_resident *large = resident_like(maker, CHIPD_TENSOR(NULL, CHIPD_U8, 37 * MIB));
    fails(CHIPD_ERR_ARGUMENT, "'@x' cannot name", chipd_resident_name(large, "@x"));
    chipd_disconnect(maker);
    eventually(stats().connections == 1);
    /* Its memory is there for the next one. */
    bool reused = false;
    for (int tries = 0; tries < 100 && !reused; tries++) {
        uint64_t before = stats().device_allocations;
        resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_U8, 37 * MIB));
        reused = stats().device_allocations == before;
    }
    assert_true(reused);

    chipd_resident *first, *second;
    ok(chipd_resident_open(worker, "model/layer.0", &first));
    assert_string_equal(chipd_resident_inspect(first)->name, "model/layer.0");
    check_floats(download(first), 10, 1);
    /* Whoever has the old one open keeps it. */
    ok(chipd_resident_name(floats_on(worker, 4, 50), "model/layer.0"));
    ok(chipd_resident_open(worker, "model/layer.0", &second));
    assert_int_equal(list_all().bytes, 16);
    ok(chipd_resident_remove(worker, "model/layer.0"));
    check_floats(download(first), 10, 1);
    check_floats(download(second), 4, 50);
    fails(CHIPD_ERR_NOT_FOUND, "no resident tensor @model/layer.0",
          chipd_resident_open(worker, "model/layer.0", &first));
    assert_null(first);
    fails(CHIPD_ERR_NOT_FOUND, "@model/layer.0", chipd_resident_remove(worker, "model/layer.0"));
}

TEST(a_listing_longer_than_a_reply_is_whole_and_sorted) {
    chipd_resident *one = floats_on(worker, 1, 0);
    for (int i = 0; i < 1200; i++)
        ok(chipd_resident_name(one, text_of("%0250d", i * 7 % 1200)));
    assert_int_equal(list_all().count, 1200);
    for (int i = 0; i < 1200; i++)
        ok(chipd_resident_remove(worker, text_of("%0250d", i)));
    assert_int_equal(list_all().count, 0);
}

static chipd_job *submit_copy(const chipd_tensor *to, const chipd_tensor *from) {
    chipd_job *job;
    ok(chipd_copy_submit(to, from, NULL, &job));
    return job;
}

/* Each step reads what the one before wrote, or overwrites what it read. */
static void check_order(int64_t count, bool shared) {
    float *host = memory_for_test(2 * (size_t)count * sizeof *host, shared);
    chipd_tensor *a = CHIPD_TENSOR(host, CHIPD_F32, count),
                 *b = CHIPD_TENSOR(host + count, CHIPD_F32, count);
    fill_floats(host, (size_t)count, 0);
    chipd_resident *x = resident_like(worker, a), *y = resident_like(worker, a);
    chipd_job *jobs[4][7];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i][0] = submit_copy(all_of(x), a);
        jobs[i][1] = submit_add_on(all_of(x), 1, all_of(y));
        jobs[i][2] = submit_copy(all_of(x), all_of(y));
        jobs[i][3] = submit_add_on(all_of(x), 100, b);
        jobs[i][4] = submit_copy(b, all_of(x));
        jobs[i][5] = submit_add_on(b, 2, all_of(x));
        jobs[i][6] = submit_copy(a, all_of(x));
    }
    chipd_resident_close(x);
    chipd_resident_close(y);
    for (size_t i = COUNT_OF(jobs); i--;)
        for (size_t j = COUNT_OF(jobs[i]); j--;)
            ok(finish_job(jobs[i][j]));
    check_floats(host, (size_t)count, 12);
    check_floats(host + count, (size_t)count, 10);
}

TEST(runs_and_copies_take_effect_in_order_though_their_tensors_are_closed_at_once) {
    for (int shared = 0; shared <= 1; shared++) {
        check_order(100, shared);
        check_order(5000000, shared);
    }
}

TEST(a_tensor_that_is_freed_under_a_run_stays_until_the_run_ends) {
    chipd_resident *x = floats_on(worker, 1000, 1), *again;
    ok(chipd_resident_name(x, "busy"));
    chipd_worker *other = connect_to_daemon();
    ok(chipd_resident_open(other, "busy", &again));
    chipd_job *job, *read_back;
    chipd_args_tensor(args, "x", CHIPD_INOUT, all_of(x));
    ok(chipd_submit(worker, composite_from("gated", '+'), args, NULL, &job));
    int gate = hold_gate();
    chipd_resident_close(x);
    ok(chipd_resident_remove(other, "busy"));
    floats_on(other, 1000, 77);
    float got[1000];
    read_back = submit_copy(CHIPD_TENSOR(got, CHIPD_F32, 1000), all_of(again));
    assert_int_equal(chipd_job_wait(read_back, 20), CHIPD_PENDING);
    close(gate);
    ok(finish_job(job));
    ok(finish_job(read_back));
    check_floats(got, 1000, 2);
    assert_null(chipd_next_ended(worker));
    fails(CHIPD_ERR_NOT_FOUND, "no device buffer",
          chipd_run(worker, composite_from("gated", '+'), args, NULL));
    chipd_disconnect(other);
}

TEST(element_ranges_are_copied_and_held_to_their_bounds) {
    chipd_resident *x = floats_on(worker, 8, 0);
    chipd_resident *y = resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_I32, 2, 3));
    ok(chipd_copy_elements(x, 2, x, 0, 6));
    assert_memory_equal(download(x), ((float[]){0, 1, 0, 1, 2, 3, 4, 5}), 8 * sizeof(float));
    ok(chipd_copy_elements(y, 1, x, 4, 4));
    ok(chipd_copy_elements(y, 6, x, 8, 0));
    fails(CHIPD_ERR_ARGUMENT, "the destination: 4 elements from 3 on reach outside its 6",
          chipd_copy_elements(y, 3, x, 0, 4));
    fails(CHIPD_ERR_ARGUMENT, "the source", chipd_copy_elements(y, 0, x, UINT64_MAX, 2));

    chipd_tensor view = *all_of(x);
    view.offset = 4;
    fails(CHIPD_ERR_ARGUMENT, "bytes 4 to 36 reach outside a buffer of 32",
          chipd_copy(&view, all_of(x)));
    view.strides = (int64_t[]){-4};
    fails(CHIPD_ERR_ARGUMENT, "bytes -24 to 8", chipd_copy(all_of(x), &view));
    view.strides = (int64_t[]){0};
    fails(CHIPD_ERR_ARGUMENT, "collide", chipd_copy(&view, all_of(x)));
    fails(CHIPD_ERR_ARGUMENT, "the shapes differ", chipd_copy(all_of(y), all_of(x)));
    assert_memory_equal(download(y), ((int32_t[]){0, 2, 3, 4, 5, 0}), 6 * sizeof(int32_t));
    fails(CHIPD_ERR_LIMIT, "over the device's limit",
          chipd_resident_create(worker, CHIPD_TENSOR(NULL, CHIPD_U8, INT64_C(1) << 50), &y));
}

TEST(two_outputs_may_interleave_but_not_overlap_even_under_two_handles) {
    chipd_callable *kernel = KERNEL("kernel void k(global float *a, global float *b) {"
                                    "    a[get_global_id(0)] = 1; b[get_global_id(0)] = 2; }");
    chipd_resident *x = floats_on(worker, 4, 0), *same;
    ok(chipd_resident_name(x, "twice"));
    ok(chipd_resident_open(worker, "twice", &same));
    ok(chipd_resident_remove(worker, "twice"));
    chipd_view even, odd;
    ok(chipd_view_slice(&even, all_of(x), 0, 0, 2, 2));
    ok(chipd_view_slice(&odd, all_of(same), 0, 1, 2, 2));
    chipd_args_tensor(args, "a", CHIPD_OUT, &even.tensor);
    chipd_args_tensor(args, "b", CHIPD_OUT, &odd.tensor);
    ok(chipd_run(worker, kernel, args, NULL));
    chipd_args_tensor(args, "b", CHIPD_OUT, all_of(same));
    fails(CHIPD_ERR_ARGUMENT, "they overlap",
          chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(2)})));
    assert_memory_equal(download(x), ((float[]){1, 2, 1, 2}), 4 * sizeof(float));
}

TEST(a_copy_goes_from_one_worker_to_another) {
    enum {
        COUNT = 9000001 /* three parts */
    };
    chipd_worker *other;
    setenv("CHIPD_DAEMON", built("../bin/chipd"), true);
    ok(chipd_connect(
        CHIPD_CONNECT_OPTIONS(.start_private = CHIPD_PRIVATE_ALWAYS, .device = test_device()),
        &other));
    chipd_resident *here = floats_on(worker, COUNT, 1), *there = resident_like(other, all_of(here));
    ok(chipd_copy(all_of(there), all_of(here)));
    check_floats(download(there), COUNT, 1);
    assert_null(chipd_next_ended(other));
    chipd_job *job;
    fails(CHIPD_ERR_ARGUMENT, "has two",
          chipd_copy_submit(all_of(there), all_of(here), NULL, &job));
    chipd_args_tensor(args, "x", CHIPD_IN, all_of(there));
    chipd_args_float(args, "amount", 1);
    chipd_args_tensor(args, "out", CHIPD_OUT, all_of(here));
    fails(CHIPD_ERR_ARGUMENT, "another connection", chipd_run(worker, add_kernel(), args, NULL));
    chipd_disconnect(other);

    /* One tensor through two connections is still read first. */
    other = connect_to_daemon();
    ok(chipd_resident_name(here, "both"));
    ok(chipd_resident_open(other, "both", &there));
    ok(chipd_resident_remove(other, "both"));
    ok(chipd_copy_elements(there, 1, here, 0, COUNT - 1));
    check_floats(download(here) + 1, COUNT - 1, 1);
    chipd_disconnect(other);
}

TEST(a_tensor_whose_executor_died_is_reported_lost) {
    chipd_resident *x = floats_on(worker, 4, 0);
    uint64_t restarts = stats().executor_restarts;
    kill((pid_t)stats().executor_pid, SIGKILL);
    eventually(stats().executor_restarts > restarts);
    float got[4] = {9};
    fails(CHIPD_ERR_DATA_LOST, "lost", chipd_copy(CHIPD_TENSOR(got, CHIPD_F32, 4), all_of(x)));
    fails(CHIPD_ERR_DATA_LOST, "lost",
          finish_job(submit_add_on(all_of(x), 1, CHIPD_TENSOR(got, CHIPD_F32, 4))));
    assert_true(got[0] == 9);
    check_floats(download(floats_on(worker, 4, 3)), 4, 3);
}

TEST(a_kernel_follows_an_address_that_is_stored_in_a_record) {
    chipd_callable *kernel = KERNEL(
        "struct entry { global const float *data; int at; };"
        "kernel void k(global const struct entry *table, global float *out) {"
        "    struct entry e = table[get_global_id(0)]; out[get_global_id(0)] = e.data[e.at]; }");
    struct {
        uint64_t data;
        int32_t at;
    } table[3] = {{0, 5}, {0, 1}, {0, 7}};
    chipd_resident_close(floats_on(worker, 8, 9));
    ok(chipd_resident_address(resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_F32, 8)),
                              &table[2].data));
    ok(chipd_resident_address(floats_on(worker, 8, 10), &table[0].data));
    ok(chipd_resident_address(floats_on(worker, 8, 20), &table[1].data));
    chipd_record *entry;
    ok(chipd_record_parse("{data: u64, at: i32}", &entry));
    float got[3];
    chipd_args_tensor(args, "table", CHIPD_IN, CHIPD_RECORDS(table, entry, 3));
    chipd_record_destroy(entry);
    add_floats("out", CHIPD_OUT, got, 3);
    ok(chipd_run(worker, kernel, args, NULL));
    assert_memory_equal(got, ((float[]){15, 21, 0}), sizeof got);
}

TEST(a_tensor_whose_address_is_known_outlasts_the_runs_before_its_end) {
    chipd_resident *known = floats_on(worker, 3000000, 1);
    ok(chipd_resident_address(known, &(uint64_t){0}));
    chipd_job *job = submit_gated((float[1]){0}, 1);
    int gate = hold_gate();
    chipd_resident_close(known);
    uint64_t first, second, third;
    chipd_tensor *like = CHIPD_TENSOR(NULL, CHIPD_F32, 3000000);
    first = stats().device_allocations;
    resident_like(worker, like);
    second = stats().device_allocations;
    close(gate);
    ok(finish_job(job));
    resident_like(worker, like);
    third = stats().device_allocations;
    assert_true(second > first && third == second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_new_tensor_is_zeros_whatever_was_there_and_can_be_filled_in_part),
        ON_WORKER(a_run_on_resident_tensors_moves_nothing),
        ON_WORKER(a_named_tensor_outlives_its_connection_and_an_unnamed_one_does_not),
        ON_WORKER(a_listing_longer_than_a_reply_is_whole_and_sorted),
        ON_WORKER(runs_and_copies_take_effect_in_order_though_their_tensors_are_closed_at_once),
        ON_WORKER(a_tensor_that_is_freed_under_a_run_stays_until_the_run_ends),
        ON_WORKER(element_ranges_are_copied_and_held_to_their_bounds),
        ON_WORKER(two_outputs_may_interleave_but_not_overlap_even_under_two_handles),
        ON_WORKER(a_copy_goes_from_one_worker_to_another),
        ON_WORKER(a_kernel_follows_an_address_that_is_stored_in_a_record),
        ON_WORKER(a_tensor_whose_address_is_known_outlasts_the_runs_before_its_end),
        ON_WORKER(a_tensor_whose_executor_died_is_reported_lost),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
