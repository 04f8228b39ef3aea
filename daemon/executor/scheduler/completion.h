/* The end of an op. Every op ends exactly once, through op_complete() or op_submit(). Only the
 * event loop calls these functions. A status other than CHIPD_OK comes with the thread's error. */
#pragma once

#include "daemon/executor/scheduler/op.h"

/* op_complete() answers an op that has no queue, and frees it. */
void op_complete(struct op *op, chipd_status status);
/* op_submit() is for an op that has given its queue all the commands that it will. The op is
 * answered and freed once they have run, or at once if there are none. */
void op_submit(struct op *op, chipd_status status);
/* scheduler_poll() completes the ops whose commands have run, and says whether there were any. It
 * does not block. */
bool scheduler_poll(struct scheduler *scheduler);
