/* What an op writes in place. It is journalled before it begins, marked if the op fails, and passed
 * on to the backing of a durable tensor if it succeeds. For the thread that has the op. */
#pragma once

#include "daemon/executor/memory/buffer.h"

struct write {
    struct buffer *buffer;
    uint64_t start, end;
    bool is_whole; /* every byte between them */
    struct write *earlier;
};

/* Harmless for a temporary buffer. */
chipd_status op_begin_writing(struct op *op, struct write write);
/* Takes back those after `last`, whose command the driver has refused. */
void op_forget_writes(struct op *op, struct write *last);
/* Dispatch loop, once the op has queued its commands. Returns its outcome. */
chipd_status op_conclude_writes(struct op *op, chipd_status status);

/* Dispatch loop. Refuses bytes that are marked. */
chipd_status buffer_check_readable(const struct buffer *buffer, uint64_t start, uint64_t end);
void buffer_clear_marks(struct buffer *buffer, uint64_t start, uint64_t end);
