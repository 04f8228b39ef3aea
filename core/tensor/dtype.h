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

/* An element's whole type. It borrows its record, which it has if and only if it is CHIPD_RECORD.
 */
struct type {
    chipd_dtype dtype;
    const chipd_record *record;
};

/* NULL for what is not a plain element type. */
const struct dtype *dtype_of(chipd_dtype dtype);
/* The name for a message; never NULL. */
const char *dtype_label(chipd_dtype dtype);

/* Whether elements of `given` can pass for a kernel's, which has `lanes` of `wanted`. Kernel
 * languages lack some types, and take them as bare bits or as pairs. */
bool dtype_passes_for(chipd_dtype given, chipd_dtype wanted, uint32_t lanes);
#define MAX_LANES 16
/* The elements that a vector has room for: four if it has three. */
static inline uint32_t lanes_room(uint32_t lanes) {
    return lanes == 3 ? 4 : lanes;
}

chipd_status type_check(struct type type);
size_t type_size(struct type type);
/* The name or the text for a message; never NULL. */
const char *type_label(struct type type);
/* Whether the same bytes mean the same in both. */
bool type_equal(struct type a, struct type b);
/* Checks the type, the rank and every size, and gives the bytes of a dense tensor. */
chipd_status type_tensor_bytes(struct type type, size_t rank, const int64_t *shape,
                               uint64_t *bytes);
