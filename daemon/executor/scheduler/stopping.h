/* Deadlines and cancellations. The executor can end an op that waits, and can keep a composite from
 * queueing more tasks. Only the supervisor can stop a kernel or an orchestration's own code, by
 * killing the process. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/op.h"

/* op_watch_for_stop() sets the deadline of an op that has just been decoded, and looks whether it
 * is stopped already. `since` is when the client began to count its timeout, or 0. */
void op_watch_for_stop(struct op *op, uint64_t since);
/* scheduler_look_for_stops() sets `stop` of the ops that are cancelled or past their deadlines, and
 * ends those of them that wait. It also sets the next alarm. */
void scheduler_look_for_stops(struct scheduler *scheduler);
/* session_drop_waiting_ops() ends the session's ops that wait, as cancelled. */
void session_drop_waiting_ops(struct session *session);
/* scheduler_abandon() answers the stopped run of this number though the device still has it. It
 * does not if the client could then see the run write its memory. */
void scheduler_abandon(struct scheduler *scheduler, uint64_t number);
