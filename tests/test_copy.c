/* Copy-and-cast and overlap, against references that take one element or one byte at a time. */
#include "core/cast.h"
#include "core/dtype.h"
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/layouts.h"

#include <math.h>

/* ---- The cast rule ---- */

static long double value_of(chipd_dtype dtype, const uint8_t *bytes) {
    const struct dtype *type = dtype_of(dtype);
    uint64_t word = 0;
    memcpy(&word, bytes, type->size);
    unsigned unused = 64 - 8U * type->size;
    if (type->kind == DTYPE_FLOAT) {
        double value;
        ok(chipd_scalar_convert(CHIPD_F64, &value, dtype, bytes));
        return value;
    }
    if (type->kind == DTYPE_SIGNED)
        return (int64_t)(word << unused) >> unused;
    return type->kind == DTYPE_BOOL ? word != 0 : word;
}

/* Floats go by the rule for scalars, which shares no code with casts and refuses what overflows. */
static long double expected_of(chipd_dtype to, chipd_dtype from, const uint8_t *bytes) {
    const struct dtype *type = dtype_of(to);
    long double value = value_of(from, bytes);
    uint8_t result[8];
    if (type->kind == DTYPE_FLOAT) {
        if (chipd_scalar_convert(to, result, from, bytes) == CHIPD_OK)
            return value_of(to, result);
        return to == CHIPD_F8E4M3 ? NAN : copysignl(INFINITY, value);
    }
    if (type->kind == DTYPE_BOOL)
        return value != 0;
    if (dtype_of(from)->kind != DTYPE_FLOAT) {
        uint64_t wrapped = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
        return value_of(to, (const uint8_t *)&wrapped);
    }
    long double span = ldexpl(1, 8 * type->size),
                lowest = type->kind == DTYPE_SIGNED ? -span / 2 : 0;
    return isnan(value) ? 0 : fminl(fmaxl(truncl(value), lowest), lowest + span - 1) + 0.0L;
}

/* Few bits set, so that many are ties, or a hair off one, in some narrower type. */
static uint64_t awkward_bits(chipd_dtype dtype) {
    uint64_t bits = random_next() << random_below(64);
    bits = (bits >> (dtype_of(dtype)->kind == DTYPE_FLOAT ? 0 : random_below(64))) +
           random_below(3) - 1;
    if (dtype == CHIPD_F64 && random_below(4))
        return (bits & (UINT64_C(1) << 63)) | (860 + random_below(300)) << 52 |
               (((random_next() << (36 + random_below(16))) + random_below(3) - 1) &
                (UINT64_MAX >> 12));
    if (dtype == CHIPD_F32)
        return (random_next() << random_below(24)) + random_below(3) - 1;
    return random_below(4) ? bits : -bits;
}

enum {
    VALUES = 65536
};
static uint8_t inputs[8 * VALUES + 1], outputs[3][8 * VALUES + 1];

static void check_pair(chipd_dtype to, chipd_dtype from, size_t count) {
    size_t to_size = chipd_dtype_size(to), from_size = chipd_dtype_size(from);
    for (enum isa isa = ISA_PORTABLE; isa <= isa_of_host(); isa++) {
        struct cast cast;
        ok(cast_choose(&cast, to, from, isa));
        cast_row(&cast, outputs[isa] + 1, inputs + 1, count);
        assert_int_equal(memcmp(outputs[isa] + 1, outputs[0] + 1, count * to_size), 0);
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *input = inputs + 1 + i * from_size;
        long double got = value_of(to, outputs[0] + 1 + i * to_size);
        long double wanted = expected_of(to, from, input);
        require(isnan(wanted) ? isnan(got) : got == wanted && !signbit(got) == !signbit(wanted),
                "%s %La became %s %La, not %La", dtype_label(from), value_of(from, input),
                dtype_label(to), got, wanted);
    }
}

TEST(every_real_pair_follows_the_rule_on_every_instruction_set) {
    for (chipd_dtype from = CHIPD_BOOL; dtype_of(from); from++) {
        size_t size = chipd_dtype_size(from), count = size == 1 ? 256 : VALUES;
        for (size_t i = 0; size <= 8 && i < count; i++)
            memcpy(inputs + 1 + i * size, &(uint64_t){size <= 2 ? i : awkward_bits(from)}, size);
        for (chipd_dtype to = CHIPD_BOOL; dtype_of(to); to++)
            if (!dtype_of(to)->part && !dtype_of(from)->part)
                check_pair(to, from, count);
    }
}

TEST(values_that_other_systems_got_wrong_are_right) {
    uint8_t bytes[5];
    ok(chipd_copy(CHIPD_TENSOR(bytes, CHIPD_U8, 5),
                  CHIPD_TENSOR(((float[]){60025, -3.9F, NAN, 1e30F, 2.9F}), CHIPD_F32, 5)));
    assert_memory_equal(bytes, ((uint8_t[]){255, 0, 0, 255, 2}), sizeof bytes);
    uint16_t half;
    ok(chipd_copy(CHIPD_TENSOR(&half, CHIPD_BF16, 1), CHIPD_TENSOR(&(float){3.14F}, CHIPD_F32, 1)));
    assert_int_equal(half, 0x4049);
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

static void swap_if_big_endian(const chipd_tensor *tensor, uint8_t *element) {
    const struct dtype *type = dtype_of(tensor->dtype);
    size_t unit = type->part ? type->size / 2U : type->size;
    uint8_t before[16];
    memcpy(before, element, type->size);
    for (size_t i = 0; tensor->flags & CHIPD_BIG_ENDIAN && i < type->size; i++)
        element[i] = before[i ^ (unit - 1)];
}

/* `from` and `to` are shifted into copies of their memory, so that reading comes first. */
static void copy_naively(const struct layout *to, uint8_t *to_memory, const struct layout *from,
                         const uint8_t *from_memory) {
    struct cast cast;
    ok(cast_choose(&cast, to->tensor.dtype, from->tensor.dtype, ISA_PORTABLE));
    for (size_t i = 0; i < to->count; i++) {
        uint8_t source[16], result[16];
        memcpy(source, from_memory + layout_offset(from, i), cast.from_size);
        swap_if_big_endian(&from->tensor, source);
        cast_row(&cast, result, source, 1);
        swap_if_big_endian(&to->tensor, result);
        memcpy(to_memory + layout_offset(to, i), result, cast.to_size);
    }
}

static chipd_dtype random_type(void) {
    return (chipd_dtype)(1 + random_below(CHIPD_F8E5M2));
}

static void check_random_copy(size_t most_elements, bool in_one_buffer) {
    struct layout to, from;
    chipd_dtype from_type = random_type(), to_type = random_below(3) ? random_type() : from_type;
    if (dtype_of(from_type)->part && !dtype_of(to_type)->part)
        to_type = CHIPD_C64;
    layout_choose_shape(&to, most_elements);
    from = to;
    layout_choose(&to, to_type, false);
    layout_choose(&from, from_type, true);
    to.tensor.flags = random_below(4) ? 0 : CHIPD_BIG_ENDIAN;
    from.tensor.flags = random_below(4) ? 0 : CHIPD_BIG_ENDIAN;

    size_t size = in_one_buffer ? max_u64(to.bytes, from.bytes) : to.bytes + from.bytes;
    size_t from_at = in_one_buffer ? 0 : to.bytes;
    uint8_t *memory = zeros(size), *before = zeros(size), *expected = zeros(size);
    for (size_t i = 0; i < size; i++)
        memory[i] = before[i] = expected[i] = (uint8_t)random_next();
    copy_naively(&to, expected, &from, before + from_at);
    ok(chipd_copy(layout_in(&to, memory), layout_in(&from, memory + from_at)));
    require(memcmp(memory, expected, size) == 0, "%zu elements from %s to %s came out wrong",
            to.count, dtype_label(from_type), dtype_label(to_type));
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

/* ---- Overlap ---- */

/* Returns whether it marked a byte twice. */
static bool mark_bytes(const struct view *view) {
    bool twice = false;
    for (size_t i = 0; i < view_count(view); i++) {
        uint8_t *at = view->data;
        for (size_t axis = 0, rest = i; axis < view->rank; rest /= (size_t)view->shape[axis++])
            at += (int64_t)(rest % (size_t)view->shape[axis]) * view->strides[axis];
        for (size_t byte = 0; byte < chipd_dtype_size(view->dtype); byte++)
            twice |= at[byte]++ != 0;
    }
    return twice;
}

TEST(overlap_is_decided_exactly_for_any_strides) {
    size_t seen[2][2] = {{0}};
    for (int round = 0; round < 30000; round++) {
        uint8_t marks[2][1024] = {{0}};
        int64_t shapes[2][3], strides[2][3];
        struct view views[2];
        for (size_t i = 0; i < 2; i++) {
            for (size_t axis = 0; axis < 3; axis++) {
                shapes[i][axis] = 1 + (int64_t)random_below(4);
                strides[i][axis] = (int64_t)random_below(81) - 40;
            }
            views[i] = (struct view){marks[i] + 480 + random_below(64),
                                     (chipd_dtype)(2 + 2 * random_below(3)),
                                     false,
                                     (uint32_t)random_below(4),
                                     shapes[i],
                                     strides[i]};
            bool tangled = mark_bytes(&views[i]);
            assert_int_equal(view_overlaps_itself(&views[i]), tangled);
            seen[0][tangled]++;
        }
        bool shared = false;
        for (size_t at = 0; at < sizeof marks[0]; at++)
            shared |= marks[0][at] && marks[1][at];
        views[1].data = marks[0] + (views[1].data - marks[1]);
        assert_int_equal(views_overlap(&views[0], &views[1]), shared);
        seen[1][shared]++;
    }
    assert_true(seen[0][0] > 1000 && seen[0][1] > 1000 && seen[1][0] > 1000 && seen[1][1] > 1000);
}

TEST(huge_interleaved_slices_are_told_apart) {
    static uint8_t start[8];
    const int64_t shape[] = {1 << 20, 1 << 19}, strides[] = {4 << 20, 8};
    struct view even = {start, CHIPD_F32, false, 2, shape, strides}, odd = even;
    odd.data += 4;
    assert_false(view_overlaps_itself(&even) || views_overlap(&even, &odd));
    odd.data--;
    assert_true(views_overlap(&even, &odd));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_real_pair_follows_the_rule_on_every_instruction_set),
        cmocka_unit_test(values_that_other_systems_got_wrong_are_right),
        cmocka_unit_test(complex_numbers_are_cast_by_their_parts_and_never_to_real),
        cmocka_unit_test(random_layouts_and_types_copy_as_they_do_one_by_one),
        cmocka_unit_test(copies_that_cannot_be_right_are_refused_before_a_byte_moves),
        cmocka_unit_test(overlap_is_decided_exactly_for_any_strides),
        cmocka_unit_test(huge_interleaved_slices_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
