/* Which runs go to the device now. What is on a device's queue cannot be taken back, so a queue
 * gets only a few milliseconds of them. The others are held here, where they can still be stopped,
 * and go by priority and then by connections' turns. Dispatch loop only. */
#pragma once

#include "daemon/executor/device/queue.h"

struct op;
struct session;

struct gate {
    struct list held;        /* in the order in which they are to go */
    bool has_moved;          /* one of them may be able to */
    uint64_t round;          /* of the latest that went */
    size_t runs, composites; /* that are through */
    /* A suspect has the device to itself, so that a crash can only be its own. Lest it hold up the
     * tenant, others wait for it, and it for them, only until this time. */
    struct op *trial;
    uint64_t trial_until;
};

/* A run's part in this. */
struct pass {
    struct list held;
    uint64_t round;
    const struct queue *waits_for; /* room on that one, if not NULL */
    const struct op *successor;    /* while it is released: the one that is tried next */
    bool wants_any_queue;
    bool is_through;
    uint64_t through_at;
};

/* Before a request is counted as the session's. */
void gate_note_arrival(struct session *session);
/* Whether the run may go on the queue, which is NULL for one of its own. If not, it is held, and
 * op_try_turn() is called for it later. `is_chosen_freely` says that another queue would do. */
bool gate_admits(struct op *op, struct queue *queue, bool is_chosen_freely);
/* Once it has its queue. */
void gate_enter(struct op *op, bool queue_is_fresh);
/* For any op, as it ends. */
void gate_leave(struct op *op);
/* Says whether it has looked at any. */
bool gate_release(struct executor *executor);
