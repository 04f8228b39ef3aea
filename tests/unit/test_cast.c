/* The cast rule, against a reference that shares no code with it. */
#include "core/tensor/cast.h"
#include "core/tensor/dtype.h"
#include "tests/support/check.h"
#include "tests/support/values.h"

#include <math.h>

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

/* If the value is no double, this takes the neighbour whose last bit is set. Rounding that to a
 * narrower type gives what rounding the value itself would. */
static double rounded_to_odd(long double value) {
    double nearest = (double)value;
    uint64_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (isnan(value) || nearest == value || bits % 2)
        return nearest;
    return nextafter(nearest, value > nearest ? INFINITY : -INFINITY);
}

/* Floats go by the rule for scalars, which shares no code with casts and refuses what overflows. */
static long double expected_of(chipd_dtype to, chipd_dtype from, const uint8_t *bytes) {
    const struct dtype *type = dtype_of(to);
    long double value = value_of(from, bytes);
    uint8_t result[8];
    if (to == CHIPD_F64)
        return (double)value;
    if (type->kind == DTYPE_FLOAT) {
        double wide = rounded_to_odd(value);
        if (chipd_scalar_convert(to, result, CHIPD_F64, &wide) == CHIPD_OK)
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_real_pair_follows_the_rule_on_every_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
