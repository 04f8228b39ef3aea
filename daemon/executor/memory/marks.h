/* The marks of a buffer: the bytes that a failed run was writing, which nobody may read. Each
 * change is reported to the supervisor, so marks outlive the executor. Only the event loop calls
 * these. */
#pragma once

#include "daemon/executor/memory/buffer.h"

/* buffer_add_marks() marks the bytes from `start` up to `end`. */
void buffer_add_marks(struct buffer *buffer, uint64_t start, uint64_t end);
/* buffer_clear_marks() lets the bytes be read again. */
void buffer_clear_marks(struct buffer *buffer, uint64_t start, uint64_t end);
/* buffer_check_readable() fails with CHIPD_ERR_DATA_LOST if any of the bytes is marked. */
chipd_status buffer_check_readable(const struct buffer *buffer, uint64_t start, uint64_t end);
