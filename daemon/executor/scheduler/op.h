/* An op is one request from a channel, from the time that the executor takes it up until its reply.
 *
 * Only the event loop calls these functions. While an op is OP_ENQUEUING or OP_ON_THREAD, another
 * thread may have its arenas, its queue, its writes, its profile and its printed text to itself. */
#pragma once

#include "daemon/executor/device/profile.h"
#include "daemon/executor/program/program.h"
#include "daemon/executor/scheduler/session.h"

/* docs/internals/executor.md has the diagram. An op's `link` is in the list that its state names.
 */
enum op_state {
    OP_FREE,       /* in the table's list of free ops */
    OP_STARTING,   /* its handler is running */
    OP_BACKLOGGED, /* in its session's backlog: it, or an op before it, cannot start yet */
    OP_DEFERRED,   /* in its session's deferred ops: it waits for all earlier ones to be answered */
    OP_ON_THREAD,  /* a loader thread does its work */
    OP_BLOCKED,    /* among the waiters of an earlier op that it conflicts with */
    OP_WOKEN,      /* among the scheduler's woken ops: that op has moved on */
    OP_HELD,       /* admission holds it */
    OP_ENQUEUING,  /* it has a queue, and gives that its commands */
    OP_SUBMITTED, /* among its queue's ops: all its commands are queued, and it waits for a fence */
    OP_COMPLETING, /* it is being answered */
};

struct op;

/* What an op needs of the queue that it will get. */
struct placement {
    enum queue_kind kind;
    bool needs_own_queue; /* any kind but QUEUE_PLAIN implies this */
    /* Ops of one session that have the same key take about as long, so they may share a queue. */
    const void *similarity_key;
    uint64_t staged_bytes; /* the device memory that it takes until it ends */
    /* This is called once the op has its queue. It must see to it that op_submit() follows. */
    void (*enqueue)(struct op *op, void *plan);
    void *plan; /* the handler's own data, which only `enqueue` reads */
};

/* An op's place among the others. ordering.c keeps it. */
struct op_order {
    struct accessor accessor;
    struct op_access *accesses;
    struct placement placement;
    struct list waiters; /* the ops that are blocked until this one is submitted or has ended */
    struct admission_run admission;
    uint64_t admitted_at;
    /* While admission releases the op: the held op that is tried next, or NULL. */
    const struct op *successor;
};

/* A piece of a reply's payload. */
struct span {
    const uint8_t *bytes;
    size_t size;
};

/* What an op's reply will say. */
struct op_reply {
    struct saved_error error;
    struct span *spans; /* the payload is these bytes, as they are when the op completes */
    size_t span_count;
    Chipd__Residents *listing; /* the body, if there is one */
    /* worker.proto explains the fields that these become. */
    bool must_be_resent, has_marked, knows_addresses;
};

struct op {
    enum op_state state;
    struct list link;
    struct list age; /* in the table's list of the ops that are in use */
    struct scheduler *scheduler;
    struct journal_entry *entry;
    struct arena arena;   /* for what lasts as long as the op */
    struct arena scratch; /* for what lasts as long as one task */

    struct session *session;
    uint64_t id;        /* the client's number for the request */
    uint64_t number;    /* the executor's, which rises from one request to the next */
    struct frame frame; /* the client can still write this, so only the payload is used in place */
    struct decoded *decoded;
    const Chipd__Request *request; /* in `decoded` */
    bool is_retry;                 /* an earlier executor has died with the request */
    _Atomic chipd_status stop;     /* why it is to do no more; any thread may read this */
    bool is_given_up; /* it is a stopped composite, and fails even if all its tasks end well */

    struct op_order order;
    struct active_queue *active; /* from OP_ENQUEUING on */
    struct queue *queue;         /* the device's queue in that */
    bool has_commands;           /* it has given the queue commands that may not have run */
    bool shares_fence;           /* a later op's fence will do for it */
    struct fence *fence;         /* after its last command; op_submit() makes one if need be */

    /* It holds these until it has completed. */
    struct program *program;
    struct block *slab;               /* pinned memory for its payloads */
    struct write *writes;             /* what it writes in place, the latest first */
    struct input_check *input_checks; /* until these have passed, it may yet fail */
    uint64_t zero_copy_key;           /* 0 unless its kernel could work on the slab itself */
    bool is_zero_copy;
    struct profile *profile;
    struct printed_text printed;
    struct op_reply reply;
};

/* op_table_init() makes the scheduler's ops. */
chipd_status op_table_init(struct scheduler *scheduler);

/* op_take_up() journals the request, takes it off its ring, and returns its op in OP_STARTING. The
 * table must have a free op. */
struct op *op_take_up(struct session *session, const struct record *record);
/* op_take_up_retry() does the same for the journal's entry at `index`, which the supervisor has
 * filled in from an earlier executor's. */
struct op *op_take_up_retry(struct session *session, const struct record *record, size_t index);
/* op_free() makes an op that has completed, and holds nothing any more, free for the next request.
 */
void op_free(struct op *op);

/* op_set_state() is the only way to change an op's state. It asserts that the step exists, and
 * takes the op out of the list of its old state. The caller puts it into the list of the new one.
 */
void op_set_state(struct op *op, enum op_state state);
/* op_is_waiting() says whether the op waits in a list, with nothing of it on the device or on a
 * thread. Such an op can be ended at any time. */
bool op_is_waiting(const struct op *op);

/* op_journal_state() tells the supervisor how far the op is. */
static inline void op_journal_state(struct op *op, enum journal_state state) {
    atomic_store_explicit(&op->entry->state, state, memory_order_release);
}

/* op_check_stopped() fails if the op is cancelled or past its deadline. Any thread may call it. */
chipd_status op_check_stopped(const struct op *op);
/* op_await_place() returns CHIPD_PENDING until the buffer at the place can be used. */
chipd_status op_await_place(struct op *op, const Chipd__Place *place);
/* op_reply_with() makes the bytes the reply's payload. It borrows them until the op completes. */
chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size);

/* op_fence() returns what to pass as `done` with the op's last command. */
static inline struct fence **op_fence(struct op *op) {
    return op->shares_fence ? NULL : &op->fence;
}
