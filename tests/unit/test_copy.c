/* Copies, fills and views in the caller's memory. */
#include "tests/support/check.h"
#include "tests/support/layouts.h"

#include <fenv.h>
#include <math.h>

TEST(values_that_other_systems_got_wrong_are_right) {
    uint8_t bytes[5];
    ok(chipd_copy(CHIPD_TENSOR(bytes, CHIPD_U8, 5),
                  CHIPD_TENSOR(((float[]){60025, -3.9F, NAN, 1e30F, 2.9F}), CHIPD_F32, 5)));
    assert_memory_equal(bytes, ((uint8_t[]){255, 0, 0, 255, 2}), sizeof bytes);
    uint16_t half;
    ok(chipd_copy(CHIPD_TENSOR(&half, CHIPD_BF16, 1), CHIPD_TENSOR(&(float){3.14F}, CHIPD_F32, 1)));
    assert_int_equal(half, 0x4049);
}

TEST(the_callers_rounding_mode_neither_changes_a_cast_nor_is_changed) {
    float got;
    fesetround(FE_UPWARD);
    ok(chipd_copy(CHIPD_TENSOR(&got, CHIPD_F32, 1),
                  CHIPD_TENSOR(&(int32_t){16777217}, CHIPD_I32, 1)));
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert_true(got == 16777216);
}

TEST(complex_numbers_are_cast_by_their_parts_and_never_to_real) {
    double wide[4];
    float narrow[4];
    ok(chipd_copy(CHIPD_TENSOR(wide, CHIPD_C128, 2),
                  CHIPD_TENSOR(((int8_t[]){-3, 5}), CHIPD_I8, 2)));
    assert_memory_equal(wide, ((double[]){-3, 0, 5, 0}), sizeof wide);
    wide[3] = 0.1;
    ok(chipd_copy(CHIPD_TENSOR(narrow, CHIPD_C64, 2), CHIPD_TENSOR(wide, CHIPD_C128, 2)));
    assert_memory_equal(narrow, ((float[]){-3, 0, 5, 0.1F}), sizeof narrow);
    ok(chipd_copy(CHIPD_TENSOR(narrow, CHIPD_C64, 2),
                  CHIPD_TENSOR(((double[]){1, 2}), CHIPD_F64, 2)));
    assert_memory_equal(narrow, ((float[]){1, 0, 2, 0}), sizeof narrow);
    fails(CHIPD_ERR_ARGUMENT, "c64 cannot be cast to the real type f64",
          chipd_copy(CHIPD_TENSOR(wide, CHIPD_F64, 2), CHIPD_TENSOR(narrow, CHIPD_C64, 2)));
}

/* ---- Layouts ---- */

static void check_random_copy(size_t most_elements, bool in_one_buffer) {
    struct layout to, from;
    layout_choose_pair(&to, &from, most_elements);

    size_t size = in_one_buffer ? max_u64(to.bytes, from.bytes) : to.bytes + from.bytes;
    size_t from_at = in_one_buffer ? 0 : to.bytes;
    uint8_t *memory = zeros(size), *before = zeros(size), *expected = zeros(size);
    for (size_t i = 0; i < size; i++)
        memory[i] = before[i] = expected[i] = (uint8_t)random_next();
    layout_copy_naively(&to, expected, &from, before + from_at);
    ok(chipd_copy(layout_in(&to, memory), layout_in(&from, memory + from_at)));
    require(memcmp(memory, expected, size) == 0, "%zu elements from %s to %s came out wrong",
            to.count, chipd_dtype_name(from.tensor.dtype), chipd_dtype_name(to.tensor.dtype));
    free(memory);
    free(before);
    free(expected);
}

TEST(random_layouts_and_types_copy_as_they_do_one_by_one) {
    for (int round = 0; round < 6000; round++)
        check_random_copy(round % 30 ? 400 : 60000, round % 5 == 0);
    /* Large enough for threads. */
    for (int round = 0; round < 6; round++)
        check_random_copy(1500000, false);
}

TEST(copies_that_cannot_be_right_are_refused_before_a_byte_moves) {
    float from[12] = {1}, to[12] = {0};
    chipd_tensor *source = CHIPD_TENSOR(from, CHIPD_F32, 3, 4),
                 *target = CHIPD_TENSOR(to, CHIPD_F32, 3, 4);
    fails(CHIPD_ERR_ARGUMENT, "cannot copy f32[3,4] to f32[4,3]",
          chipd_copy(CHIPD_TENSOR(to, CHIPD_F32, 4, 3), source));
    target->flags = CHIPD_READ_ONLY;
    fails(CHIPD_ERR_ARGUMENT, "the destination: it is read-only", chipd_copy(target, source));
    target->flags = 0;
    target->strides = (int64_t[]){0, 4};
    fails(CHIPD_ERR_ARGUMENT, "writes would collide", chipd_copy(target, source));
    target->strides = NULL;
    source->strides = (int64_t[]){INT64_MAX, 4};
    fails(CHIPD_ERR_ARGUMENT, "the source: its shape and strides reach outside",
          chipd_copy(target, source));
    source->strides = (int64_t[]){-(INT64_C(1) << 60), 4};
    fails(CHIPD_ERR_ARGUMENT, "reach outside", chipd_copy(target, source));
    assert_true(to[0] == 0);
    ok(chipd_copy(CHIPD_TENSOR(NULL, CHIPD_I8, 3, 0, 2), CHIPD_TENSOR(NULL, CHIPD_F64, 3, 0, 2)));
}

TEST(views_slice_and_turn_without_moving_data) {
    int16_t numbers[24], got[4];
    for (int16_t i = 0; i < 24; i++)
        numbers[i] = i;
    chipd_view view;
    ok(chipd_view_transpose(&view, CHIPD_TENSOR(numbers, CHIPD_I16, 2, 3, 4),
                            (uint32_t[]){2, 0, 1}));
    ok(chipd_view_slice(&view, &view.tensor, 0, 3, 2, -2));
    ok(chipd_view_slice(&view, &view.tensor, 2, 1, 1, 1));
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_I16, 2, 2, 1), &view.tensor));
    assert_memory_equal(got, ((int16_t[]){7, 19, 5, 17}), sizeof got);
    fails(CHIPD_ERR_ARGUMENT, "reach outside an axis of 2",
          chipd_view_slice(&view, &view.tensor, 1, 1, 2, 1));
    fails(CHIPD_ERR_ARGUMENT, "reach outside",
          chipd_view_slice(&view, &view.tensor, 1, 0, 3, INT64_MIN));
    fails(CHIPD_ERR_ARGUMENT, "no axis 3", chipd_view_slice(&view, &view.tensor, 3, 0, 1, 1));
    fails(CHIPD_ERR_ARGUMENT, "once each",
          chipd_view_transpose(&view, &view.tensor, (uint32_t[]){0, 1, 1}));

    ok(chipd_fill(&view.tensor, CHIPD_TENSOR(&(double){-1.5}, CHIPD_F64, 1)));
    for (int i = 0; i < 24; i++)
        assert_true(numbers[i] == (i % 12 == 5 || i % 12 == 7 ? -1 : i));
    fails(CHIPD_ERR_ARGUMENT, "one element",
          chipd_fill(&view.tensor, CHIPD_TENSOR(got, CHIPD_I16, 2)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_that_other_systems_got_wrong_are_right),
        cmocka_unit_test(the_callers_rounding_mode_neither_changes_a_cast_nor_is_changed),
        cmocka_unit_test(complex_numbers_are_cast_by_their_parts_and_never_to_real),
        cmocka_unit_test(random_layouts_and_types_copy_as_they_do_one_by_one),
        cmocka_unit_test(copies_that_cannot_be_right_are_refused_before_a_byte_moves),
        cmocka_unit_test(views_slice_and_turn_without_moving_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
