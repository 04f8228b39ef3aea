#include "tests/support/values.h"

#include "tests/support/check.h"

void random_types(chipd_dtype *to, chipd_dtype *from) {
    *from = (chipd_dtype)(1 + random_below(CHIPD_F8E5M2));
    *to = random_below(3) ? (chipd_dtype)(1 + random_below(CHIPD_F8E5M2)) : *from;
    if (is_complex(*from) && !is_complex(*to))
        *to = CHIPD_C64;
}

uint64_t awkward_bits(chipd_dtype dtype) {
    uint64_t bits = random_next() << random_below(64);
    bits = (bits >> (dtype > CHIPD_U64 ? 0 : random_below(64))) + random_below(3) - 1;
    if (dtype == CHIPD_F64 && random_below(4))
        return (bits & (UINT64_C(1) << 63)) | (860 + random_below(300)) << 52 |
               (((random_next() << (36 + random_below(16))) + random_below(3) - 1) &
                (UINT64_MAX >> 12));
    if (dtype == CHIPD_F32)
        return (random_next() << random_below(24)) + random_below(3) - 1;
    return random_below(4) ? bits : -bits;
}
