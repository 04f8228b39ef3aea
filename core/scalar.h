/* Single values, and the rule by which one fills a parameter: by value, or not at all. */
#pragma once

#include <chipd/chipd.h>

struct scalar {
    chipd_dtype dtype; /* CHIPD_NO_DTYPE: a raw word */
    union {
        uint64_t word;
        uint8_t bytes[16]; /* zeros past the type's size */
    };
};

/* Gives `from` the type `dtype`, or fails and names the value. `to` may be `from`. */
chipd_status scalar_convert(struct scalar *to, chipd_dtype dtype, const struct scalar *from);
