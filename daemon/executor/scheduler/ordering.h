/* The order between ops. Each claims the bytes that it will read and write. It goes on the queue of
 * the earlier ops that it conflicts with, or else waits for them; with none, it goes where it is
 * least likely to be held up. Dispatch loop only. */
#pragma once

#include "daemon/executor/device/queue.h"

struct buffer;
struct op;

/* On one buffer, each list the oldest first. */
struct claims {
    struct list readers, writers;
};

/* What an op needs of its queue. */
struct placement {
    enum queue_kind kind;
    bool alone; /* as is any that is not plain */
    /* Ops of one session that have this in common take about as long, so they may share one. */
    const void *likeness;
    uint64_t staged_bytes; /* of the device's memory, that it takes until it ends */
    /* Called once: with the op's queue, or with the reason why it gets none. It ends the op. */
    void (*proceed)(struct op *, chipd_status);
    void *plan;
};

/* An op's part in this. */
struct turn {
    struct placement placement;
    struct claim *claims;
    uint64_t number;
    struct list waiters; /* the ops that wait for this one to be queued or to end */
};

void claims_init(struct claims *claims);
/* Holds the buffer until the op ends. The range may be empty. */
chipd_status op_claim(struct op *op, struct buffer *buffer, uint64_t offset, uint64_t size,
                      bool writes);
/* Of something that stands for no memory, only to be ordered by it. */
chipd_status op_claim_token(struct op *op, struct claims *token, bool writes);
/* After its last claim. */
void op_take_turn(struct op *op, const struct placement *placement);
/* The same again, for one that has had to wait. */
void op_try_turn(struct op *op);
/* op_claims_to_write_shared() says whether the op has claimed to write a shared buffer. With
 * `only_in_place`, it counts only one that kernels can work on where it lies. */
bool op_claims_to_write_shared(const struct op *op, bool only_in_place);
/* Has the ops that wait for this one look again. */
void op_wake_waiters(struct op *op);
void op_drop_claims(struct op *op);
/* Lets those that were woken proceed if they can, and says whether there were any. */
bool ops_resume(struct executor *executor);
