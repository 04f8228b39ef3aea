/* A link is the nng connection to a worker's supervisor. It never resends and never reconnects,
 * since either could run a request twice. Once it is lost, it stays lost.
 *
 * Any thread may call these functions. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "proto/codec.h"
#include "proto/net/endpoint.h"

#include <nng/nng.h>
#include <pthread.h>
#include <stdatomic.h>

struct link {
    nng_socket socket;
    atomic_bool is_lost;
    _Atomic uint64_t silent_ms; /* the silence for which the heartbeat gave it up, or 0 */

    pthread_mutex_t lock;    /* guards all below, and the exchanges in flight */
    pthread_cond_t answered; /* an exchange has become idle */
    uint32_t pipe;           /* the id of nng's first connection; any later one is refused */
    struct list in_flight;
    bool was_heard; /* a reply has come since the heartbeat last looked */
};

enum exchange_state {
    EXCHANGE_IDLE,
    EXCHANGE_SENDING,
    EXCHANGE_RECEIVING,
};

/* An exchange is one request and its reply. Once it is idle, it may be started again. */
struct exchange {
    /* on_done() is called once for each start, under the link's lock, on any thread. */
    void (*on_done)(struct exchange *);
    nng_msg *reply; /* the owner frees it after on_done(); it is NULL if the link was lost */
    struct list
        node; /* in the link's `in_flight`; the owner may use it while the exchange is idle */

    enum exchange_state state;
    struct link *link;
    nng_ctx context;
    nng_aio *aio;
    bool is_abandoned; /* nobody waits for its reply any more */
};

/* link_open() connects, and blocks for a bounded time. It returns CHIPD_ERR_NOT_FOUND if nothing
 * listens at the endpoint. The caller must close the link after a failure too. `tls_folder` may be
 * NULL. */
chipd_status link_open(struct link *link, const struct endpoint *endpoint, const char *tls_folder);

/* link_lose() makes all exchanges in flight end soon without a reply, and later ones at once. */
void link_lose(struct link *link);

/* link_drain() loses the link, and blocks until all exchanges are idle. It accepts a zeroed link.
 */
void link_drain(struct link *link);

/* link_close() closes the socket of a link that has been drained. It accepts a zeroed link. */
void link_close(struct link *link);

/* link_explain_loss() sets the thread's error to say that the link is lost. */
void link_explain_loss(const struct link *link);

/* LINK_LOST() is the FAIL() for a lost link. */
#define LINK_LOST(link) (link_explain_loss(link), CHIPD_ERR_UNREACHABLE)

/* link_call() sends a request and blocks until the reply, an interrupt or the timeout, which may be
 * CHIPD_FOREVER. It fails if the reply is an error. The reply lives in the arena. */
chipd_status link_call(struct link *link, const Chipd__Request *request, int timeout_ms,
                       struct arena *arena, Chipd__Reply **out);

/* exchange_init() makes an idle exchange. The caller must release it after a failure too. `on_done`
 * may be NULL. */
chipd_status exchange_init(struct exchange *exchange, struct link *link,
                           void (*on_done)(struct exchange *));

/* exchange_release() frees what an idle exchange holds, with its reply. It accepts a zeroed one. */
void exchange_release(struct exchange *exchange);

/* exchange_start() sends the message, and takes ownership of it. It does not block. */
void exchange_start(struct exchange *exchange, nng_msg *message);

/* request_to_message() packs a request for exchange_start(). It returns NULL if memory runs out. */
nng_msg *request_to_message(const Chipd__Request *request);
