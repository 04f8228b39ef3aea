/* A session is the executor's side of one client's connection: the channel that it serves, and the
 * buffers that the client has numbered. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/decoded.h"
#include "daemon/executor/scheduler/profile_store.h"
#include "daemon/executor/scheduler/scheduler.h"
#include "proto/channel/channel.h"

enum session_state {
    SESSION_ANNOUNCED, /* the supervisor has sent buffers for it, but not yet its channel */
    SESSION_OPEN,
    SESSION_BROKEN,  /* its ring made no sense, so it is not served */
    SESSION_REMOVED, /* it goes with its last op */
};

/* A new durable tensor is durable only once the supervisor holds its backing. The request that
 * creates it waits at the head of the backlog meanwhile. */
struct durable_handshake {
    enum {
        HANDSHAKE_IDLE,
        HANDSHAKE_ASKED,
        HANDSHAKE_ANSWERED
    } state;
    struct saved_error refusal; /* the supervisor's answer, if that was no */
};

/* The event loop's part of a session. */
struct session_polling {
    struct list link;       /* among the polled sessions, unless the loop waits for its doorbell */
    bool has_spoken;        /* a request has come since the loop last looked for silent sessions */
    uint64_t cancellations; /* the channel's count of them when the loop last looked */
};

struct session {
    struct scheduler *scheduler;
    uint64_t id;
    enum session_state state;
    struct channel channel;
    bool is_resumed; /* an earlier executor has served the channel */
    struct session_polling polling;

    struct map shared, on_device; /* its buffers, by the client's numbers */
    struct durable_handshake durable;
    struct profile_store profiles;

    size_t ops;            /* how many it has */
    struct list backlog;   /* its ops in OP_BACKLOGGED, the oldest first */
    struct list deferred;  /* its ops in OP_DEFERRED, the oldest first */
    uint64_t staged_bytes; /* of its ops that have a queue */
    struct admission_client admission;
    struct decoded *latest_request;
};

/* session_get() finds the session of a channel, or makes it. */
chipd_status session_get(struct scheduler *scheduler, uint64_t id, struct session **out);
/* session_open() takes the channel's descriptors, and maps its rings. */
chipd_status session_open(struct session *session, struct packet_fds *fds, bool is_resumed);
/* session_break() stops serving the session, and tells the supervisor the thread's error. */
void session_break(struct session *session, chipd_status status);
/* session_remove() lets go of the session's buffers. The session must have no op that waits. It is
 * freed now, or with its last op. */
void session_remove(struct session *session);
/* session_op_ended() counts an op less, and may free a session that has been removed. */
void session_op_ended(struct session *session);

/* session_add_buffer() gives the buffer a number. It takes the caller's reference, after a failure
 * too. */
chipd_status session_add_buffer(struct session *session, uint64_t id, struct buffer *buffer);
/* session_drop_buffer() frees the number, and drops the session's reference to its buffer. */
chipd_status session_drop_buffer(struct session *session, Chipd__Space space, uint64_t id);
/* session_find_place() returns the buffer at the place without adding a reference. It gives NULL
 * for the payload, and after a failure. */
chipd_status session_find_place(struct session *session, const Chipd__Place *place,
                                struct buffer **out);
