/* What a compiled kernel's code does that decides how the worker may launch it. */
#pragma once

#include "core/base/base.h"

#include <stdbool.h>

/* The alignment of OpenCL's widest type, which is all that a kernel may expect of a buffer. */
#define FULL_ALIGNMENT 128

struct kernel_traits {
    uint32_t alignment; /* in bytes: the most that its accesses need of a tensor's address */
    bool prints;
};

/* These traits are the safe assumption where neither a compiler nor a declaration tells. */
#define UNKNOWN_TRAITS ((struct kernel_traits){FULL_ALIGNMENT, true})

/* is_alignment() says whether `bytes` is a power of two of at most FULL_ALIGNMENT. */
static inline bool is_alignment(uint64_t bytes) {
    return bytes && bytes <= FULL_ALIGNMENT && !(bytes & (bytes - 1));
}
