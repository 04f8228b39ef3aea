/* The operations of a transport, on a channel. */
#include "client/lib/transport/channel_transport.h"

#include "core/base/error.h"
#include "proto/channel/caller.h"

#include <errno.h>
#include <sys/socket.h>

struct channel_transport {
    struct transport base;
    struct caller caller;
    struct record request; /* between begin() and commit() */
    struct record reply;   /* between peek() and consume() */
};

static struct channel_transport *self_of(struct transport *transport) {
    return CONTAINER_OF(transport, struct channel_transport, base);
}

static chipd_status begin(struct transport *transport, const struct transport_request *request,
                          struct frame *out) {
    struct channel_transport *self = self_of(transport);
    if (!caller_begin(&self->caller, request->head_size, request->payload_size,
                      request->reply_payload_size, request->cookie, &self->request))
        return CHIPD_PENDING;
    record_set_since(&self->request, request->since);
    *out = self->request.frame;
    return CHIPD_OK;
}

static uint64_t commit(struct transport *transport) {
    struct channel_transport *self = self_of(transport);
    ring_commit(&self->caller.channel.requests, &self->request);
    return self->request.id;
}

static void cancel(struct transport *transport, uint64_t tag) {
    struct channel_transport *self = self_of(transport);
    channel_cancel(&self->caller.channel, tag);
    bell_ring(self->caller.channel.requests.bell);
}

static chipd_status peek(struct transport *transport, struct frame *out, void **cookie) {
    struct channel_transport *self = self_of(transport);
    TRY(caller_peek(&self->caller, &self->reply, cookie));
    *out = self->reply.frame;
    return CHIPD_OK;
}

static void consume(struct transport *transport) {
    struct channel_transport *self = self_of(transport);
    caller_consume(&self->caller, &self->reply);
}

static void destroy(struct transport *transport) {
    struct channel_transport *self = self_of(transport);
    channel_close(&self->caller.channel);
    free(self);
}

/* attach() connects `*fd` to the worker's attach socket, and trades the token for a channel. */
static chipd_status attach(const struct endpoint *endpoint, const ProtobufCBinaryData *token,
                           int *fd, struct channel *channel) {
    struct sockaddr_un address;
    TRY(packet_address(endpoint->attach_path, &address));
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*fd < 0 || TEMP_FAILURE_RETRY(connect(*fd, (struct sockaddr *)&address, sizeof address)))
        return FAIL_ERRNO(CHIPD_ERR_UNREACHABLE, "cannot connect to %s", endpoint->attach_path);
    Chipd__Attach body = CHIPD__ATTACH__INIT;
    body.token = *token;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_ATTACH, &body);
    TRY(packet_send(*fd, &request.base, NULL));
    CLEANUP(packet_fds_close) struct packet_fds fds = {0};
    TRY(packet_await_reply(*fd, &fds));
    return channel_open(channel, &fds);
}

chipd_status channel_transport_create(const struct endpoint *endpoint,
                                      const ProtobufCBinaryData *token, int *attach_socket,
                                      struct transport **out) {
    static const struct transport_ops ops = {.begin = begin,
                                             .commit = commit,
                                             .cancel = cancel,
                                             .peek = peek,
                                             .consume = consume,
                                             .destroy = destroy};
    struct channel_transport *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    caller_init(&self->caller);
    chipd_status status = attach(endpoint, token, attach_socket, &self->caller.channel);
    if (status) {
        close_fd(attach_socket);
        free(self);
        error_prepend("cannot get a channel");
        return status;
    }
    self->base = (struct transport){
        .ops = &ops, .replies = &self->caller.channel.replies, .hangup_fd = *attach_socket};
    *out = &self->base;
    return CHIPD_OK;
}
