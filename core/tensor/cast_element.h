/* Casts of one element, written without branches so that loops of them vectorize. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ELEMENT_CAST static inline __attribute__((always_inline))

#define F32_MAGNITUDE 0x7fffffffU
#define F32_INFINITY 0x7f800000U

ELEMENT_CAST uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ELEMENT_CAST float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* first_special() returns the lowest magnitude of a small float that is not finite. In f8e4m3,
 * which has four bits of exponent, only the highest magnitude is not finite. */
ELEMENT_CAST uint32_t first_special(uint32_t exponent_bits, uint32_t fraction_bits) {
    return exponent_bits == 4 ? 0x7f : ((1U << exponent_bits) - 1) << fraction_bits;
}

/* widen_small() converts the bits of a float that is smaller than f32 to an f32, exactly. */
ELEMENT_CAST float widen_small(uint32_t bits, uint32_t exponent_bits, uint32_t fraction_bits) {
    uint32_t width = exponent_bits + fraction_bits, bias = (1U << (exponent_bits - 1)) - 1;
    uint32_t magnitude = bits & ((1U << width) - 1), aligned = magnitude << (23 - fraction_bits);
    uint32_t normal = aligned + ((127 - bias) << 23);
    uint32_t subnormal =
        bits_of((float)(int32_t)magnitude * float_of((128 - bias - fraction_bits) << 23));
    uint32_t finite = magnitude >> fraction_bits ? normal : subnormal;
    uint32_t wide =
        magnitude >= first_special(exponent_bits, fraction_bits) ? aligned | F32_INFINITY : finite;
    return float_of(wide | bits >> width << 31);
}

/* narrow_to_small() rounds an f32 to nearest even, and returns the bits of the smaller float. */
ELEMENT_CAST uint32_t narrow_to_small(float value, uint32_t exponent_bits, uint32_t fraction_bits) {
    uint32_t bias = (1U << (exponent_bits - 1)) - 1, dropped = 23 - fraction_bits;
    uint32_t magnitude = bits_of(value) & F32_MAGNITUDE;
    uint32_t special = first_special(exponent_bits, fraction_bits);
    /* Just under a half, and the last kept bit to break a tie. A carry moves into the exponent. */
    uint32_t normal = (magnitude - ((127 - bias) << 23) + (1U << (dropped - 1)) - 1 +
                       (magnitude >> dropped & 1)) >>
                      dropped;
    /* Added to a float whose last place is the smallest subnormal, the adder does the rounding. */
    uint32_t anchor = (128 - bias + dropped) << 23;
    uint32_t subnormal = bits_of(float_of(magnitude) + float_of(anchor)) - anchor;
    uint32_t finite = magnitude < (128 - bias) << 23 ? subnormal : normal;
    uint32_t nan = special | 1U << (fraction_bits - 1);
    uint32_t clamped = finite < special ? finite : special;
    uint32_t narrow = magnitude > F32_INFINITY ? nan : clamped;
    return narrow | bits_of(value) >> 31 << (exponent_bits + fraction_bits);
}

/* narrow_to_odd() rounds towards zero, and sets the last bit if anything was lost. Rounding that
 * result again gives what a single rounding would. */
ELEMENT_CAST float narrow_to_odd(double value) {
    float nearest = (float)value;
    uint32_t went_outwards = __builtin_fabs((double)nearest) > __builtin_fabs(value);
    return float_of((bits_of(nearest) - went_outwards) | ((double)nearest != value));
}

/* integer_to_odd() does as narrow_to_odd() does, from a 64-bit integer to an f64. */
ELEMENT_CAST double integer_to_odd(uint64_t magnitude) {
    uint64_t sticky = (magnitude | ((magnitude & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff);
    return (double)(magnitude >> 53 ? sticky : magnitude);
}

/* SATURATE() truncates a float of the type `real` to the integer `type`, clamping it to [lowest,
 * highest]. NaN fails every comparison, and gives 0. `lowest` and `highest + 1` are powers of two
 * or 0, and so are exact as floats. */
#define SATURATE(value, real, type, lowest, highest)           \
    ((value) >= (real)((highest) / 2 + 1) * 2                  \
         ? (type)(highest)                                     \
         : (type)((value) > (real)(lowest)    ? (value)        \
                  : (value) <= (real)(lowest) ? (real)(lowest) \
                                              : 0))
