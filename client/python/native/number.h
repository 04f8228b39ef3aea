/* Python's numbers, converted by value as the library converts a scalar argument. */
#pragma once

#include "client/python/native/base.h"

struct number {
    chipd_dtype dtype; /* says which member of the union holds the value */
    bool is_integer;   /* also if it is so large that `dtype` is CHIPD_F64 */
    union {
        double parts[2]; /* a float, or the two parts of a complex number */
        int64_t as_signed;
        uint64_t as_unsigned;
        bool as_bool;
    };
};

/* is_floating() says whether the type is a float or a complex number. */
static inline bool is_floating(chipd_dtype dtype) {
    return dtype >= CHIPD_F16 && dtype <= CHIPD_F8E5M2;
}
/* number_read() reads a Python number. It returns false, with no exception, for any other object
 * and for an integer that no type holds exactly. */
bool number_read(PyObject *object, struct number *out);
/* number_fits() says whether the type holds the number. A float may be rounded, and an integer may
 * not. It sets no exception. */
bool number_fits(const struct number *number, chipd_dtype dtype);

extern PyMethodDef number_methods[];
