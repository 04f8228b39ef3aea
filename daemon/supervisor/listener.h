/* The nng socket. nng calls back on its own threads; this turns that into events on the loop.
 *
 * It is a cooked rep socket, which never drops a reply, with one context receiving at a time, which
 * keeps each connection's requests in order. */
#pragma once

#include "core/base/list.h"
#include "daemon/settings/settings.h"
#include "daemon/supervisor/peer.h"
#include "proto/codec.h"

#include <nng/nng.h>
#include <pthread.h>
#include <uv.h>

struct listener_event {
    struct list link;
    enum {
        PIPE_OPENED,
        PIPE_CLOSED,
        REQUEST_RECEIVED,
        REQUEST_ANSWERED
    } kind;
    uint32_t pipe;
};

/* Its handler ends it exactly once, with one of the request_ functions that say so. */
struct request {
    struct listener_event event;
    struct frame frame; /* in `message` */
    size_t reply_payload_size;
    /* The handler's to use: */
    size_t charge;
    uint64_t tag, since, timeout_ms, deadline;
    struct list link;

    struct listener *listener;
    nng_ctx context;
    nng_aio *aio;
    nng_msg *message;
};

struct listener_events {
    void (*opened)(struct listener *, uint32_t pipe, const struct peer *);
    void (*closed)(struct listener *, uint32_t pipe);
    void (*received)(struct listener *, struct request *);
    /* The reply has left, or never will. This may come late. */
    void (*finished)(struct listener *, struct request *);
};

/* One address that it listens on. */
struct door {
    struct endpoint endpoint; /* with the port that it got */
    nng_listener own;
};

struct listener {
    const struct listener_events *events;
    nng_socket socket;
    bool open;
    struct door doors[MAX_ENDPOINTS];
    _Atomic size_t door_count; /* nng's threads read the doors below this */
    struct nng_tls_config *tls, *former_tls;
    struct list spare_requests;
    uv_timer_t retry;
    uv_async_t wake;
    pthread_mutex_t lock; /* guards `queue` */
    struct list queue;
};

chipd_status listener_open(struct listener *listener, uv_loop_t *loop,
                           const struct listener_events *events);
/* doors.c. Call the first before listening with TLS. Connections keep what they began with. */
chipd_status listener_use_credentials(struct listener *listener,
                                      const struct credentials *credentials);
chipd_status listener_listen(struct listener *listener, const struct endpoint *endpoint);
/* Harmless on a zeroed one. */
void listener_close(struct listener *listener);
void listener_trim(struct listener *listener);
void listener_disconnect(uint32_t pipe);

/* Frees the request's bytes ahead of the reply. */
void request_release_message(struct request *request);
/* These four end the request. */
void request_reply_frame(struct request *request, const struct frame *reply);
void request_reply(struct request *request, const Chipd__Reply *reply);
/* With no body, or with the thread's error. */
void request_reply_status(struct request *request, chipd_status status);
void request_drop(struct request *request);
