/* An active queue is a queue of the device that ops have, with what the scheduler knows about it.
 *
 * The scheduler learns that an op has run from a fence behind it. A fence is costly, so runs that
 * are alike share one. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/op.h"

struct active_queue {
    struct queue *queue;
    struct list link; /* among the scheduler's busy or spare queues, or in neither */
    struct list ops;  /* those that are submitted, the oldest first */
    size_t unfenced;  /* how many at the end of that list have no fence behind them yet */
    bool must_flush;
    uint64_t moved_at;   /* the latest op's number when the oldest op last changed */
    uint64_t pending_at; /* when the queue was last seen to be at work */
    struct admission_queue admission;
    /* These are the session and the key of the op that took the queue. The key becomes NULL once an
     * op with another one joins. */
    const struct session *session;
    const void *similarity_key;
};

/* active_queue_take() takes a queue from the device's pool for the op, which will be its first. */
chipd_status active_queue_take(const struct op *op, struct active_queue **out);
/* active_queue_join() lets a further op have a busy queue. */
void active_queue_join(struct active_queue *active, const struct op *op);
/* active_queue_append() puts an op that has just been submitted at the end of its queue. */
void active_queue_append(struct op *op);
/* active_queue_leave() is for a completing op that has a queue. The queue goes back to the device's
 * pool with its last op. */
void active_queue_leave(struct op *op);
/* active_queue_next_fenced() returns the oldest op that has a fence, or NULL. */
struct op *active_queue_next_fenced(struct active_queue *active);

/* op_consider_sharing_fence() lets a kernel's run do without a fence, if the same run is next. */
void op_consider_sharing_fence(struct op *op);
/* scheduler_flush() starts all that has been submitted, with a fence behind it. */
void scheduler_flush(struct scheduler *scheduler);
