/* One number, as it is typed on a command line. An integer keeps its value exactly or is refused.
 * A number with a point or an exponent becomes the nearest value of a float type, in one rounding.
 */
#pragma once

#include <chipd/chipd.h>

struct number {
    chipd_dtype dtype;
    _Alignas(8) uint8_t bytes[16]; /* One element of that type. */
};

/* number_recognize() says whether the text is a number, such as -1, 0.5f, true, nan or 1-2j. */
bool number_recognize(const char *text);
/* number_parse() reads a number as this type, or fails. With CHIPD_NO_DTYPE the spelling chooses
 * the type: an integer is an i64, and a number with a point is an f64. */
struct number number_parse(const char *text, chipd_dtype dtype, const char *what);
/* number_complex_as_list() rewrites a complex number such as 1-2j as the list "[1,-2]", or fails.
 */
const char *number_complex_as_list(const char *text, const char *what);
