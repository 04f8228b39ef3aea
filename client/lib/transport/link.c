#include "client/lib/transport/link.h"

#include "client/lib/base/wait.h"
#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <errno.h>
#include <nng/protocol/reqrep0/req.h>

/* A reply with the longest signature is far below this. */
#define MAX_REPLY_BYTES (16 * MIB)
#define AN_HOUR_MS (3600 * 1000)

static bool forked;

static void note_fork(void) {
    forked = true;
}

static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

chipd_status link_check_process(void) {
    if (forked)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "a process that forks after it has connected cannot reach "
                    "workers from the child; have the child exec a new program, or have the parent "
                    "connect only after the fork");
    return CHIPD_OK;
}

static void lose(struct link *link) {
    link->lost = true;
    LIST_EACH(exchange, &link->in_flight, struct exchange, node)
        nng_aio_cancel(exchange->aio);
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev what, void *data) {
    struct link *link = data;
    pthread_mutex_lock(&link->lock);
    if (!link->pipe)
        link->pipe = pipe.id;
    bool ours = link->pipe == pipe.id;
    if (ours && what == NNG_PIPE_EV_REM_POST)
        lose(link);
    pthread_mutex_unlock(&link->lock);
    if (!ours && what == NNG_PIPE_EV_ADD_PRE)
        nng_pipe_close(pipe);
}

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
    /* Starting nng takes longer than a run, so not for a socket that is not there. */
    if (endpoint->kind == ENDPOINT_LOCAL && access(endpoint->path, F_OK) && errno == ENOENT)
        return FAIL(CHIPD_ERR_NOT_FOUND, "no worker is listening on %s", endpoint->path);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    int code = nng_req0_open(&link->socket);
    if (code || (code = configure(link)))
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot open a socket: %s", nng_strerror(code));
    return link_dial(link->socket, endpoint, tls_folder);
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
    lose(link);
    pthread_mutex_unlock(&link->lock);
}

void link_close(struct link *link) {
    if (nng_socket_id(link->socket) <= 0)
        return;
    pthread_mutex_lock(&link->lock);
    lose(link);
    while (!list_empty(&link->in_flight))
        pthread_cond_wait(&link->answered, &link->lock);
    pthread_mutex_unlock(&link->lock);
    heartbeat_stop(link);
    nng_close(link->socket);
    link->socket = (nng_socket)NNG_SOCKET_INITIALIZER;
}

static void finish(struct exchange *exchange) {
    exchange->stage = EXCHANGE_IDLE;
    list_remove(&exchange->node);
    if (exchange->on_done)
        exchange->on_done(exchange);
    pthread_cond_broadcast(&exchange->link->answered);
}

static void on_aio(void *data) {
    struct exchange *exchange = data;
    struct link *link = exchange->link;
    bool failed = nng_aio_result(exchange->aio);
    pthread_mutex_lock(&link->lock);
    if (exchange->stage == EXCHANGE_SENDING && !failed && !link->lost && !exchange->is_given_up) {
        exchange->stage = EXCHANGE_RECEIVING;
        nng_ctx_recv(exchange->context, exchange->aio);
    } else {
        if (exchange->stage == EXCHANGE_RECEIVING && !failed)
            exchange->reply = nng_aio_get_msg(exchange->aio);
        else if (exchange->stage == EXCHANGE_SENDING && failed && nng_aio_get_msg(exchange->aio))
            nng_msg_free(nng_aio_get_msg(exchange->aio));
        link->was_heard |= exchange->reply != NULL;
        finish(exchange);
    }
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
    if (link->lost) {
        nng_msg_free(message);
        finish(exchange);
    } else {
        exchange->stage = EXCHANGE_SENDING;
        list_append(&link->in_flight, &exchange->node);
        nng_aio_set_msg(exchange->aio, message);
        nng_ctx_send(exchange->context, exchange->aio);
    }
    pthread_mutex_unlock(&link->lock);
}

/* CHIPD_ERR_DEADLINE or CHIPD_ERR_CANCELLED, with no message, if it has given the exchange up. */
static chipd_status await(struct exchange *exchange, int patience_ms) {
    struct link *link = exchange->link;
    uint64_t deadline =
        patience_ms == CHIPD_FOREVER ? NEVER : clock_after_ms(clock_now(), (uint64_t)patience_ms);
    chipd_status status = CHIPD_OK;
    pthread_mutex_lock(&link->lock);
    for (uint64_t look = interrupt_next_look(); exchange->stage != EXCHANGE_IDLE;) {
        uint64_t until = status ? NEVER : min_u64(deadline, look);
        if (condition_wait_until(&link->answered, &link->lock, until))
            continue;
        pthread_mutex_unlock(&link->lock);
        status = until == deadline      ? CHIPD_ERR_DEADLINE
                 : interrupt_has_come() ? CHIPD_ERR_CANCELLED
                                        : CHIPD_OK;
        pthread_mutex_lock(&link->lock);
        look = interrupt_next_look();
        exchange->is_given_up = status;
        if (status)
            nng_aio_cancel(exchange->aio);
    }
    pthread_mutex_unlock(&link->lock);
    return status;
}

chipd_status link_call(struct link *link, const Chipd__Request *request, int patience_ms,
                       struct arena *arena, Chipd__Reply **out) {
    CLEANUP(exchange_release) struct exchange exchange = {0};
    TRY(exchange_init(&exchange, link, NULL));
    nng_msg *message = request_to_message(request);
    if (!message)
        return FAIL_NO_MEMORY();
    exchange_start(&exchange, message);
    chipd_status stop = await(&exchange, patience_ms);
    if (stop == CHIPD_ERR_CANCELLED && !exchange.reply)
        return FAIL(stop, "it was interrupted");
    if (stop && !exchange.reply)
        return FAIL(CHIPD_ERR_UNREACHABLE, "the worker did not answer within %d s",
                    patience_ms / 1000);
    if (!exchange.reply)
        return LINK_LOST(link);
    arena->limit = arena->used + 2 * MAX_DECODED_BYTES;
    TRY(codec_decode(arena, &chipd__reply__descriptor, nng_msg_body(exchange.reply),
                     nng_msg_len(exchange.reply), out));
    return codec_reply_status(*out);
}
