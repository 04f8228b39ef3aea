#include "client/lib/transport/transport.h"

#include "core/base/error.h"
#include "proto/channel/caller.h"

#include <errno.h>
#include <sys/socket.h>

struct channel_carrier {
    struct carrier base;
    struct caller caller;
    struct record request, reply; /* the ones in hand */
};

static struct channel_carrier *self_of(struct carrier *carrier) {
    return (struct channel_carrier *)carrier;
}

static chipd_status begin(struct carrier *carrier, size_t head_size, size_t payload_size,
                          size_t reply_payload_size, uint64_t since, void *cookie,
                          struct frame *out) {
    struct channel_carrier *self = self_of(carrier);
    if (!caller_begin(&self->caller, head_size, payload_size, reply_payload_size, cookie,
                      &self->request))
        return CHIPD_PENDING;
    record_set_since(&self->request, since);
    *out = self->request.frame;
    return CHIPD_OK;
}

static uint64_t commit(struct carrier *carrier) {
    ring_commit(&self_of(carrier)->caller.channel.requests, &self_of(carrier)->request);
    return self_of(carrier)->request.id;
}

static void cancel(struct carrier *carrier, uint64_t tag) {
    channel_cancel(&self_of(carrier)->caller.channel, tag);
    bell_ring(self_of(carrier)->caller.channel.requests.bell);
}

static chipd_status peek(struct carrier *carrier, struct frame *out, void **cookie) {
    struct channel_carrier *self = self_of(carrier);
    TRY(caller_peek(&self->caller, &self->reply, cookie));
    *out = self->reply.frame;
    return CHIPD_OK;
}

static void consume(struct carrier *carrier) {
    caller_consume(&self_of(carrier)->caller, &self_of(carrier)->reply);
}

static void destroy(struct carrier *carrier) {
    channel_close(&self_of(carrier)->caller.channel);
    free(carrier);
}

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

chipd_status channel_carrier_create(const struct endpoint *endpoint,
                                    const ProtobufCBinaryData *token, int *socket,
                                    struct carrier **out) {
    static const struct carrier_ops ops = {begin, commit, cancel, peek, consume, destroy};
    struct channel_carrier *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    caller_init(&self->caller);
    chipd_status status = attach(endpoint, token, socket, &self->caller.channel);
    if (status) {
        close_fd(socket);
        free(self);
        error_prepend("cannot get a channel");
        return status;
    }
    self->base = (struct carrier){&ops, &self->caller.channel.replies, *socket};
    *out = &self->base;
    return CHIPD_OK;
}
