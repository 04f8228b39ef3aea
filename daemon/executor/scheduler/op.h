/* An op is a request from its admission to its reply. It ends exactly once, through op_end(): at
 * once if it has queued nothing, else when the device has passed its fence. Dispatch loop only. */
#pragma once

#include "daemon/executor/scheduler/input_check.h"
#include "daemon/executor/device/profile.h"
#include "daemon/executor/program/program.h"
#include "daemon/executor/scheduler/session.h"
#include "daemon/executor/scheduler/writes.h"

/* A piece of a reply's payload. */
struct span {
    const uint8_t *bytes;
    size_t size;
};

struct op {
    struct session *session;
    uint64_t id;
    struct frame frame; /* in the client's reach: only the payload is used in place */
    struct decoded *decoded;
    const Chipd__Request *request; /* in that */
    struct arena arena;            /* for the op's life */
    struct arena scratch;          /* for one task */

    /* What it holds until it ends: */
    struct program *program;
    struct turn turn;
    struct pass pass;
    struct write *writes; /* the latest first */
    struct block *slab;   /* pinned */
    uint64_t trial_key;   /* 0 unless its kernel could use that directly */
    bool is_direct;
    struct input_check *input_checks; /* until these have passed, it may yet fail */

    struct queue *queue; /* once its turn has come */
    bool queued;         /* it has given that commands */
    bool is_closed;      /* and will give it no more */
    bool shares_fence;   /* a later op's fence will do for it */
    struct fence *fence; /* after the last of its commands; op_end() makes one if need be */
    struct span *reply;
    size_t reply_spans;
    Chipd__Residents *listing; /* the reply's body, if it has one */
    bool knows_addresses;      /* for the reply's field of that name */

    struct profile *profile;
    char *printed;
    size_t printed_size;
    _Atomic chipd_status stop; /* why it is to do no more; any thread may read it */
    bool is_given_up; /* it is a stopped composite, and fails even if all its tasks end well */
    bool is_replayed;
    bool must_be_resent, has_marked; /* for its error */
    struct saved_error error;
    struct journal_entry *entry;
    uint64_t admission; /* its number among all */
    struct list link, age;
};

chipd_status ops_init(struct executor *executor);
/* Journals the request and takes it off the ring. The executor must have a free op. */
struct op *op_admit(struct session *session, const struct record *record);
/* The op of an entry that the supervisor has filled in. */
struct op *op_inherit(struct session *session, const struct record *record, size_t index);

static inline void op_set_state(struct op *op, enum journal_state state) {
    atomic_store_explicit(&op->entry->state, state, memory_order_release);
}

/* CHIPD_PENDING until the buffer at the place can be used, if there is one. */
chipd_status op_await_place(struct op *op, const Chipd__Place *place);
/* These bytes, as they are when the op ends, are the reply's payload. */
chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size);
/* Lets a kernel's run do without a fence of its own, if the same run is next. */
void op_consider_sharing_fence(struct op *op);
/* What to pass as `done` with the op's last command. */
static inline struct fence **op_fence(struct op *op) {
    return op->shares_fence ? NULL : &op->fence;
}
/* `status` is the outcome, with the thread's error. */
void op_end(struct op *op, chipd_status status);
/* Answers it with the thread's error, though it has not ended. */
void op_abandon(struct op *op, chipd_status status);

/* Returns whether it ended the op, as a starter does. */
static inline bool op_end_unless_pending(struct op *op, chipd_status status) {
    if (status != CHIPD_PENDING)
        op_end(op, status);
    return status != CHIPD_PENDING;
}
/* Before the op's commands: it shares no fence with a run that is unlike it. */
void op_part_from_unlike(const struct op *op);
/* Starts all that has been queued, with a fence after it. */
void ops_flush(struct executor *executor);
/* NULL if none has one. */
struct op *queue_oldest_with_fence(struct queue *queue);
/* Answers the ops whose commands have run, and says whether there were any. */
bool ops_poll(struct executor *executor);
/* Frees the memory that idle ops keep for the next request. */
void ops_trim(struct executor *executor);

/* stop.c: deadlines and cancellations. The first is for an op that has just been decoded. */
void op_watch_for_stop(struct op *op, uint64_t since);
/* Any thread. */
chipd_status op_check_stopped(const struct op *op);
/* Ends those that are to stop and have not reached the device, and tells the others. */
void ops_look_for_stops(struct executor *executor);
/* Ends those of a session that have not reached the device. */
void ops_drop_waiting(struct session *session);
/* Answers a stopped run that is on the device, unless the client could see it write later. */
void ops_abandon(struct executor *executor, uint64_t admission);
