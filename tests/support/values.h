/* Random types, and values that are hard to cast. */
#pragma once

#include <chipd/chipd.h>

static inline bool is_complex(chipd_dtype dtype) {
    return dtype == CHIPD_C64 || dtype == CHIPD_C128;
}

/* random_types() chooses a pair that the cast rule covers. It is often the same type twice. */
void random_types(chipd_dtype *to, chipd_dtype *from);
/* awkward_bits() returns a value with few bits set, so that many are ties, or a hair off one, in
 * some narrower type. */
uint64_t awkward_bits(chipd_dtype dtype);
