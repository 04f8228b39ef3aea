/* Element types, and the sizes of tensors. A plain type is any but a record. Pure. */
#pragma once

#include "core/base/text.h"

#include <chipd/chipd.h>

enum dtype_kind {
    DTYPE_BOOL = 1,
    DTYPE_SIGNED,
    DTYPE_UNSIGNED,
    DTYPE_FLOAT,
    DTYPE_COMPLEX,
};

/* This is a row of the table of plain types. */
struct dtype {
    const char *name;
    uint8_t size; /* in bytes */
    enum dtype_kind kind;
    uint8_t exponent_bits, fraction_bits; /* of a float */
    chipd_dtype part;                     /* of a complex type: the type of its two parts; else 0 */
    chipd_dtype carrier; /* what a kernel calls it, where its language has no such type */
};

/* This is an element's whole type. It has a record, which it borrows, if and only if `dtype` is
 * CHIPD_RECORD. */
struct type {
    chipd_dtype dtype;
    const chipd_record *record;
};

/* dtype_of() returns the type's row, or NULL for what is not a plain type. */
const struct dtype *dtype_of(chipd_dtype dtype);
/* dtype_label() returns the type's name for a message, or "any" for what is not a plain type. */
const char *dtype_label(chipd_dtype dtype);

/* dtype_passes_for() says whether elements of `given` may go to a kernel whose type has `lanes` of
 * `wanted`. Kernel languages lack some types, and take them as bare bits or as pairs. */
bool dtype_passes_for(chipd_dtype given, chipd_dtype wanted, uint32_t lanes);
/* dtype_with_other_sign() turns i8 into u8, u8 into i8, and so on. It leaves other types alone. */
chipd_dtype dtype_with_other_sign(chipd_dtype dtype);

#define MAX_LANES 16
/* lanes_room() returns the elements that a vector has room for, which is four if it has three
 * lanes. */
static inline uint32_t lanes_room(uint32_t lanes) {
    return lanes == 3 ? 4 : lanes;
}

/* type_check() refuses a type that is neither plain nor CHIPD_RECORD with its record. */
chipd_status type_check(struct type type);
/* type_size() returns the bytes of one element, or 0 for what is not a type. */
size_t type_size(struct type type);
/* type_label() returns a plain type's name or a record's text, for a message. It never returns
 * NULL. */
const char *type_label(struct type type);
/* type_equal() says whether the same bytes mean the same in both types. */
bool type_equal(struct type a, struct type b);
/* type_tensor_bytes() checks the type, the rank and every size, and gives the bytes of a dense
 * tensor. It is safe on untrusted numbers. */
chipd_status type_tensor_bytes(struct type type, size_t rank, const int64_t *shape,
                               uint64_t *bytes);
/* text_add_tensor() appends a type and a shape, as in "f32[2,3]". */
void text_add_tensor(struct text *text, struct type type, uint32_t rank, const int64_t *shape);
