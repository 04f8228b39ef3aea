/* Single values, and their conversion to a parameter's type. A value either fits or is refused,
 * unlike in the cast rule of cast.h. Pure. */
#pragma once

#include <chipd/chipd.h>

struct scalar {
    chipd_dtype dtype; /* CHIPD_NO_DTYPE: a raw word */
    union {
        uint64_t word;
        uint8_t bytes[16]; /* zeros past the type's size */
        struct {
            const void *start;
            size_t size;
        } borrowed; /* of a CHIPD_RECORD */
    };
};

/* scalar_bytes() returns the bytes that a kernel gets for the scalar. */
static inline const void *scalar_bytes(const struct scalar *scalar) {
    return scalar->dtype == CHIPD_RECORD ? scalar->borrowed.start : scalar->bytes;
}

/* scalar_size() returns the number of those bytes. */
static inline size_t scalar_size(const struct scalar *scalar) {
    if (scalar->dtype == CHIPD_RECORD)
        return scalar->borrowed.size;
    return scalar->dtype ? chipd_dtype_size(scalar->dtype) : sizeof scalar->word;
}

/* scalar_convert() converts `from` to the type `dtype`. A float may be rounded, and an integer must
 * stay exact. On failure the message names the value, and `to` is unchanged. `to` may be `from`. */
chipd_status scalar_convert(struct scalar *to, chipd_dtype dtype, const struct scalar *from);
