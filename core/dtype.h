/* The table of element types, and the sizes of tensors. */
#pragma once

#include <chipd/chipd.h>

enum dtype_kind {
    DTYPE_BOOL = 1,
    DTYPE_SIGNED,
    DTYPE_UNSIGNED,
    DTYPE_FLOAT,
    DTYPE_COMPLEX,
};

struct dtype {
    const char *name;
    uint8_t size;
    enum dtype_kind kind;
    uint8_t exponent_bits, fraction_bits; /* of a float */
    chipd_dtype part;                     /* of a complex */
    chipd_dtype carrier; /* what a kernel calls it, where its language has no such type */
};

/* NULL for what is not an element type. */
const struct dtype *dtype_of(chipd_dtype dtype);
/* The name for a message; never NULL. */
const char *dtype_label(chipd_dtype dtype);

/* Checks the type, the rank and every size, and gives the bytes of a dense tensor. */
chipd_status dtype_tensor_bytes(chipd_dtype dtype, size_t rank, const int64_t *shape,
                                uint64_t *bytes);
