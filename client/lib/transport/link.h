/* The nng connection to a worker. It never resends and never reconnects, since either could run a
 * request twice: once it is lost, it stays lost. Any thread. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "proto/codec.h"
#include "proto/net/endpoint.h"

#include <nng/nng.h>
#include <pthread.h>
#include <stdatomic.h>

struct heartbeat;

struct link {
    nng_socket socket;
    atomic_bool lost;
    pthread_mutex_t lock; /* guards the rest, and the exchanges in flight */
    pthread_cond_t answered;
    uint32_t pipe;
    struct list in_flight;
    bool was_heard;             /* a reply has come since the heartbeat last looked */
    _Atomic uint64_t silent_ms; /* if that is why it is lost */
    struct heartbeat *heartbeat;
};

/* One request and its reply. It may be used again. */
struct exchange {
    /* Called once for each start, under the link's lock, on any thread. */
    void (*on_done)(struct exchange *);
    nng_msg *reply;   /* then the owner's to free; NULL if the link was lost */
    struct list node; /* then the owner's to use */

    struct link *link;
    nng_ctx context;
    nng_aio *aio;
    bool is_given_up;
    enum {
        EXCHANGE_IDLE,
        EXCHANGE_SENDING,
        EXCHANGE_RECEIVING
    } stage;
};

/* CHIPD_ERR_NOT_FOUND if nothing listens there. Close it after a failure too. `tls_folder` may be
 * NULL. */
chipd_status link_open(struct link *link, const struct endpoint *endpoint, const char *tls_folder);
/* dial.c: connects the socket, within a bounded time. */
chipd_status link_dial(nng_socket socket, const struct endpoint *endpoint, const char *tls_folder);
/* heartbeat.c: pings the worker, and loses the link if nothing comes for so long. */
chipd_status heartbeat_start(struct link *link, uint64_t silence_ms);
/* Once the link is lost and its exchanges have ended. */
void heartbeat_stop(struct link *link);
/* Ends all exchanges, and fails later ones. */
void link_lose(struct link *link);
/* Ends all exchanges. Harmless on a zeroed link. */
void link_close(struct link *link);
void link_explain_loss(const struct link *link);
#define LINK_LOST(link) (link_explain_loss(link), CHIPD_ERR_UNREACHABLE)
/* Refuses to go on in the child of a fork, where nng would abort. */
chipd_status link_check_process(void);

/* For a request that the supervisor answers by itself. Over a slow network it may be behind much
 * data, and the heartbeat bounds the wait. */
static inline int link_patience_ms(const struct link *link) {
    return link->heartbeat ? CHIPD_FOREVER : 10000;
}

/* Sends and waits, for at most `patience_ms` unless that is CHIPD_FOREVER. A reply that is an error
 * is returned as one. `out` lives in the arena. */
chipd_status link_call(struct link *link, const Chipd__Request *request, int patience_ms,
                       struct arena *arena, Chipd__Reply **out);

chipd_status exchange_init(struct exchange *exchange, struct link *link,
                           void (*on_done)(struct exchange *));
/* It must not be in flight. Harmless on a zeroed one. */
void exchange_release(struct exchange *exchange);
/* NULL if memory runs out. */
nng_msg *request_to_message(const Chipd__Request *request);
/* Takes the message. */
void exchange_start(struct exchange *exchange, nng_msg *message);
