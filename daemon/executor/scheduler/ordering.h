/* Finding a queue for each op, so that ops which touch the same memory take effect in order.
 *
 * If the earlier ops that it conflicts with are all on one queue, an op joins that queue. If they
 * are elsewhere, it waits for them. If there are none, it goes where it is least likely to be held
 * up. A run must then also pass admission. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/op.h"

/* op_schedule() takes over an op that has declared its accesses. Now or later, it either calls the
 * placement's `enqueue` or fails the op. So the op may be gone when this returns. */
void op_schedule(struct op *op, const struct placement *placement);
/* scheduler_release_held() tries the runs that admission holds again, if that may help. It says
 * whether it has tried any. */
bool scheduler_release_held(struct scheduler *scheduler);
/* scheduler_resume_woken() tries the ops that have been woken again, and says whether there were
 * any. */
bool scheduler_resume_woken(struct scheduler *scheduler);
