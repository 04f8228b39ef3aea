/* The nng socket on which requests arrive. nng calls back on its own threads, and the listener
 * turns those calls into events on the loop. nng calls a connection a pipe, and gives it a number.
 *
 * The socket is a cooked rep socket, which never drops a reply. Only one context receives at a
 * time, which keeps each connection's requests in order. */
#pragma once

#include "core/base/list.h"
#include "daemon/supervisor/net/listen_sockets.h"
#include "daemon/supervisor/net/peer.h"
#include "proto/codec.h"

#include <nng/nng.h>
#include <pthread.h>
#include <uv.h>

enum listener_event_kind {
    PIPE_OPENED,
    PIPE_CLOSED,
    REQUEST_RECEIVED,
    REQUEST_ANSWERED,
};

/* Something that has happened on one of nng's threads, on its way to the loop. */
struct listener_event {
    struct list link;
    enum listener_event_kind kind;
    uint32_t pipe;
};

/* One request from a client. Whoever holds it must end it exactly once, with request_drop() or one
 * of the request_reply functions. */
struct request {
    struct listener_event event;
    struct frame frame; /* It points into `message`. */

    /* These are for whoever holds the request. */
    struct list link;
    size_t reply_payload_size;
    size_t charged_bytes; /* What it counts for against its connection's limit. */
    uint64_t tag;         /* The client cancels a relayed request by this number. */
    uint64_t since;       /* When the timeout of a relayed request began. */
    uint64_t timeout_ms;  /* How long a Register request waits for the compiler. */
    uint64_t deadline;    /* When that wait ends. */

    struct listener *listener;
    nng_ctx context;
    nng_aio *aio;
    nng_msg *message;
};

/* The listener calls these on the loop. */
struct listener_events {
    /* opened() announces a connection, before any of its requests. */
    void (*opened)(struct listener *listener, uint32_t pipe, const struct peer *peer);
    /* closed() says that a connection has gone. Requests from it may still follow. */
    void (*closed)(struct listener *listener, uint32_t pipe);
    /* received() takes a request, whose bytes are in `request->message`. */
    void (*received)(struct listener *listener, struct request *request);
    /* finished() says that the reply has left, or never will. It may come late, since it does not
     * wake the loop. */
    void (*finished)(struct listener *listener, struct request *request);
};

struct listener {
    const struct listener_events *events;
    nng_socket socket;
    bool is_open;
    struct listen_sockets sockets;
    struct list free_requests; /* These are kept for reuse. */
    uv_timer_t retry_timer;    /* It runs when there was no memory for the next request. */
    uv_async_t wake;
    pthread_mutex_t lock; /* It guards `queue`. */
    struct list queue;    /* of struct listener_event */
};

/* listener_open() opens the socket. Add its addresses with listen_sockets_add(). */
chipd_status listener_open(struct listener *listener, uv_loop_t *loop,
                           const struct listener_events *events);

/* listener_close() closes the socket and all connections. It accepts a zeroed listener. */
void listener_close(struct listener *listener);

/* listener_trim() delivers the events that are queued, and frees the requests kept for reuse. */
void listener_trim(struct listener *listener);

/* listener_disconnect() closes one connection. The event closed() follows later. */
void listener_disconnect(uint32_t pipe);

/* request_release_message() frees the request's bytes ahead of its reply. */
void request_release_message(struct request *request);

/* request_reply() ends the request with a reply that has no payload. */
void request_reply(struct request *request, const Chipd__Reply *reply);

/* request_reply_frame() ends the request with a copy of a reply that is packed already. */
void request_reply_frame(struct request *request, const struct frame *reply);

/* request_reply_status() ends the request with an empty reply, or with the thread's error if
 * `status` is not CHIPD_OK. */
void request_reply_status(struct request *request, chipd_status status);

/* request_drop() ends the request without a reply. */
void request_drop(struct request *request);
