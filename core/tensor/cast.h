/* The cast rule, on rows of dense, native-endian elements at any address. Any thread.
 *
 * Floats narrow to nearest even in one rounding, and overflow to infinity, or to NaN in f8e4m3. A
 * float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap. What is
 * not zero is true. Complex to real is refused. */
#pragma once

#include <chipd/types.h>

enum isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512
};

/* The best that this processor has. */
enum isa isa_of_host(void);

typedef void cast_step(void *to, const void *from, size_t count);

/* Each step but one is exact, or keeps what the next needs to round as if from the first. */
struct cast {
    cast_step *steps[4];
    size_t step_count; /* 0 for the same type */
    size_t to_size, from_size;
    size_t parts; /* 2 from complex to complex, whose steps are those of the parts */
};

chipd_status cast_choose(struct cast *cast, chipd_dtype to, chipd_dtype from, enum isa isa);
/* The rows do not overlap. */
void cast_row(const struct cast *cast, void *to, const void *from, size_t count);
