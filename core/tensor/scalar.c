/* A value is converted by decoding it to a long double, and encoding that in the other type. */
#include "core/tensor/scalar.h"

#include "core/base/error.h"
#include "core/tensor/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow value is a word's first bytes");
/* A long double then holds every value of every real type exactly, so each conversion rounds once.
 */
_Static_assert(__LDBL_MANT_DIG__ >= 64, "a long double must hold any 64-bit integer");

static uint64_t low_bits(unsigned count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static int64_t sign_extend(uint64_t bits, unsigned width) {
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (int64_t)(((bits & low_bits(width)) ^ sign) - sign);
}

static int bias_of(const struct dtype *type) {
    return (1 << (type->exponent_bits - 1)) - 1;
}

/* has_infinity() is false for f8e4m3, which gives up its infinities and all NaNs but one for a
 * wider range. */
static bool has_infinity(const struct dtype *type) {
    return type != dtype_of(CHIPD_F8E4M3);
}

/* first_special() returns the lowest bit pattern, sign aside, that is not a finite number. */
static uint64_t first_special(const struct dtype *type) {
    uint64_t top = low_bits(type->exponent_bits) << type->fraction_bits;
    return has_infinity(type) ? top : top | low_bits(type->fraction_bits);
}

static long double decode_float(const struct dtype *type, uint64_t bits) {
    unsigned width = type->exponent_bits + type->fraction_bits;
    uint64_t magnitude = bits & low_bits(width);
    int exponent = (int)(magnitude >> type->fraction_bits);
    uint64_t significand = magnitude & low_bits(type->fraction_bits);
    long double value;
    if (magnitude >= first_special(type))
        value = significand ? NAN : INFINITY;
    else if (exponent)
        value = ldexpl((long double)(significand | UINT64_C(1) << type->fraction_bits),
                       exponent - bias_of(type) - type->fraction_bits);
    else
        value = ldexpl((long double)significand, 1 - bias_of(type) - type->fraction_bits);
    return bits >> width & 1 ? -value : value;
}

/* encode_float() rounds to nearest even. It returns false if the type cannot hold the result. */
static bool encode_float(const struct dtype *type, long double value, uint64_t *bits) {
    uint64_t magnitude = 0;
    if (isnan(value)) {
        magnitude = first_special(type) | UINT64_C(1) << (type->fraction_bits - 1);
    } else if (isinf(value)) {
        magnitude = first_special(type);
        if (!has_infinity(type))
            return false;
    } else if (value != 0) {
        int lowest = 1 - bias_of(type);
        int exponent = ilogbl(value) < lowest ? lowest : ilogbl(value);
        if (exponent > bias_of(type) + 1)
            return false;
        long double scaled = ldexpl(fabsl(value), type->fraction_bits - exponent);
        uint64_t significand = (uint64_t)scaled;
        long double rest = scaled - (long double)significand;
        if (rest > 0.5L || (rest == 0.5L && significand % 2))
            significand++;
        /* The leading one, and any carry from rounding, lands in the exponent field. */
        magnitude = ((uint64_t)(exponent - lowest) << type->fraction_bits) + significand;
        if (magnitude >= first_special(type))
            return false;
    }
    uint64_t sign = UINT64_C(1) << (type->exponent_bits + type->fraction_bits);
    *bits = signbit(value) ? magnitude | sign : magnitude;
    return true;
}

static long double decode(const struct dtype *type, const uint8_t *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, type->size);
    switch (type->kind) {
    case DTYPE_BOOL:
        return bits != 0;
    case DTYPE_SIGNED:
        return (long double)sign_extend(bits, 8U * type->size);
    case DTYPE_UNSIGNED:
        return (long double)bits;
    default:
        return decode_float(type, bits);
    }
}

/* encode() stores a value in a real type. It returns false if the value does not fit, as a fraction
 * does not in an integer. */
static bool encode(const struct dtype *type, long double value, uint8_t *bytes) {
    uint64_t bits;
    if (type->kind == DTYPE_FLOAT) {
        if (!encode_float(type, value, &bits))
            return false;
    } else {
        bool is_signed = type->kind == DTYPE_SIGNED;
        unsigned width = type->kind == DTYPE_BOOL ? 1 : 8U * type->size;
        long double highest = (long double)low_bits(is_signed ? width - 1 : width);
        if (!(value <= highest && value >= (is_signed ? -highest - 1 : 0)))
            return false;
        bits = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
        if ((is_signed ? (long double)(int64_t)bits : (long double)bits) != value)
            return false;
    }
    memcpy(bytes, &bits, type->size);
    return true;
}

/* convert_word() takes a raw word's low bits. The others must be zeros, or a signed integer's
 * sign. */
static chipd_status convert_word(struct scalar *to, const struct dtype *type, uint64_t word) {
    unsigned width = type->kind == DTYPE_BOOL ? 1 : 8U * type->size;
    if (width > 64)
        return FAIL(CHIPD_ERR_ARGUMENT, "a 64-bit word cannot fill a %s", type->name);
    to->word = word & low_bits(width);
    if (to->word == word ||
        (type->kind == DTYPE_SIGNED && (uint64_t)sign_extend(word, width) == word))
        return CHIPD_OK;
    return FAIL(CHIPD_ERR_ARGUMENT, "the word 0x%" PRIx64 " is wider than %s", word, type->name);
}

static chipd_status convert_value(struct scalar *to, const struct dtype *type,
                                  const struct scalar *from) {
    const struct dtype *from_type = dtype_of(from->dtype);
    const struct dtype *from_part = from_type->part ? dtype_of(from_type->part) : from_type;
    const struct dtype *to_part = type->part ? dtype_of(type->part) : type;
    if (from_type->part && !type->part)
        return FAIL(CHIPD_ERR_ARGUMENT, "got a %s, wanted the real type %s", from_type->name,
                    type->name);
    for (size_t part = 0; part < (from_type->part ? 2U : 1U); part++) {
        long double value = decode(from_part, from->bytes + part * from_part->size);
        if (!encode(to_part, value, to->bytes + part * to_part->size))
            return FAIL(CHIPD_ERR_ARGUMENT, "%.*Lg does not fit in %s",
                        from_part->kind == DTYPE_FLOAT ? 15 : 20, value, type->name);
        /* A float is an approximation, and may be rounded. An integer is meant exactly. */
        if (from_part->kind != DTYPE_FLOAT && decode(to_part, to->bytes) != value)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "%.20Lg does not fit in %s exactly; give a float to have it rounded", value,
                        type->name);
    }
    return CHIPD_OK;
}

chipd_status scalar_convert(struct scalar *to, chipd_dtype dtype, const struct scalar *from) {
    const struct dtype *type = dtype_of(dtype);
    if (type && from->dtype == CHIPD_RECORD)
        return FAIL(CHIPD_ERR_ARGUMENT, "got a record, wanted %s", type->name);
    if (!type || (from->dtype && !dtype_of(from->dtype)))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not an element type",
                    (int)(type ? from->dtype : dtype));
    struct scalar result = {.dtype = dtype, .bytes = {0}};
    if (from->dtype == dtype)
        result = *from;
    else if (from->dtype)
        TRY(convert_value(&result, type, from));
    else
        TRY(convert_word(&result, type, from->word));
    *to = result;
    return CHIPD_OK;
}

chipd_status chipd_scalar_convert(chipd_dtype to_type, void *to, chipd_dtype from_type,
                                  const void *from) {
    if (!to || !from || !dtype_of(from_type))
        return FAIL(CHIPD_ERR_ARGUMENT, "a conversion needs two elements and their types");
    struct scalar value = {.dtype = from_type, .bytes = {0}};
    memcpy(value.bytes, from, chipd_dtype_size(from_type));
    TRY(scalar_convert(&value, to_type, &value));
    memcpy(to, value.bytes, chipd_dtype_size(to_type));
    return CHIPD_OK;
}
