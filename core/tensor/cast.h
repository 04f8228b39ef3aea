/* The cast rule, on rows of dense, native-endian elements at any address. Any thread.
 *
 * Floats narrow to nearest even in one rounding, and overflow to infinity, or to NaN in f8e4m3. A
 * float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap. What is
 * not zero is true. Complex to real is refused. */
#pragma once

#include <chipd/types.h>

/* The loops are compiled once for each of these instruction sets. */
enum isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512
};

/* isa_of_host() returns the best instruction set that this processor has. */
enum isa isa_of_host(void);

/* A step converts `count` elements from one type to another. */
typedef void cast_step(void *to, const void *from, size_t count);

/* A cast is a chain of steps that together round only once. */
struct cast {
    cast_step *steps[4];
    size_t step_count;         /* 0 for the same type */
    size_t to_size, from_size; /* bytes of one element */
    size_t parts;              /* 2 from complex to complex, whose steps are those of the parts */
};

/* cast_choose() sets up the cast between two plain types, or refuses the pair. */
chipd_status cast_choose(struct cast *cast, chipd_dtype to, chipd_dtype from, enum isa isa);
/* cast_row() converts `count` elements. The two rows must not overlap. */
void cast_row(const struct cast *cast, void *to, const void *from, size_t count);
