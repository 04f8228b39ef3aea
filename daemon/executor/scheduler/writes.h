/* What an op writes in place. Each write is journalled before it begins. If the op fails, its bytes
 * are marked. If it succeeds, they go on to the backing of a durable tensor. */
#pragma once

#include "daemon/executor/scheduler/op.h"

struct write {
    struct buffer *buffer;
    uint64_t start, end;
    bool is_whole; /* it writes every byte between those */
    struct write *earlier;
};

/* op_begin_writing() journals a write, before its command is queued. It ignores a buffer that only
 * stands in for a client's memory. The thread that has the op calls it. */
chipd_status op_begin_writing(struct op *op, struct write write);
/* op_forget_writes() takes back the writes after `last`, whose command the driver has refused. */
void op_forget_writes(struct op *op, struct write *last);
/* op_conclude_writes() marks the op's writes if `status` is a failure. Otherwise it queues the
 * commands that bring backings up to date, and clears the marks of what was overwritten. It returns
 * the op's outcome. The event loop calls it, once the op has queued its other commands. */
chipd_status op_conclude_writes(struct op *op, chipd_status status);
