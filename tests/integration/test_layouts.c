/* Runs on tensors that are strided, big-endian or of another type. */
#include "tests/support/layouts.h"
#include "tests/support/worker.h"

/* Shows where the kernel found each element. */
#define INDEX_KERNEL                                             \
    KERNEL("kernel void k(global const int *x, global int *y) {" \
           "    y[get_global_id(0)] += x[get_global_id(0)] + get_global_id(0) % 1009; }")

static void check_random_run(size_t most_elements, bool shared) {
    struct layout x, y;
    layout_choose_shape(&x, most_elements);
    y = x;
    layout_choose(&x, CHIPD_I16, true);
    layout_choose(&y, CHIPD_I32, false);
    x.tensor.cast_to = CHIPD_I32;
    y.tensor.flags = random_below(2) ? CHIPD_BIG_ENDIAN : 0;
    size_t size = x.bytes + y.bytes;
    uint8_t *plain = zeros(size), *expected = zeros(size),
            *memory = shared ? memory_for_test(size, true) : plain;
    for (size_t i = 0; i < size; i++)
        memory[i] = expected[i] = (uint8_t)random_below(64);
    for (size_t i = 0; i < x.count; i++) {
        int16_t in;
        uint32_t out;
        memcpy(&in, expected + y.bytes + layout_offset(&x, i), sizeof in);
        memcpy(&out, expected + layout_offset(&y, i), sizeof out);
        out = (y.tensor.flags ? __builtin_bswap32(out) : out) + (uint32_t)in + i % 1009;
        memcpy(expected + layout_offset(&y, i),
               &(uint32_t){y.tensor.flags ? __builtin_bswap32(out) : out}, sizeof out);
    }
    chipd_args_tensor(args, "x", CHIPD_IN, layout_in(&x, memory + y.bytes));
    chipd_args_tensor(args, "y", CHIPD_INOUT, layout_in(&y, memory));
    ok(chipd_run(worker, INDEX_KERNEL, args, CHIPD_RUN_CONFIG(.launch.block = {1})));
    assert_int_equal(memcmp(memory, expected, size), 0);
    ok(chipd_shared_free(worker, shared ? memory : NULL));
    free(plain);
    free(expected);
}

TEST(a_kernel_sees_any_layout_as_dense_and_the_gaps_stay_untouched) {
    for (int round = 0; round < 300; round++)
        check_random_run(400, round % 4 == 0);
    /* In chunks, whose borders fall anywhere in the shape. */
    for (int round = 0; round < 6; round++)
        check_random_run(round < 4 ? 700001 : 2300000, round % 2);
}

static void run_on(const chipd_tensor *x, const chipd_tensor *y) {
    chipd_args_tensor(args, "x", CHIPD_IN, x);
    chipd_args_tensor(args, "y", CHIPD_INOUT, y);
    ok(chipd_run(worker, INDEX_KERNEL, args, NULL));
}

TEST(slices_broadcasts_and_fortran_order_give_the_known_values) {
    int32_t numbers[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, y[3][12] = {{0}};
    chipd_tensor *slice = CHIPD_TENSOR(numbers, CHIPD_I32, 2, 4);
    slice->strides = (int64_t[]){20, 4};
    run_on(slice, CHIPD_TENSOR(y[0], CHIPD_I32, 8));
    assert_int_equal(y[0][6] - 6, 7);
    slice->data = &numbers[8];
    slice->strides = (int64_t[]){-20, -4};
    run_on(slice, CHIPD_TENSOR(y[1], CHIPD_I32, 8));
    assert_int_equal(y[1][0], 8);

    chipd_tensor *broadcast = CHIPD_TENSOR(numbers, CHIPD_I32, 3, 4);
    broadcast->strides = (int64_t[]){0, 4};
    run_on(broadcast, CHIPD_TENSOR(y[2], CHIPD_I32, 12));
    assert_memory_equal(y[2], ((int32_t[]){0, 2, 4, 6, 4, 6, 8, 10, 8, 10, 12, 14}), sizeof y[2]);

    int32_t none[6] = {0}, columns[6] = {10, 40, 20, 50, 30, 60};
    chipd_tensor *fortran = CHIPD_TENSOR(columns, CHIPD_I32, 2, 3);
    fortran->strides = (int64_t[]){4, 8};
    run_on(CHIPD_TENSOR(none, CHIPD_I32, 6), fortran);
    assert_memory_equal(columns, ((int32_t[]){10, 43, 21, 54, 32, 65}), sizeof columns);
    fails(CHIPD_ERR_ARGUMENT, "argument 'y': its strides make elements overlap",
          chipd_args_tensor(args, "y", CHIPD_OUT, broadcast));
}

TEST(outputs_may_interleave_and_be_cast_but_not_collide) {
    chipd_callable *kernel = KERNEL("kernel void k(global float *a, global float *b) {"
                                    "    a[get_global_id(0)] = 1.9f; b[get_global_id(0)] = 300; }");
    uint8_t *bytes = memory_for_test(6, true);
    chipd_tensor *column = CHIPD_TENSOR(bytes, CHIPD_U8, 3);
    column->strides = (int64_t[]){2};
    column->cast_to = CHIPD_F32;
    chipd_args_tensor(args, "a", CHIPD_OUT, column);
    column->data = bytes + 1;
    chipd_args_tensor(args, "b", CHIPD_OUT, column);
    ok(chipd_run(worker, kernel, args, NULL));
    assert_memory_equal(bytes, "\1\xff\1\xff\1\xff", 6);
    column->strides = (int64_t[]){1};
    chipd_args_tensor(args, "b", CHIPD_OUT, column);
    fails(CHIPD_ERR_ARGUMENT, "both written", chipd_run(worker, kernel, args, NULL));
    column->strides = (int64_t[]){3};
    column->data = bytes;
    chipd_args_tensor(args, "b", CHIPD_IN, column);
    fails(CHIPD_ERR_ARGUMENT, "outside a shared buffer", chipd_run(worker, kernel, args, NULL));
    column->cast_to = CHIPD_C64;
    fails(CHIPD_ERR_ARGUMENT, "real type u8", chipd_args_tensor(args, "a", CHIPD_OUT, column));
}

/* In a shared buffer, the executor reaches a dense tensor and the library a reversed one. */
TEST(runs_keep_their_order_when_some_are_in_place_and_some_are_not) {
    enum {
        RUNS = 500,
        COUNT = 32,
        FLOATS = 4 * COUNT
    };
    float *data = memory_for_test(sizeof(float) * FLOATS, true), expected[FLOATS];
    fill_floats(data, FLOATS, 0);
    fill_floats(expected, FLOATS, 0);
    chipd_job *jobs[RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        int64_t steps[2], starts[2];
        chipd_args_clear(args);
        for (size_t i = 0; i < 2; i++) {
            steps[i] = random_below(2) ? 1 : -1;
            starts[i] = (int64_t)random_below(4) * COUNT + (steps[i] < 0 ? COUNT - 1 : 0);
            chipd_tensor *tensor = CHIPD_TENSOR(data + starts[i], CHIPD_F32, COUNT);
            tensor->strides = (int64_t[]){4 * steps[i]};
            chipd_args_tensor(args, NULL, i ? CHIPD_OUT : CHIPD_IN, tensor);
        }
        /* A composite is slow, so later runs would overtake it. */
        chipd_args_int(args, NULL, 1);
        ok(chipd_submit(worker, run % 3 ? add_kernel() : composite_from("chain", '+'), args, NULL,
                        &jobs[run]));
        float read[COUNT];
        for (int64_t i = 0; i < COUNT; i++)
            read[i] = expected[starts[0] + i * steps[0]];
        for (int64_t i = 0; i < COUNT; i++)
            expected[starts[1] + i * steps[1]] = read[i] + 1;
    }
    for (size_t run = 0; run < RUNS; run++)
        ok(finish_job(jobs[run]));
    assert_memory_equal(data, expected, sizeof expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_kernel_sees_any_layout_as_dense_and_the_gaps_stay_untouched),
        ON_WORKER(slices_broadcasts_and_fortran_order_give_the_known_values),
        ON_WORKER(outputs_may_interleave_and_be_cast_but_not_collide),
        ON_WORKER(runs_keep_their_order_when_some_are_in_place_and_some_are_not),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
