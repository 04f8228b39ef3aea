/* Parsing a number, and fitting it into a type without a silent change. */
#include "client/taskctl/values/number.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/type.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* A real number, or one part of a complex one. */
struct real {
    const char *text;
    bool is_integer; /* It is written with no point and no exponent. */
    bool is_exact;   /* `value` is the very number. A long double holds any integer of 64 bits. */
    long double value;
    double nearest;
    /* Of the two doubles around the number, this one has an odd last bit. Rounding it to a narrower
     * float gives the same as rounding the number itself, which `nearest` may not. */
    double odd;
};

/* read_real() reads the number at `*at` and moves past it. It returns false if there is none. */
static bool read_real(const char **at, struct real *real) {
    char *end;
    *real = (struct real){.nearest = strtod(*at, &end)};
    const char *text = format("%.*s", (int)(end - *at), *at);
    real->text = text;
    *at = end;

    /* Reading it rounded down and rounded up gives its neighbours, and shows if it is exact. */
    fesetround(FE_DOWNWARD);
    real->value = strtold(text, NULL);
    double below = strtod(text, NULL);
    fesetround(FE_UPWARD);
    real->is_exact = strtold(text, NULL) == real->value;
    double above = strtod(text, NULL);
    fesetround(FE_TONEAREST);

    uint64_t bits;
    memcpy(&bits, &below, sizeof bits);
    real->odd = bits % 2 ? below : above;
    const char *digits = text + strspn(text, "+- ");
    bool is_hex = strncasecmp(digits, "0x", 2) == 0;
    real->is_integer = is_hex ? !strpbrk(digits, ".pP") : !digits[strspn(digits, DIGITS)];
    return *text;
}

/* read_parts() reads a number such as 1.5, nan, 2j or 1-2j. It returns how many parts that has,
 * or 0 if the text is no number. */
static size_t read_parts(const char *text, struct real parts[2]) {
    if (strcasecmp(text, "true") == 0)
        text = "1";
    else if (strcasecmp(text, "false") == 0)
        text = "0";
    if (!read_real(&text, &parts[0]))
        return 0;
    if (!*text)
        return 1;
    if (*text == '+' || *text == '-') {
        read_real(&text, &parts[1]);
    } else {
        parts[1] = parts[0];
        parts[0] = (struct real){.text = "0", .is_integer = true, .is_exact = true};
    }
    return strcmp(text, "j") == 0 ? 2 : 0;
}

/* without_suffix() drops C's suffix, as in 0.5f or 1ul. The f of 0x1f and of inf is no suffix. */
static const char *without_suffix(const char *text) {
    size_t length = strlen(text), end = length;
    bool is_hex = strpbrk(text, "xX") && !strpbrk(text, "pP");
    while (end && length - end < strlen("ull") && strchr("uUlL", text[end - 1]))
        end--;
    if (end && end == length && !is_hex && strchr("fF", text[end - 1]))
        end--;
    if (!end || end == length ||
        !strchr(is_hex ? DIGITS "abcdefABCDEF" : DIGITS ".", text[end - 1]))
        return text;
    return format("%.*s", (int)end, text);
}

bool number_recognize(const char *text) {
    struct real parts[2];
    return read_parts(without_suffix(text), parts);
}

static bool fit_integer(const struct real *real, chipd_dtype dtype, void *to) {
    long double value = real->value;
    if (!real->is_exact || value != truncl(value) || value < INT64_MIN || value > UINT64_MAX)
        return false;
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return !chipd_scalar_convert(dtype, to, value < 0 ? CHIPD_I64 : CHIPD_U64, &bits);
}

static bool fit_float(const struct real *real, chipd_dtype dtype, void *to) {
    bool overflows = isinf(real->nearest) && !isinf(real->odd);
    return !overflows && !chipd_scalar_convert(dtype, to, CHIPD_F64,
                                               dtype == CHIPD_F64 ? &real->nearest : &real->odd);
}

/* fit() writes the number as an element of a real type, or fails. */
static void fit(const struct real *real, chipd_dtype dtype, void *to, const char *what) {
    const char *digits = real->text + strspn(real->text, "+- ");
    if (*digits == '0' && !digits[strspn(digits, "01234567")] && fabsl(real->value) > 7)
        fail_usage("%s: %s is octal in C and decimal elsewhere; leave out the zero in front", what,
                   real->text);
    bool fits = dtype_is_integer(dtype) ? fit_integer(real, dtype, to) : fit_float(real, dtype, to);
    if (!fits)
        fail_usage("%s: %s does not fit in %s", what, real->text, chipd_dtype_name(dtype));
    if (dtype_is_integer(dtype) || !real->is_integer)
        return;
    double stored = 0;
    check(chipd_scalar_convert(CHIPD_F64, &stored, dtype, to));
    if (!real->is_exact || stored != real->value)
        fail_usage("%s: the integer %s does not fit in %s, whose nearest value is %.0f; to round "
                   "it, write %s.0",
                   what, real->text, chipd_dtype_name(dtype), stored, real->text);
}

/* natural_type() chooses the type of a number for a parameter whose own type is not known. */
static chipd_dtype natural_type(const char *text, const struct real parts[2], size_t count) {
    if (count == 2)
        return CHIPD_C128;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return CHIPD_BOOL;
    long double value = parts[0].value;
    bool is_negative_zero = value == 0 && signbit(value);
    if (!parts[0].is_integer || is_negative_zero || value < INT64_MIN || value > UINT64_MAX)
        return CHIPD_F64;
    return value > INT64_MAX ? CHIPD_U64 : CHIPD_I64;
}

struct number number_parse(const char *text, chipd_dtype dtype, const char *what) {
    struct real parts[2];
    size_t count = read_parts(without_suffix(text), parts);
    if (!count)
        fail_usage("%s: '%s' is not a number", what, text);
    struct number number = {.dtype = dtype ? dtype : natural_type(text, parts, count)};
    if (count == 2 && !dtype_is_complex(number.dtype))
        fail_usage("%s: %s does not fit in %s", what, text, chipd_dtype_name(dtype));
    chipd_dtype part = dtype_real_part(number.dtype);
    for (size_t i = 0; i < count; i++)
        fit(&parts[i], part, number.bytes + i * chipd_dtype_size(part), what);
    return number;
}

const char *number_complex_as_list(const char *text, const char *what) {
    struct real parts[2];
    if (read_parts(text, parts) != 2)
        fail_usage("%s: '%s' is not a number", what, text);
    return format("[%s,%s]", parts[0].text, parts[1].text);
}
