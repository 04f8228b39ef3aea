/* The pure parts: scalars, signatures, binding, launches, selectors and the map. */
#include "core/base/map.h"
#include "core/base/sized.h"
#include "core/callable/bind.h"
#include "core/callable/launch.h"
#include "core/callable/selector.h"
#include "core/callable/signature_parse.h"
#include "tests/support/check.h"

#include <math.h>

TEST(floats_narrow_as_the_processor_narrows_them) {
    for (int i = 0; i < 200000; i++) {
        /* Around f32's range, and often halfway between two of its values. */
        uint64_t bits = (random_next() & ~(UINT64_C(0x7ff) << 52)) | (860 + random_below(300))
                                                                         << 52;
        bits &= i % 2 ? UINT64_MAX : UINT64_MAX << 28;
        double wide;
        memcpy(&wide, &bits, sizeof wide);
        float expected = (float)wide, got = 0;
        chipd_status status = chipd_scalar_convert(CHIPD_F32, &got, CHIPD_F64, &wide);
        assert_int_equal(status, isinf(expected) ? CHIPD_ERR_ARGUMENT : CHIPD_OK);
        if (!status)
            assert_memory_equal(&got, &expected, sizeof got);
        int64_t whole = (int64_t)random_next() >> random_below(64);
        bool is_exact = (long double)(float)whole == (long double)whole;
        status = chipd_scalar_convert(CHIPD_F32, &got, CHIPD_I64, &whole);
        assert_int_equal(status, is_exact ? CHIPD_OK : CHIPD_ERR_ARGUMENT);
        assert_true(status || got == (float)whole);
    }
}

TEST(every_small_float_survives_a_round_trip) {
    static const chipd_dtype types[] = {CHIPD_F16, CHIPD_BF16, CHIPD_F8E4M3, CHIPD_F8E5M2};
    static const double largest[] = {65504, 0x1.fep127, 448, 57344};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        double most = 0;
        for (uint32_t bits = 0; bits < 1U << 8 * chipd_dtype_size(types[i]); bits++) {
            double value;
            uint32_t back = 0;
            ok(chipd_scalar_convert(CHIPD_F64, &value, types[i], &bits));
            ok(chipd_scalar_convert(types[i], &back, CHIPD_F64, &value));
            assert_true(isnan(value) || back == bits);
            most = isfinite(value) && value > most ? value : most;
        }
        assert_true(most == largest[i]);
    }
    uint16_t rounded;
    ok(chipd_scalar_convert(CHIPD_BF16, &rounded, CHIPD_F32, &(float){3.14F}));
    assert_int_equal(rounded, 0x4049);
}

TEST(integers_fit_or_are_refused) {
    uint64_t room[2];
    ok(chipd_scalar_convert(CHIPD_I8, room, CHIPD_I64, &(int64_t){-128}));
    fails(CHIPD_ERR_ARGUMENT, "-129",
          chipd_scalar_convert(CHIPD_I8, room, CHIPD_I64, &(int64_t){-129}));
    fails(CHIPD_ERR_ARGUMENT, "-1 ",
          chipd_scalar_convert(CHIPD_U64, room, CHIPD_I64, &(int64_t){-1}));
    fails(CHIPD_ERR_ARGUMENT, "i64",
          chipd_scalar_convert(CHIPD_I64, room, CHIPD_F64, &(double){0x1p63}));
    fails(CHIPD_ERR_ARGUMENT, "nan",
          chipd_scalar_convert(CHIPD_I32, room, CHIPD_F64, &(double){NAN}));
    fails(CHIPD_ERR_ARGUMENT, "real",
          chipd_scalar_convert(CHIPD_F32, room, CHIPD_C64, (float[]){1, 0}));
}

TEST(a_signature_reads_back_as_it_was_written) {
    CLEANUP(arena_release) struct arena arena = {0};
    const char *text =
        "in a: f32[B...,M,4], inout in: any[_,...], out c: bf16[], local l: u8, n: i64";
    const chipd_signature *signature;
    ok(signature_parse(&arena, text, &signature));
    assert_string_equal(signature->text, text);
    static const char *const wrong[][2] = {
        {"in a f32", "expected ':'"},   {"in a: float", "not an element type"},
        {"in a: f32[M", "',' or ']'"},  {"a: f32, a: f32", "two parameters"},
        {"a: f32[4]", "only a tensor"}, {"in a: f32[...,B...]", "only one"},
        {"up a: f32", "not in, out"},   {"in a: f32[99999999999999999999]", "63 bits"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        fails(CHIPD_ERR_ARGUMENT, wrong[i][1], signature_parse(&arena, wrong[i][0], &signature));
}

TEST(named_sizes_must_agree_and_give_the_outputs_theirs) {
    CLEANUP(arena_release) struct arena arena = {0};
    const chipd_signature *signature;
    ok(signature_parse(&arena, "in a: f32[B...,M,K], in b: f32[K,N], out c: f32[B...,M,N]",
                       &signature));
    int64_t b_shape[] = {4, 5}, shape[CHIPD_MAX_RANK];
    struct argument given[] = {{"b", CHIPD_IN, {CHIPD_F32}, 2, b_shape},
                               {NULL, CHIPD_IN, {CHIPD_F32}, 4, (int64_t[]){7, 2, 3, 4}},
                               {NULL, CHIPD_OUT, {CHIPD_F32}, 4, shape}};
    uint32_t rank;
    fails(CHIPD_ERR_NOT_FOUND, "'c'", bind_infer_shape(signature, given, 1, "c", &rank, shape));
    ok(bind_infer_shape(signature, given, 2, "c", &rank, shape));
    assert_int_equal(rank, 4);
    assert_memory_equal(shape, ((int64_t[]){7, 2, 3, 5}), 4 * sizeof *shape);
    uint16_t order[3];
    ok(bind_arguments(signature, given, 3, order, &arena));
    assert_memory_equal(order, ((uint16_t[]){1, 0, 2}), sizeof order);
    b_shape[0] = 9;
    fails(CHIPD_ERR_ARGUMENT, "'b': got f32[9,5], wanted f32[K,N] with K = 4 as in 'a'",
          bind_arguments(signature, given, 3, order, &arena));
}

TEST(launches_keep_to_the_kernels_limits) {
    struct launch_limits limits = {128, {128, 128, 16}, {0}};
    chipd_launch out;
    ok(launch_resolve(&(chipd_launch){0}, &limits, 6, &out));
    assert_true(out.rank == 1 && out.grid[0] == 768 && out.block[0] == 128);
    ok(launch_resolve(&(chipd_launch){CHIPD_GRID(4, 0)}, &limits, 6, &out));
    assert_true(launch_is_empty(&out));
    fails(CHIPD_ERR_ARGUMENT, "256 work-items",
          launch_resolve(&(chipd_launch){CHIPD_GRID(16, 16), .block = {16, 16}}, &limits, 6, &out));
    fails(CHIPD_ERR_LIMIT, "overflows",
          launch_resolve(&(chipd_launch){CHIPD_GRID(1ULL << 40, 1ULL << 40)}, &limits, 6, &out));
    memcpy(limits.required_block, (uint64_t[]){8, 2, 1}, sizeof limits.required_block);
    fails(CHIPD_ERR_ARGUMENT, "requires 8,2,1",
          launch_resolve(&(chipd_launch){CHIPD_GRID(16, 16), .block = {4}}, &limits, 6, &out));
}

TEST(selectors_choose_among_devices) {
#define UUID "01234567-89ab-cdef-0123-456789abcdef"
    const chipd_device_info *devices[] = {&(chipd_device_info){"opencl:gpu:0", "a", .uuid = ""},
                                          &(chipd_device_info){"opencl:gpu:1", "b", .uuid = UUID},
                                          &(chipd_device_info){"opencl:cpu:0", "c", .uuid = ""}};
    static const char *const selectors[][3] = {
        {"", "gpu", "opencl"}, {"gpu:1", "1", "GPU-" UUID}, {"cpu", "opencl:cpu:0", "opencl::2"}};
    size_t chosen;
    for (size_t i = 0; i < 9; i++) {
        ok(selector_choose(selectors[i / 3][i % 3], devices, 3, &chosen));
        assert_int_equal(chosen, i / 3);
    }
    fails(CHIPD_ERR_NO_DEVICE, "opencl:cpu:0 (c)", selector_choose("cuda", devices, 3, &chosen));
    fails(CHIPD_ERR_ARGUMENT, "not a device selector", selector_check("0:gpu"));
}

TEST(the_map_agrees_with_an_array) {
    static char values[512];
    void *expected[COUNT_OF(values)] = {0};
    struct map map = {0};
    for (int i = 0; i < 100000; i++) {
        size_t at = random_below(COUNT_OF(values));
        assert_ptr_equal(map_get(&map, at << 20), expected[at]);
        expected[at] = random_below(2) ? &values[at] : NULL;
        if (expected[at])
            ok(map_put(&map, at << 20, expected[at]));
        else
            map_remove(&map, at << 20);
    }
    map_release(&map);
}

TEST(option_structs_may_be_older_or_newer) {
    struct {
        chipd_run_config known;
        uint64_t added;
    } newer = {.known = {.size = sizeof newer, .user_data = &newer}};
    chipd_run_config ours;
    ok(SIZED_READ(chipd_run_config, &ours, &newer));
    assert_ptr_equal(ours.user_data, &newer);
    newer.added = 1;
    fails(CHIPD_ERR_UNSUPPORTED, "lacks", SIZED_READ(chipd_run_config, &ours, &newer));
    newer.known.size = offsetof(chipd_run_config, user_data);
    ok(SIZED_READ(chipd_run_config, &ours, &newer));
    assert_null(ours.user_data);
}

TEST(types_have_numpys_and_pytorchs_names_unless_those_are_ambiguous) {
    assert_int_equal(chipd_dtype_parse("float32"), CHIPD_F32);
    assert_int_equal(chipd_dtype_parse("torch.bfloat16"), CHIPD_BF16);
    assert_int_equal(chipd_dtype_parse("int8"), CHIPD_I8);
    assert_int_equal(chipd_dtype_parse("uint64"), CHIPD_U64);
    static const char *const ambiguous[] = {"float", "int", "long", "f8", "float8_e4m3", "torch."};
    for (size_t i = 0; i < COUNT_OF(ambiguous); i++)
        assert_int_equal(chipd_dtype_parse(ambiguous[i]), CHIPD_NO_DTYPE);
    CLEANUP(arena_release) struct arena arena = {0};
    const chipd_signature *signature;
    ok(signature_parse(&arena, "in a: float8_e4m3fn[N], s: {z: complex128, v: float32x3}",
                       &signature));
    assert_string_equal(signature->text, "in a: f8e4m3[N], s: {z: c128, v: f32x3}");
}

TEST(invisible_characters_are_not_shown_and_stored_names_may_have_them) {
    char hidden[] = "a\u202eb\u202c\u2066\u2069\u200d\U000e0041",
         spelled[] = "\u06cc\u200c\u062e\t\n";
    ok(text_check_name(hidden));
    text_sanitize(hidden);
    assert_int_equal(strspn(hidden, "ab?"), sizeof hidden - 1);
    text_sanitize(spelled);
    assert_null(strchr(spelled, '?'));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_narrow_as_the_processor_narrows_them),
        cmocka_unit_test(every_small_float_survives_a_round_trip),
        cmocka_unit_test(integers_fit_or_are_refused),
        cmocka_unit_test(a_signature_reads_back_as_it_was_written),
        cmocka_unit_test(named_sizes_must_agree_and_give_the_outputs_theirs),
        cmocka_unit_test(launches_keep_to_the_kernels_limits),
        cmocka_unit_test(selectors_choose_among_devices),
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(option_structs_may_be_older_or_newer),
        cmocka_unit_test(types_have_numpys_and_pytorchs_names_unless_those_are_ambiguous),
        cmocka_unit_test(invisible_characters_are_not_shown_and_stored_names_may_have_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
