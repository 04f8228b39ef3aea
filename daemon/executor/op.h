/* An op is a request from its admission to its reply. It ends exactly once, through op_end(): at
 * once if it has queued nothing, else when the device has passed its fence. Dispatch loop only. */
#pragma once

#include "daemon/executor/profile.h"
#include "daemon/executor/program.h"
#include "daemon/executor/session.h"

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
    struct block *slab; /* pinned */

    struct queue *queue; /* once its turn has come */
    bool queued;         /* it has given that commands */
    bool is_closed;      /* and will give it no more */
    bool shares_fence;   /* a later op's fence will do for it */
    struct fence *fence; /* after the last of its commands; op_end() makes one if need be */
    struct span *reply;
    size_t reply_spans;
    Chipd__Residents *listing; /* the reply's body, if it has one */

    struct profile *profile;
    char *printed;
    size_t printed_size;
    atomic_bool is_cancelled; /* any thread may read it */
    struct saved_error error;
    struct journal_entry *entry;
    uint64_t admission; /* its number among all */
    struct list link, age;
};

chipd_status ops_init(struct executor *executor);
/* Journals the request and takes it off the ring. The executor must have a free op. */
struct op *op_admit(struct session *session, const struct record *record);
/* These bytes, as they are when the op ends, are the reply's payload. */
chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size);
static inline chipd_status op_check_cancelled(const struct op *op) {
    return op->is_cancelled ? FAIL(CHIPD_ERR_CANCELLED, "it was cancelled") : CHIPD_OK;
}
/* Lets a kernel's run do without a fence of its own, if the same run is next in its ring. */
void op_consider_sharing_fence(struct op *op);
/* What to pass as `done` with the op's last command. */
static inline struct fence **op_fence(struct op *op) {
    return op->shares_fence ? NULL : &op->fence;
}
/* `status` is the outcome, with the thread's error. */
void op_end(struct op *op, chipd_status status);
/* The same after the device has failed. Only a new process gets a working one, and the supervisor
 * answers the other ops. */
_Noreturn void op_end_with_executor(struct op *op, chipd_status status);
/* Returns whether it ended the op, as a starter does. */
static inline bool op_end_unless_pending(struct op *op, chipd_status status) {
    if (status != CHIPD_PENDING)
        op_end(op, status);
    return status != CHIPD_PENDING;
}
/* Starts all that has been queued, with a fence after it. */
void ops_flush(struct executor *executor);
/* Answers the ops whose commands have run, and says whether there were any. */
bool ops_poll(struct executor *executor);
/* Frees the memory that idle ops keep for the next request. */
void ops_trim(struct executor *executor);
