/* Reading a kernel's parameters and needs from a SPIR-V module, since drivers do not tell them.
 * Pure. */
#pragma once

#include "core/callable/signature.h"

struct spirv_kernel {
    const char *entry;
    const chipd_signature *signature; /* a parameter without a name is arg0, arg1 and so on */
    uint32_t version;                 /* 0x010200 for 1.2 */
    bool prints, needs_f16, needs_f64, needs_atomics_of_64_bits;
};

/* spirv_recognize() says whether the bytes start with SPIR-V's magic number. */
bool spirv_recognize(const void *bytes, size_t size);
/* spirv_read() describes the kernel that `entry` names, or the only one if `entry` is "". The
 * description lives in the arena. It refuses a module that is cut short. */
chipd_status spirv_read(const void *bytes, size_t size, const char *entry, struct arena *arena,
                        struct spirv_kernel *out);
