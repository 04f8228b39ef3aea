/* Kernel callables, from the arguments to the results. */
#include "tests/support/worker.h"

/* Inline, at its limit, just past it, and several chunks with a remainder. */
static const size_t counts[] = {1, 1000, 65536, 65537, 3 * MIB + 5};

TEST(a_local_client_gets_a_channel_unless_told_otherwise) {
    const char *wanted = getenv("CHIPD_TRANSPORT");
    assert_int_equal(over_nng(),
                     getenv("CHIPD_TEST_TLS") || (wanted && strcmp(wanted, "nng") == 0));
}

TEST(tensors_of_every_size_and_place_give_the_same_results) {
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (unsigned places = 0; places < 8; places++) {
            size_t count = counts[i], skew = places >> 2;
            float *x = (float *)memory_for_test(4 * count + 8, places & 1) + skew;
            float *out = (float *)memory_for_test(4 * count + 8, places & 2) + skew;
            fill_floats(x, count, (float)places);
            out[count] = -1;
            ok(finish_job(submit_add(x, 10, out, count)));
            check_floats(out, count, (float)places + 10);
            check_floats(x, count, (float)places);
            assert_true(out[count] == -1);
        }
    }
}

TEST(staging_follows_the_tags) {
    chipd_callable *kernel =
        KERNEL("kernel void k(global float *a, global float *b, global float *c) {"
               "    size_t i = get_global_id(0);"
               "    b[i] += 1; c[i] += a[i]; }");
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        size_t count = counts[i / 2];
        float *a = memory_for_test(4 * count, i % 2), *b = memory_for_test(4 * count, i % 2);
        float *c = memory_for_test(4 * count, i % 2);
        fill_floats(a, count, 1);
        fill_floats(b, count, 2);
        fill_floats(c, count, 3);
        add_floats("c", CHIPD_OUT, c, count);
        add_floats("b", CHIPD_INOUT, b, count);
        add_floats("a", CHIPD_IN, a, count);
        /* The second run gets the pool's memory with the first one's data in it. */
        ok(chipd_run(worker, kernel, args, NULL));
        ok(chipd_run(worker, kernel, args, NULL));
        check_floats(b, count, 4);
        check_floats(c, count, 1);
    }
}

TEST(inputs_only_go_up_and_outputs_only_come_down) {
    size_t count = MIB;
    float *x = memory_for_test(4 * count, false), *out = memory_for_test(4 * count, false);
    chipd_worker_stats before = stats();
    ok(finish_job(submit_add(x, 1, out, count)));
    assert_int_equal(stats().bytes_uploaded - before.bytes_uploaded, 4 * count);
    assert_int_equal(stats().bytes_downloaded - before.bytes_downloaded, 4 * count);
}

TEST(a_cpu_device_uses_shared_buffers_in_place) {
    float *x = memory_for_test(4 * MIB, true), *out = memory_for_test(4 * MIB, true);
    chipd_worker_stats before = stats();
    ok(finish_job(submit_add(x, 1, out, MIB)));
    size_t moved = runs_in_host_memory() && !over_nng() ? 0 : 4 * MIB;
    assert_int_equal(stats().bytes_uploaded - before.bytes_uploaded, moved);
    assert_int_equal(stats().bytes_downloaded - before.bytes_downloaded, moved);
}

TEST(an_input_that_is_also_the_output_is_read_first) {
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        size_t count = counts[i / 2];
        float *x = memory_for_test(4 * count, i % 2);
        fill_floats(x, count, 5);
        ok(finish_job(submit_add(x, 1, x, count)));
        check_floats(x, count, 6);
    }
}

TEST(warm_runs_take_their_device_memory_from_the_pool) {
    float *x = memory_for_test(2 * MIB, false), *out = memory_for_test(2 * MIB, false);
    ok(finish_job(submit_add(x, 1, out, MIB / 2)));
    check_worker_serves();
    uint64_t allocations = stats().device_allocations;
    for (int i = 0; i < 50; i++) {
        ok(finish_job(submit_add(x, 1, out, MIB / 2)));
        check_worker_serves();
    }
    /* Over nng, the two chunks each way may or may not have overlapped in the first run. */
    assert_in_range(stats().device_allocations - allocations, 0, 3);
}

TEST(every_plain_type_passes_bit_for_bit) {
    chipd_callable *kernel = KERNEL("kernel void k(global const void *a, global void *b) {"
                                    "    ((global uchar *)b)[get_global_id(0)] ="
                                    "        ((global const uchar *)a)[get_global_id(0)]; }");
    for (chipd_dtype dtype = CHIPD_BOOL; chipd_dtype_name(dtype); dtype++) {
        uint8_t in[6 * 16], out[sizeof in] = {0};
        size_t size = 6 * chipd_dtype_size(dtype);
        for (size_t i = 0; i < size; i++)
            in[i] = (uint8_t)random_next();
        chipd_args_tensor(args, "a", CHIPD_IN, CHIPD_TENSOR(in, dtype, 2, 3));
        chipd_args_tensor(args, "b", CHIPD_OUT, CHIPD_TENSOR(out, dtype, 2, 3));
        ok(chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(size)})));
        assert_memory_equal(in, out, size);
    }
}

TEST(empty_tensors_launch_nothing_and_a_zero_rank_holds_one_element) {
    uint64_t tasks = stats().tasks;
    ok(finish_job(submit_add(NULL, 1, NULL, 0)));
    assert_int_equal(stats().tasks, tasks);
    float x = 2, out = 0;
    chipd_args_tensor(args, "x", CHIPD_IN, &(chipd_tensor){sizeof(chipd_tensor), &x, CHIPD_F32});
    chipd_args_tensor(args, "out", CHIPD_OUT,
                      &(chipd_tensor){sizeof(chipd_tensor), &out, CHIPD_F32});
    ok(chipd_run(worker, add_kernel(), args, NULL));
    assert_true(out == 3);
}

TEST(scalars_fill_their_parameters_by_value_or_as_raw_words) {
    chipd_callable *kernel = KERNEL("kernel void k(float f, double d, global double *out, long l,"
                                    "              uchar u, float raw, int negative) {"
                                    "    out[0] = f; out[1] = d; out[2] = l; out[3] = u;"
                                    "    out[4] = raw; out[5] = negative; }");
    double out[6] = {0};
    chipd_args_tensor(args, NULL, CHIPD_OUT, CHIPD_TENSOR(out, CHIPD_F64, 6));
    chipd_args_int(args, NULL, 3);
    chipd_args_int(args, "u", 255);
    chipd_args_scalar(args, NULL, CHIPD_F32, &(float){0.5F});
    chipd_args_float(args, NULL, -4);
    chipd_args_word(args, NULL, 0x3fc00000);
    chipd_args_word(args, NULL, (uint64_t)-9);
    const chipd_run_config *once = CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)});
    ok(chipd_run(worker, kernel, args, once));
    assert_memory_equal(out, ((double[]){3, 0.5, -4, 255, 1.5, -9}), sizeof out);

    chipd_args_int(args, "u", 300);
    fails(CHIPD_ERR_ARGUMENT, "argument 'u': 300 does not fit in u8",
          chipd_run(worker, kernel, args, once));
    chipd_args_float(args, "u", 2.5);
    fails(CHIPD_ERR_ARGUMENT, "2.5 does not fit", chipd_run(worker, kernel, args, once));
    chipd_args_word(args, "u", 0x100);
    fails(CHIPD_ERR_ARGUMENT, "wider than u8", chipd_run(worker, kernel, args, once));
}

TEST(grids_blocks_and_local_memory_reach_the_kernel) {
    chipd_callable *kernel = KERNEL("kernel void k(global uint *out, local uint *pad) {"
                                    "    pad[0] = get_local_size(0); barrier(CLK_LOCAL_MEM_FENCE);"
                                    "    out[0] = get_global_size(0); out[1] = get_global_size(1);"
                                    "    out[2] = pad[0]; out[3] = get_global_offset(1); }");
    uint32_t out[4];
    chipd_args_tensor(args, "out", CHIPD_OUT, CHIPD_TENSOR(out, CHIPD_U32, 4));
    chipd_args_local(args, "pad", 64);
    chipd_run_config config =
        *CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(8, 6), .block = {4, 2}, .offset = {0, 5}});
    if (on_cuda()) {
        fails(CHIPD_ERR_UNSUPPORTED, "has no offset", chipd_run(worker, kernel, args, &config));
        config.launch.offset[1] = 0;
    }
    ok(chipd_run(worker, kernel, args, &config));
    assert_memory_equal(out, ((uint32_t[]){8, 6, 4, on_cuda() ? 0 : 5}), sizeof out);
    ok(chipd_run(worker, kernel, args,
                 CHIPD_RUN_CONFIG(.launch = {.block_dim = 3, .block = {16}})));
    assert_memory_equal(out, ((uint32_t[]){48, 1, 16, 0}), sizeof out);
    fails(
        CHIPD_ERR_ARGUMENT, "block 3 does not divide grid 8",
        chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(8), .block = {3}})));
    chipd_args_local(args, "pad", (uint64_t)1 << 40);
    fails(CHIPD_ERR_LIMIT, "local memory", chipd_run(worker, kernel, args, NULL));
}

TEST(the_default_grid_must_fit_every_tensor_that_has_no_declared_shape) {
    static const char source[] =
        "kernel void k(global const float *x, global float *y, global float *z) {"
        "    size_t i = get_global_id(0); y[i] = x[i / 2] + 1; if (z) z[i / 2] = 7; }";
    float x[8] = {0, 1, 2, 3}, y[8] = {0};
    chipd_resident *z = resident_like(worker, CHIPD_TENSOR(x, CHIPD_F32, 4));
    uint64_t tasks = stats().tasks;
    add_floats("x", CHIPD_IN, x, 8);
    add_floats("y", CHIPD_OUT, y, 8);
    chipd_args_tensor(args, "z", CHIPD_OUT, all_of(z));
    fails(CHIPD_ERR_ARGUMENT, "('x' has 8, 'y' has 8, 'z' has 4); give the work-items with --grid",
          chipd_run(worker, KERNEL(source), args, NULL));
    chipd_args_null(args, "z");
    fails(CHIPD_ERR_ARGUMENT, "an offset would move the default grid",
          chipd_run(worker, KERNEL(source), args, CHIPD_RUN_CONFIG(.launch = {.offset = {1}})));
    add_floats("x", CHIPD_IN, x, 4);
    fails(CHIPD_ERR_ARGUMENT, "('x' has 4, 'y' has 8)",
          chipd_run(worker, KERNEL(source), args, NULL));
    fails(CHIPD_ERR_ARGUMENT, "('x' has 4, 'y' has 8)",
          chipd_run(worker, KERNEL(source, .signature = "out y: f32[N]"), args, NULL));
    fails(CHIPD_ERR_ARGUMENT, "('x' has 4, 'y' has 8)",
          chipd_run(worker, KERNEL(source, .signature = "in x: f32[_]"), args, NULL));
    fails(CHIPD_ERR_ARGUMENT, "('x' has 4, 'y' has 8)",
          chipd_run(worker, KERNEL(source, .signature = "in x: f32[...]"), args, NULL));
    assert_int_equal(stats().tasks, tasks);

    ok(chipd_run(worker, KERNEL(source, .signature = "in x: f32[HALF]"), args, NULL));
    assert_memory_equal(y, ((float[]){1, 1, 2, 2, 3, 3, 4, 4}), sizeof y);
}

TEST(the_default_grid_does_not_guess_what_a_pointer_to_bytes_counts) {
    static const char source[] = "kernel void k(global char *x) { x[get_global_id(0)] = 1; }";
    float x[4] = {0};
    add_floats("x", CHIPD_OUT, x, 4);
    fails(CHIPD_ERR_ARGUMENT, "its 16 bytes or its 4 elements",
          chipd_run(worker, KERNEL(source), args, NULL));
    ok(chipd_run(worker, KERNEL(source), args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(16)})));
    assert_int_equal(((const char *)x)[15], 1);

    uint8_t y[4];
    chipd_args_tensor(args, "y", CHIPD_OUT, CHIPD_TENSOR(y, CHIPD_U8, 4));
    fails(
        CHIPD_ERR_ARGUMENT, "'x' points to bytes",
        chipd_run(worker, KERNEL("kernel void k(global uchar *y, global char *x) {}"), args, NULL));
}

TEST(an_integer_for_a_float_parameter_is_exact_or_refused) {
    float x[1] = {0};
    add_floats("x", CHIPD_IN, x, 1);
    add_floats("out", CHIPD_OUT, x, 1);
    chipd_args_int(args, "amount", 16777217);
    fails(CHIPD_ERR_ARGUMENT, "16777217 does not fit in f32 exactly",
          chipd_run(worker, add_kernel(), args, NULL));
    chipd_args_int(args, "amount", 16777218);
    ok(chipd_run(worker, add_kernel(), args, NULL));
    assert_true(x[0] == 16777218);
}

TEST(a_run_that_writes_nothing_gets_a_work_item_for_each_element_of_its_inputs) {
    /* It crashes if the grid has another size. */
    chipd_callable *kernel = KERNEL("kernel void k(global float *x) {"
                                    "    if (get_global_size(0) != 3) x[1L << 44] = 1; }");
    add_floats("x", CHIPD_IN, (float[]){1, 2, 3}, 3);
    ok(chipd_run(worker, kernel, args, NULL));
}

TEST(the_default_grid_counts_the_kernels_own_elements) {
    float *x = memory_for_test(4 * KIB, true);
    fill_floats(x, 1024, 0);
    add_floats("x", CHIPD_INOUT, x, 8);
    chipd_callable *kernel =
        KERNEL("kernel void k(global float4 *x) { x[get_global_id(0)] += 1; }");
    ok(chipd_run(worker, kernel, args, NULL));
    check_floats(x, 8, 1);
    check_floats(x + 8, 100, 8);
    add_floats("x", CHIPD_INOUT, x, 7);
    fails(CHIPD_ERR_ARGUMENT, "multiple of 4 elements", chipd_run(worker, kernel, args, NULL));
}

TEST(a_wrong_argument_is_named_and_changes_nothing) {
    float x[4] = {0}, out[4] = {7, 8, 9, 10};
    add_floats("x", CHIPD_IN, x, 4);
    add_floats("out", CHIPD_OUT, out, 4);
    fails(CHIPD_ERR_ARGUMENT, "run of add.cl:add: no argument for 'amount'",
          chipd_run(worker, add_kernel(), args, NULL));
    chipd_args_float(args, "amount", 1);
    chipd_args_tensor(args, "x", CHIPD_IN, CHIPD_TENSOR(x, CHIPD_I16, 2, 4));
    fails(CHIPD_ERR_ARGUMENT, "'x': got in i16[2,4], wanted in f32 (the kernel takes float*)",
          chipd_run(worker, add_kernel(), args, NULL));
    add_floats("x", CHIPD_OUT, x, 4);
    fails(CHIPD_ERR_ARGUMENT, "'x': got out f32[4], wanted in",
          chipd_run(worker, add_kernel(), args, NULL));
    add_floats("y", CHIPD_IN, x, 4);
    fails(CHIPD_ERR_ARGUMENT, "no parameter 'y'", chipd_run(worker, add_kernel(), args, NULL));
    chipd_args_tensor(args, "x", CHIPD_IN, CHIPD_TENSOR(x, CHIPD_F32, -1));
    fails(CHIPD_ERR_ARGUMENT, "negative size", chipd_run(worker, add_kernel(), args, NULL));
    check_floats(out, 4, 7);
    check_worker_serves();
}

TEST(overlapping_outputs_and_overruns_of_shared_buffers_are_refused) {
    chipd_callable *kernel = KERNEL("kernel void k(global float *a, global float *b) {}");
    float *shared = memory_for_test(64, true);
    add_floats("a", CHIPD_OUT, shared, 8);
    add_floats("b", CHIPD_INOUT, shared + 7, 8);
    fails(CHIPD_ERR_ARGUMENT, "'a' and 'b' are both written",
          chipd_run(worker, kernel, args, NULL));
    add_floats("b", CHIPD_INOUT, shared + 9, 8);
    fails(CHIPD_ERR_ARGUMENT, "reach outside a shared buffer",
          chipd_run(worker, kernel, args, NULL));
    add_floats("b", CHIPD_INOUT, memory_for_test(8, false), (size_t)1 << 44);
    add_floats("a", CHIPD_IN, shared, 8);
    fails(CHIPD_ERR_LIMIT, "device's limit",
          chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(1)})));
    fails(CHIPD_ERR_NOT_FOUND, "not a shared buffer", chipd_shared_free(worker, shared + 1));
}

TEST(a_run_may_have_256_tensors_and_no_more) {
    char *source = memory_for_test(32 * KIB, false), *end = stpcpy(source, "kernel void k(");
    float *data = memory_for_test(sizeof(float) * CHIPD_MAX_TENSORS, false);
    for (size_t i = 0; i < CHIPD_MAX_TENSORS; i++) {
        end = stpcpy(end, text_of("%sglobal float *t%zu", i ? "," : "", i));
        add_floats(NULL, CHIPD_OUT, &data[i], 1);
    }
    end = stpcpy(end, ") {");
    for (size_t i = 0; i < CHIPD_MAX_TENSORS; i++)
        end = stpcpy(end, text_of("*t%zu = %zu;", i, i));
    stpcpy(end, "}");
    ok(chipd_run(worker, KERNEL(source), args, NULL));
    check_floats(data, CHIPD_MAX_TENSORS, 0);
    fails(CHIPD_ERR_LIMIT, "257 tensors are over the limit of 256",
          chipd_args_tensor(args, NULL, CHIPD_IN, CHIPD_TENSOR(data, CHIPD_F32, 1)));
}

TEST(a_callable_is_compiled_once_for_all_connections) {
    /* Long enough to be sent in parts. */
    char *source = memory_for_test(3 * MIB, false);
    memset(source, ' ', 3 * MIB - 1);
    const char kernel[] = "kernel void once(global int *x) {}";
    memcpy(source + 2 * MIB - 9, kernel, sizeof kernel - 1);
    chipd_worker_stats before = stats();
    chipd_worker *other = connect_to_daemon();
    ok(chipd_register(other, KERNEL(source), NULL));
    chipd_disconnect(other);
    const chipd_signature *signature;
    ok(chipd_register(worker, KERNEL(source), &signature));
    assert_string_equal(chipd_signature_text(signature), "tensor x: i32");
    assert_int_equal(stats().compilations, before.compilations + 1);
    ok(chipd_unregister(worker, KERNEL(source)));
    assert_int_equal(stats().callables, before.callables);
    fails(CHIPD_ERR_NOT_FOUND, "not registered", chipd_unregister(worker, KERNEL(source)));
}

TEST(a_kernel_that_cannot_be_used_says_why) {
    fails(
        CHIPD_ERR_BUILD, on_cuda() ? "\"nothing\" is undefined" : "undeclared identifier 'nothing'",
        chipd_register(worker, KERNEL("\nkernel void k() { nothing; }", .name = "mine.cl"), NULL));
    contains(chipd_error(), on_cuda() ? "mine.cl(2)" : "mine.cl:2:");
    const char *two = "kernel void one(global int *x) {} kernel void two(global int *x) {}";
    fails(CHIPD_ERR_ARGUMENT, "several kernels", chipd_register(worker, KERNEL(two), NULL));
    fails(CHIPD_ERR_ARGUMENT, "no kernel 'three'",
          chipd_register(worker, KERNEL(two, .entry = "three"), NULL));
    fails(CHIPD_ERR_ARGUMENT, "declared as f32, but the kernel takes int*",
          chipd_register(worker, KERNEL(two, .entry = "two", .signature = "out x: f32[N]"), NULL));
    check_worker_serves();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_local_client_gets_a_channel_unless_told_otherwise),
        ON_WORKER(tensors_of_every_size_and_place_give_the_same_results),
        ON_WORKER(staging_follows_the_tags),
        ON_WORKER(inputs_only_go_up_and_outputs_only_come_down),
        ON_WORKER(a_cpu_device_uses_shared_buffers_in_place),
        ON_WORKER(an_input_that_is_also_the_output_is_read_first),
        ON_WORKER(warm_runs_take_their_device_memory_from_the_pool),
        ON_WORKER(every_plain_type_passes_bit_for_bit),
        ON_WORKER(empty_tensors_launch_nothing_and_a_zero_rank_holds_one_element),
        ON_WORKER(scalars_fill_their_parameters_by_value_or_as_raw_words),
        ON_WORKER(grids_blocks_and_local_memory_reach_the_kernel),
        ON_WORKER(the_default_grid_must_fit_every_tensor_that_has_no_declared_shape),
        ON_WORKER(the_default_grid_does_not_guess_what_a_pointer_to_bytes_counts),
        ON_WORKER(an_integer_for_a_float_parameter_is_exact_or_refused),
        ON_WORKER(a_run_that_writes_nothing_gets_a_work_item_for_each_element_of_its_inputs),
        ON_WORKER(the_default_grid_counts_the_kernels_own_elements),
        ON_WORKER(a_wrong_argument_is_named_and_changes_nothing),
        ON_WORKER(overlapping_outputs_and_overruns_of_shared_buffers_are_refused),
        ON_WORKER(a_run_may_have_256_tensors_and_no_more),
        ON_WORKER(a_callable_is_compiled_once_for_all_connections),
        ON_WORKER(a_kernel_that_cannot_be_used_says_why),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
