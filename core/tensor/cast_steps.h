/* The loops that casts are made of. cast.c includes this once for each instruction set, with
 * NAMED() and TARGET defined for it. */

/* STEP() defines a loop that computes each element from `x`. It uses memcpy(), since the rows may
 * lie at any address. */
#define STEP(name, to_type, from_type, expression)                                               \
    TARGET static void NAMED(name)(void *restrict to, const void *restrict from, size_t count) { \
        for (size_t i = 0; i < count; i++) {                                                     \
            from_type x;                                                                         \
            memcpy(&x, (const char *)from + i * sizeof x, sizeof x);                             \
            to_type y = (to_type)(expression);                                                   \
            memcpy((char *)to + i * sizeof y, &y, sizeof y);                                     \
        }                                                                                        \
    }

#define INTEGER_STEPS(name, type, lowest, highest)                              \
    STEP(name##_to_word, uint64_t, type, x)                                     \
    STEP(word_to_##name, type, uint64_t, x)                                     \
    STEP(name##_to_f32, float, type, x)                                         \
    STEP(name##_to_f64, double, type, x)                                        \
    STEP(f32_to_##name, type, float, SATURATE(x, float, type, lowest, highest)) \
    STEP(f64_to_##name, type, double, SATURATE(x, double, type, lowest, highest))

#define SMALL_FLOAT_STEPS(name, type, exponent_bits, fraction_bits)                \
    STEP(name##_to_f32, float, type, widen_small(x, exponent_bits, fraction_bits)) \
    STEP(f32_to_##name, type, float, narrow_to_small(x, exponent_bits, fraction_bits))

// clang-format off
// NOLINTBEGIN(bugprone-signed-char-misuse,bugprone-integer-division)
INTEGER_STEPS(i8, int8_t, INT8_MIN, INT8_MAX)
INTEGER_STEPS(u8, uint8_t, 0, UINT8_MAX)
INTEGER_STEPS(i16, int16_t, INT16_MIN, INT16_MAX)
INTEGER_STEPS(u16, uint16_t, 0, UINT16_MAX)
INTEGER_STEPS(i32, int32_t, INT32_MIN, INT32_MAX)
INTEGER_STEPS(u32, uint32_t, 0, UINT32_MAX)
INTEGER_STEPS(i64, int64_t, INT64_MIN, INT64_MAX)
INTEGER_STEPS(u64, uint64_t, 0, UINT64_MAX)
// NOLINTEND(bugprone-signed-char-misuse,bugprone-integer-division)
SMALL_FLOAT_STEPS(f16, uint16_t, 5, 10)
SMALL_FLOAT_STEPS(f8e4m3, uint8_t, 4, 3)
SMALL_FLOAT_STEPS(f8e5m2, uint8_t, 5, 2)
STEP(bf16_to_f32, float, uint16_t, float_of((uint32_t)x << 16))
STEP(f32_to_bf16, uint16_t, float, narrow_to_small(x, 8, 7))
STEP(truth_to_word, uint64_t, uint8_t, x != 0)
STEP(truth_to_f32, float, uint8_t, x != 0)
STEP(truth_to_f64, double, uint8_t, x != 0)
STEP(word_to_truth, uint8_t, uint64_t, x != 0)
STEP(f32_to_truth, uint8_t, float, x != 0)
STEP(f64_to_truth, uint8_t, double, x != 0)
STEP(f32_to_f64, double, float, x)
STEP(f64_to_f32, float, double, x)
STEP(f64_to_odd, float, double, narrow_to_odd(x))
STEP(i64_to_odd, double, int64_t, x < 0 ? -integer_to_odd(-(uint64_t)x) : integer_to_odd((uint64_t)x))
STEP(u64_to_odd, double, uint64_t, integer_to_odd(x))
STEP(f32_to_c64, float _Complex, float, x)
STEP(f64_to_c128, double _Complex, double, x)

#define INTEGER_ROW(name) { \
    .to_word = NAMED(name##_to_word), .from_word = NAMED(word_to_##name), \
    .to_f32 = NAMED(name##_to_f32), .from_f32 = NAMED(f32_to_##name), \
    .to_f64 = NAMED(name##_to_f64), .from_f64 = NAMED(f64_to_##name)}
#define SMALL_FLOAT_ROW(name) {.to_f32 = NAMED(name##_to_f32), .from_f32 = NAMED(f32_to_##name)}

static const struct step_table NAMED(table) = {
    .of = {
        [CHIPD_BOOL] = INTEGER_ROW(truth),
        [CHIPD_I8] = INTEGER_ROW(i8), [CHIPD_U8] = INTEGER_ROW(u8),
        [CHIPD_I16] = INTEGER_ROW(i16), [CHIPD_U16] = INTEGER_ROW(u16),
        [CHIPD_I32] = INTEGER_ROW(i32), [CHIPD_U32] = INTEGER_ROW(u32),
        [CHIPD_I64] = INTEGER_ROW(i64), [CHIPD_U64] = INTEGER_ROW(u64),
        [CHIPD_F16] = SMALL_FLOAT_ROW(f16), [CHIPD_BF16] = SMALL_FLOAT_ROW(bf16),
        [CHIPD_F8E4M3] = SMALL_FLOAT_ROW(f8e4m3), [CHIPD_F8E5M2] = SMALL_FLOAT_ROW(f8e5m2),
        [CHIPD_F32] = {.from_f64 = NAMED(f64_to_f32)},
        [CHIPD_F64] = {.from_f32 = NAMED(f32_to_f64)},
        [CHIPD_C64] = {.from_f32 = NAMED(f32_to_c64)},
        [CHIPD_C128] = {.from_f64 = NAMED(f64_to_c128)},
    },
    .f64_to_odd = NAMED(f64_to_odd), .i64_to_odd = NAMED(i64_to_odd), .u64_to_odd = NAMED(u64_to_odd),
};
// clang-format on

#undef NAMED
#undef TARGET
