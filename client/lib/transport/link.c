/* The link's socket, and the exchanges on it. The on_*() functions run on nng's threads. */
#include "client/lib/transport/link.h"

#include "client/lib/base/process.h"
#include "client/lib/base/wait.h"
#include "client/lib/transport/dial.h"
#include "core/base/text.h"

#include <errno.h>
#include <nng/protocol/reqrep0/req.h>

/* A reply with the longest signature is far below this. */
#define MAX_REPLY_BYTES (16 * MIB)
#define AN_HOUR_MS (3600 * 1000)

/* ---- The socket ---- */

static void lose_locked(struct link *link) {
    link->is_lost = true;
    LIST_EACH(exchange, &link->in_flight, struct exchange, node)
        nng_aio_cancel(exchange->aio);
}

/* on_pipe() loses the link with its first connection, and refuses any that nng makes later. */
static void on_pipe(nng_pipe pipe, nng_pipe_ev what, void *data) {
    struct link *link = data;
    pthread_mutex_lock(&link->lock);
    if (!link->pipe)
        link->pipe = pipe.id;
    bool is_first = link->pipe == pipe.id;
    if (is_first && what == NNG_PIPE_EV_REM_POST)
        lose_locked(link);
    pthread_mutex_unlock(&link->lock);
    if (!is_first && what == NNG_PIPE_EV_ADD_PRE)
        nng_pipe_close(pipe);
}

/* configure() turns nng's resending off, and puts its reconnecting off. It returns nng's code. */
static int configure(struct link *link) {
    int code = nng_socket_set_ms(link->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    if (!code)
        code = nng_socket_set_ms(link->socket, NNG_OPT_RECONNMINT, AN_HOUR_MS);
    if (!code)
        code = nng_socket_set_size(link->socket, NNG_OPT_RECVMAXSZ, MAX_REPLY_BYTES);
    if (!code)
        code = nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_PRE, on_pipe, link);
    return code ? code : nng_pipe_notify(link->socket, NNG_PIPE_EV_REM_POST, on_pipe, link);
}

chipd_status link_open(struct link *link, const struct endpoint *endpoint, const char *tls_folder) {
    *link = (struct link){.lock = PTHREAD_MUTEX_INITIALIZER, .answered = PTHREAD_COND_INITIALIZER};
    list_init(&link->in_flight);
    /* Starting nng takes longer than a run, so a socket that is not there is found out first. */
    if (endpoint->kind == ENDPOINT_LOCAL && access(endpoint->path, F_OK) && errno == ENOENT)
        return FAIL(CHIPD_ERR_NOT_FOUND, "no worker is listening on %s", endpoint->path);
    fork_watch();
    int code = nng_req0_open(&link->socket);
    if (!code)
        code = configure(link);
    if (code)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot open a socket: %s", nng_strerror(code));
    return dial_worker(link->socket, endpoint, tls_folder);
}

void link_explain_loss(const struct link *link) {
    struct text time = TEXT_ON_STACK(64);
    if (link->silent_ms) {
        text_add(&time, ", as nothing has come from it for ");
        text_add_duration(&time, link->silent_ms);
    }
    error_set("the connection to the worker is lost%s", time.buffer);
}

void link_lose(struct link *link) {
    pthread_mutex_lock(&link->lock);
    lose_locked(link);
    pthread_mutex_unlock(&link->lock);
}

static bool is_open(const struct link *link) {
    return nng_socket_id(link->socket) > 0;
}

void link_drain(struct link *link) {
    if (!is_open(link))
        return;
    pthread_mutex_lock(&link->lock);
    lose_locked(link);
    while (!list_empty(&link->in_flight))
        pthread_cond_wait(&link->answered, &link->lock);
    pthread_mutex_unlock(&link->lock);
}

void link_close(struct link *link) {
    if (!is_open(link))
        return;
    assert(link->is_lost);
    nng_close(link->socket);
    link->socket = (nng_socket)NNG_SOCKET_INITIALIZER;
}

/* ---- Exchanges ---- */

/* set_state() is the only way to change an exchange's state. It needs the link's lock. */
static void set_state(struct exchange *exchange, enum exchange_state state) {
    if (state == EXCHANGE_SENDING)
        assert(exchange->state == EXCHANGE_IDLE);
    else if (state == EXCHANGE_RECEIVING)
        assert(exchange->state == EXCHANGE_SENDING);
    else
        assert(exchange->state != EXCHANGE_IDLE);
    exchange->state = state;
}

/* finish() gives the exchange back to its owner. */
static void finish(struct exchange *exchange) {
    set_state(exchange, EXCHANGE_IDLE);
    list_remove(&exchange->node);
    if (exchange->on_done)
        exchange->on_done(exchange);
    pthread_cond_broadcast(&exchange->link->answered);
}

static void on_sent(struct exchange *exchange, bool has_failed) {
    if (!has_failed && !exchange->link->is_lost && !exchange->is_abandoned) {
        set_state(exchange, EXCHANGE_RECEIVING);
        nng_ctx_recv(exchange->context, exchange->aio);
        return;
    }
    /* nng takes a message over only if it sends it. */
    if (has_failed && nng_aio_get_msg(exchange->aio))
        nng_msg_free(nng_aio_get_msg(exchange->aio));
    finish(exchange);
}

static void on_received(struct exchange *exchange, bool has_failed) {
    if (!has_failed) {
        exchange->reply = nng_aio_get_msg(exchange->aio);
        exchange->link->was_heard = true;
    }
    finish(exchange);
}

static void on_aio(void *data) {
    struct exchange *exchange = data;
    struct link *link = exchange->link;
    bool has_failed = nng_aio_result(exchange->aio) != 0;
    pthread_mutex_lock(&link->lock);
    if (exchange->state == EXCHANGE_SENDING)
        on_sent(exchange, has_failed);
    else
        on_received(exchange, has_failed);
    pthread_mutex_unlock(&link->lock);
}

chipd_status exchange_init(struct exchange *exchange, struct link *link,
                           void (*on_done)(struct exchange *)) {
    *exchange = (struct exchange){.on_done = on_done, .link = link};
    list_init(&exchange->node);
    if (nng_aio_alloc(&exchange->aio, on_aio, exchange) ||
        nng_ctx_open(&exchange->context, link->socket))
        return FAIL_NO_MEMORY();
    return CHIPD_OK;
}

void exchange_release(struct exchange *exchange) {
    if (!exchange->aio)
        return;
    nng_aio_free(exchange->aio);
    nng_ctx_close(exchange->context);
    if (exchange->reply)
        nng_msg_free(exchange->reply);
}

nng_msg *request_to_message(const Chipd__Request *request) {
    nng_msg *message;
    if (nng_msg_alloc(&message, chipd__request__get_packed_size(request)))
        return NULL;
    chipd__request__pack(request, nng_msg_body(message));
    return message;
}

void exchange_start(struct exchange *exchange, nng_msg *message) {
    struct link *link = exchange->link;
    pthread_mutex_lock(&link->lock);
    exchange->reply = NULL;
    set_state(exchange, EXCHANGE_SENDING);
    if (link->is_lost) {
        nng_msg_free(message);
        finish(exchange);
    } else {
        list_append(&link->in_flight, &exchange->node);
        nng_aio_set_msg(exchange->aio, message);
        nng_ctx_send(exchange->context, exchange->aio);
    }
    pthread_mutex_unlock(&link->lock);
}

/* await_idle() blocks until the exchange is idle. If the wait times out or is interrupted, it
 * abandons the exchange and returns the reason. The reply may have come all the same. */
static enum wait_result await_idle(struct exchange *exchange, int timeout_ms) {
    struct link *link = exchange->link;
    struct wait wait = wait_interruptibly_until(wait_for_ms(timeout_ms).deadline);
    enum wait_result result = WAIT_AGAIN;
    pthread_mutex_lock(&link->lock);
    while (exchange->state != EXCHANGE_IDLE && result == WAIT_AGAIN)
        result = wait_on(&wait, &link->answered, &link->lock);
    if (result != WAIT_AGAIN) {
        exchange->is_abandoned = true;
        nng_aio_cancel(exchange->aio);
    }
    while (exchange->state != EXCHANGE_IDLE)
        pthread_cond_wait(&link->answered, &link->lock);
    pthread_mutex_unlock(&link->lock);
    return result;
}

chipd_status link_call(struct link *link, const Chipd__Request *request, int timeout_ms,
                       struct arena *arena, Chipd__Reply **out) {
    CLEANUP(exchange_release) struct exchange exchange = {0};
    TRY(exchange_init(&exchange, link, NULL));
    nng_msg *message = request_to_message(request);
    if (!message)
        return FAIL_NO_MEMORY();
    exchange_start(&exchange, message);
    enum wait_result result = await_idle(&exchange, timeout_ms);
    if (!exchange.reply && result == WAIT_INTERRUPTED)
        return FAIL(CHIPD_ERR_CANCELLED, "it was interrupted");
    if (!exchange.reply && result == WAIT_TIMED_OUT)
        return FAIL(CHIPD_ERR_UNREACHABLE, "the worker did not answer within %d s",
                    timeout_ms / 1000);
    if (!exchange.reply)
        return LINK_LOST(link);
    arena->limit = arena->used + 2 * MAX_DECODED_BYTES;
    TRY(codec_decode(arena, &chipd__reply__descriptor, nng_msg_body(exchange.reply),
                     nng_msg_len(exchange.reply), out));
    return codec_reply_status(*out);
}
