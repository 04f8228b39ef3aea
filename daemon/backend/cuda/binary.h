/* What a user's PTX, cubin or fatbin says of itself, without a driver. PTX must have a zero byte
 * after it. This module is pure. */
#pragma once

#include "core/base/arena.h"
#include "core/callable/kernel_traits.h"

#include <chipd/chipd.h>

/* cuda_binary_check() refuses a binary of an unknown format, or one whose headers reach past
 * `size`. The driver takes no size, so it would read on. */
chipd_status cuda_binary_check(const void *bytes, size_t size);
/* cuda_binary_traits() reads what the binary shows of a kernel's code, and assumes the worst of the
 * rest. */
struct kernel_traits cuda_binary_traits(const void *bytes, size_t size, const char *symbol);
/* cuda_binary_signature() makes a kernel's signature in the arena. `sizes` has the bytes of each
 * parameter, as the driver gives them. A declared signature is held against those. Without one, the
 * signature is what the binary shows. */
chipd_status cuda_binary_signature(const chipd_callable_info *callable, const char *symbol,
                                   const size_t *sizes, size_t count, struct arena *arena,
                                   const chipd_signature **out);
