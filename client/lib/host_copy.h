/* Copy-and-cast in the caller's memory, on several threads if it is large. Any thread. */
#pragma once

#include "core/view.h"

#include <chipd/chipd.h>

/* Checks a caller's tensor, for writing too if `written`. The view borrows its arrays. */
chipd_status tensor_read(const chipd_tensor *given, bool written, chipd_tensor *tensor,
                         struct view *view, struct extent *extent);

/* Between a view and the bytes from `offset` on of its dense, C-ordered form in `dtype`. Both are
 * whole elements, and the cast is known to be allowed. */
void host_pack(void *dense, chipd_dtype dtype, const struct view *from, uint64_t offset,
               uint64_t size);
void host_unpack(const struct view *to, const void *dense, chipd_dtype dtype, uint64_t offset,
                 uint64_t size);
