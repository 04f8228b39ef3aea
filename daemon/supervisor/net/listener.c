/* Receiving requests from nng's threads, and sending replies. */
#include "daemon/supervisor/net/listener.h"

#include "core/base/error.h"
#include "daemon/supervisor/net/nng_workarounds.h"

#include <nng/protocol/reqrep0/rep.h>

/* This is well above the protocol's limit, so that a message somewhat over that gets an error. nng
 * closes the connection of a client that sends more. */
#define MAX_RECEIVED_BYTES (16 * MIB)
#define RETRY_MS 100

/* Queues an event for the loop. Any thread may call it. */
static void post(struct listener *listener, struct listener_event *event, bool wakes_loop) {
    pthread_mutex_lock(&listener->lock);
    list_append(&listener->queue, &event->link);
    pthread_mutex_unlock(&listener->lock);
    if (wakes_loop)
        uv_async_send(&listener->wake);
}

struct pipe_event {
    struct listener_event event;
    struct peer peer; /* It is set only for PIPE_OPENED. */
};

static bool identify(const struct listener *listener, nng_pipe pipe, struct peer *out) {
    const struct endpoint *endpoint = listen_sockets_find(&listener->sockets, pipe);
    return endpoint && peer_identify(pipe, endpoint->kind, out);
}

/* nng calls this on one of its threads. */
static void on_pipe(nng_pipe pipe, nng_pipe_ev what, void *listener) {
    struct pipe_event *change = malloc(sizeof *change);
    bool is_opened = what == NNG_PIPE_EV_ADD_PRE;
    if (!change || (is_opened && !identify(listener, pipe, &change->peer))) {
        free(change);
        nng_pipe_close(pipe);
        return;
    }
    change->event.kind = is_opened ? PIPE_OPENED : PIPE_CLOSED;
    change->event.pipe = (uint32_t)nng_pipe_id(pipe);
    post(listener, &change->event, true);
}

/* nng calls this on one of its threads. A reply that has left is not worth waking the loop for. */
static void on_aio(void *data) {
    struct request *request = data;
    post(request->listener, &request->event, request->event.kind == REQUEST_RECEIVED);
}

static void destroy_request(struct request *request) {
    nng_ctx_close(request->context);
    nng_aio_free(request->aio);
    free(request);
}

static struct request *create_request(struct listener *listener) {
    struct request *request = calloc(1, sizeof *request);
    if (!request)
        return NULL;
    request->listener = listener;
    list_init(&request->link);
    if (nng_aio_alloc(&request->aio, on_aio, request) ||
        nng_ctx_open(&request->context, listener->socket)) {
        destroy_request(request);
        return NULL;
    }
    return request;
}

static void receive_next(struct listener *listener);

static void on_retry(uv_timer_t *timer) {
    receive_next(CONTAINER_OF(timer, struct listener, retry_timer));
}

static void receive_next(struct listener *listener) {
    if (!listener->is_open)
        return;
    struct request *request = LIST_POP(&listener->free_requests, struct request, link);
    if (!request)
        request = create_request(listener);
    if (!request) {
        uv_timer_start(&listener->retry_timer, on_retry, RETRY_MS, 0);
        return;
    }
    request->event.kind = REQUEST_RECEIVED;
    request->charged_bytes = 0;
    nng_ctx_recv(request->context, request->aio);
}

static void handle_received(struct listener *listener, struct request *request) {
    receive_next(listener);
    if (nng_aio_result(request->aio)) {
        list_prepend(&listener->free_requests, &request->link);
        return;
    }
    request->message = nng_aio_get_msg(request->aio);
    request->event.pipe = (uint32_t)nng_pipe_id(nng_msg_get_pipe(request->message));
    listener->events->received(listener, request);
}

static void handle_answered(struct request *request) {
    /* nng hands back a reply that it could not send. */
    if (nng_aio_result(request->aio))
        request->message = nng_aio_get_msg(request->aio);
    request_drop(request);
}

static void handle_event(struct listener *listener, struct listener_event *event) {
    switch (event->kind) {
    case PIPE_OPENED:
        listener->events->opened(listener, event->pipe,
                                 &CONTAINER_OF(event, struct pipe_event, event)->peer);
        free(event);
        break;
    case PIPE_CLOSED:
        listener->events->closed(listener, event->pipe);
        free(event);
        break;
    case REQUEST_RECEIVED:
        handle_received(listener, CONTAINER_OF(event, struct request, event));
        break;
    case REQUEST_ANSWERED:
        handle_answered(CONTAINER_OF(event, struct request, event));
        break;
    }
}

/* Handles only the events that are queued now, so that a stream of them cannot starve the loop. */
static void deliver_events(struct listener *listener) {
    struct list batch;
    pthread_mutex_lock(&listener->lock);
    list_move_all(&batch, &listener->queue);
    pthread_mutex_unlock(&listener->lock);
    while (!list_empty(&batch))
        handle_event(listener, LIST_POP(&batch, struct listener_event, link));
}

static void on_wake(uv_async_t *wake) {
    deliver_events(CONTAINER_OF(wake, struct listener, wake));
}

chipd_status listener_open(struct listener *listener, uv_loop_t *loop,
                           const struct listener_events *events) {
    workaround_warn_of_old_nng();
    *listener = (struct listener){.events = events, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&listener->free_requests);
    list_init(&listener->queue);
    uv_timer_init(loop, &listener->retry_timer);
    int code = uv_async_init(loop, &listener->wake, on_wake) ? NNG_ENOMEM : 0;
    if (!code)
        code = nng_rep0_open(&listener->socket);
    listener->is_open = code == 0;
    if (!code)
        code = nng_socket_set_size(listener->socket, NNG_OPT_RECVMAXSZ, MAX_RECEIVED_BYTES);
    if (!code)
        code = nng_pipe_notify(listener->socket, NNG_PIPE_EV_ADD_PRE, on_pipe, listener);
    if (!code)
        code = nng_pipe_notify(listener->socket, NNG_PIPE_EV_REM_POST, on_pipe, listener);
    if (code)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot open a socket: %s", nng_strerror(code));
    receive_next(listener);
    return CHIPD_OK;
}

void listener_close(struct listener *listener) {
    if (listener->is_open)
        nng_close(listener->socket);
    listener->is_open = false;
}

void listener_trim(struct listener *listener) {
    deliver_events(listener);
    while (!list_empty(&listener->free_requests))
        destroy_request(LIST_POP(&listener->free_requests, struct request, link));
}

void listener_disconnect(uint32_t pipe) {
    nng_pipe_close((nng_pipe){pipe});
}

void request_release_message(struct request *request) {
    if (request->message)
        nng_msg_free(request->message);
    request->message = NULL;
    request->frame = (struct frame){0};
}

/* Allocates a reply. If there is no memory, it ends the request and returns NULL. It then closes
 * the connection too, which is the only way left to end the client's wait. */
static nng_msg *begin_reply(struct request *request, size_t size) {
    nng_msg *message;
    if (nng_msg_alloc(&message, size) == 0)
        return message;
    listener_disconnect(request->event.pipe);
    request_drop(request);
    return NULL;
}

static void send_reply(struct request *request, nng_msg *message) {
    assert(request->event.kind == REQUEST_RECEIVED);
    request_release_message(request);
    request->event.kind = REQUEST_ANSWERED;
    nng_aio_set_msg(request->aio, message);
    nng_ctx_send(request->context, request->aio);
}

void request_reply_frame(struct request *request, const struct frame *reply) {
    nng_msg *message =
        begin_reply(request, codec_joined_size(reply->head_size, reply->payload_size));
    if (!message)
        return;
    codec_copy_frame(codec_lay_out(nng_msg_body(message), reply->head_size, reply->payload_size),
                     reply);
    send_reply(request, message);
}

void request_reply(struct request *request, const Chipd__Reply *reply) {
    nng_msg *message = begin_reply(request, chipd__reply__get_packed_size(reply));
    if (!message)
        return;
    chipd__reply__pack(reply, nng_msg_body(message));
    send_reply(request, message);
}

void request_reply_status(struct request *request, chipd_status status) {
    Chipd__Error error;
    Chipd__Reply reply = codec_reply(status, &error);
    request_reply(request, &reply);
}

void request_drop(struct request *request) {
    struct listener *listener = request->listener;
    request_release_message(request);
    listener->events->finished(listener, request);
    list_prepend(&listener->free_requests, &request->link);
}
