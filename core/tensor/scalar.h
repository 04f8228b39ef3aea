/* Single values, and the rule by which one fills a parameter: by value, or not at all. */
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

static inline const void *scalar_bytes(const struct scalar *scalar) {
    return scalar->dtype == CHIPD_RECORD ? scalar->borrowed.start : scalar->bytes;
}

static inline size_t scalar_size(const struct scalar *scalar) {
    return scalar->dtype == CHIPD_RECORD ? scalar->borrowed.size
           : scalar->dtype               ? chipd_dtype_size(scalar->dtype)
                                         : sizeof scalar->word;
}

/* Gives `from` the type `dtype`, or fails and names the value. `to` may be `from`. */
chipd_status scalar_convert(struct scalar *to, chipd_dtype dtype, const struct scalar *from);
