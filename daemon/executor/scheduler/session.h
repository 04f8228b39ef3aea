/* The serving end of one channel, and the buffers of the client behind it. Dispatch loop only. */
#pragma once

#include "daemon/executor/memory/buffer.h"
#include "daemon/executor/scheduler/decoded.h"
#include "proto/channel.h"

struct profile;
struct program;

struct session {
    struct executor *executor;
    uint64_t id;
    struct channel channel; /* not open until the supervisor has sent it */
    struct map shared, on_device;
    bool resumed;        /* an earlier executor served it */
    bool broken;         /* its ring made no sense */
    struct list hot;     /* in the executor's list, unless its doorbell is asked for */
    bool heard;          /* a request has come since the loop last looked for idle sessions */
    struct list backlog; /* of ops that are admitted, and wait for the first of them to start */
    struct list closing; /* of ops that free a buffer, and wait for all before them */
    /* The first of its backlog has made a durable tensor, and this is the supervisor's word on it.
     */
    enum {
        KEEPING_UNASKED,
        KEEPING_ASKED,
        KEEPING_DECIDED
    } keeping;
    struct saved_error refusal;
    uint64_t cancellations;            /* the count of them when it last looked */
    uint64_t round, window, window_at; /* the gate's */
    struct decoded *latest;
    struct list profiles; /* the newest first */
    uint64_t last_profile_id;
    uint64_t staged_bytes; /* of its ops that have a queue */
    size_t ops;
    bool removed; /* it goes with its last op */
};

/* Finds the session, or makes it. */
chipd_status session_get(struct executor *executor, uint64_t id, struct session **out);
/* Takes the descriptors, and starts serving. */
chipd_status session_open(struct session *session, struct packet_fds *fds, bool resumed);
void session_heat(struct session *session);
/* Stops serving, and tells the supervisor why, which is the thread's error. */
void session_break(struct session *session, chipd_status status);
/* Stops serving, and lets go of the buffers. Its backlog must be empty. */
void session_remove(struct session *session);
void session_op_ended(struct session *session);

/* Takes the reference to the buffer, after a failure too. */
chipd_status session_add_buffer(struct session *session, uint64_t id, struct buffer *buffer);
chipd_status session_drop_buffer(struct session *session, Chipd__Space space, uint64_t id);
/* The buffer at the place, borrowed, or NULL for the payload. */
chipd_status session_find_place(struct session *session, const Chipd__Place *place,
                                struct buffer **out);

/* profile_store.c. The first takes the profile of a run of the program, and gives its id or 0. */
uint64_t session_keep_profile(struct session *session, struct profile *profile,
                              const struct program *program);
void session_drop_profiles(struct session *session);
