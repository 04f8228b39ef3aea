/* This file replaces libchipd's link, and the transport over it, with ones that answer at once from
 * a script. */
#include "tests/fuzz/support/scripted_worker.h"

#include "client/lib/job/waiting.h"
#include "client/lib/transport/nng_transport.h"

struct input worker_script;

static struct {
    struct transport base;
    struct ring_state state;
    struct ring ring; /* its cursor counts the replies that have been read */
    void *cookies[CHANNEL_DEPTH];
    uint8_t *request, *reply;
} transport;

/* next_reply() copies the script's next field into an allocation of just that size, so that the
 * sanitizer sees where it ends. */
static chipd_status next_reply(uint8_t **bytes, size_t *size) {
    struct input reply;
    if (!take_field(&worker_script, &(uint64_t){0}, &reply))
        return FAIL(CHIPD_ERR_UNREACHABLE, "the script has ended");
    *bytes = realloc(*bytes, max_u64(reply.size, 1));
    REQUIRE(*bytes);
    memcpy(*bytes, reply.data, reply.size);
    *size = reply.size;
    return CHIPD_OK;
}

__typeof__(link_open) __wrap_link_open;
chipd_status __wrap_link_open(struct link *link, const struct endpoint *endpoint,
                              const char *tls_folder) {
    (void)link;
    (void)endpoint;
    (void)tls_folder;
    return CHIPD_OK;
}

__typeof__(link_call) __wrap_link_call;
chipd_status __wrap_link_call(struct link *link, const Chipd__Request *request, int timeout_ms,
                              struct arena *arena, Chipd__Reply **out) {
    (void)link;
    (void)request;
    (void)timeout_ms;
    static uint8_t *bytes;
    size_t size = 0;
    TRY(next_reply(&bytes, &size));
    TRY(codec_decode(arena, &chipd__reply__descriptor, bytes, size, out));
    return codec_reply_status(*out);
}

static chipd_status begin(struct transport *self, const struct transport_request *request,
                          struct frame *out) {
    (void)self;
    MUST(codec_check_size(request->head_size,
                          max_u64(request->payload_size, request->reply_payload_size)));
    transport.request = malloc(codec_joined_size(request->head_size, request->payload_size));
    REQUIRE(transport.request);
    *out = codec_lay_out(transport.request, request->head_size, request->payload_size);
    transport.cookies[transport.state.written % CHANNEL_DEPTH] = request->cookie;
    return CHIPD_OK;
}

static uint64_t commit(struct transport *self) {
    free(transport.request);
    ring_publish(self->replies, transport.state.written + 1);
    return transport.state.written;
}

static chipd_status peek(struct transport *self, struct frame *out, void **cookie) {
    if (!ring_moved_past(self->replies, transport.ring.cursor))
        return CHIPD_PENDING;
    size_t size = 0;
    TRY(next_reply(&transport.reply, &size));
    *cookie = transport.cookies[transport.ring.cursor % CHANNEL_DEPTH];
    return codec_split(transport.reply, size, out);
}

static void consume(struct transport *self) {
    self->replies->cursor++;
}

static void destroy(struct transport *self) {
    self->replies->cursor = transport.state.written;
}

__typeof__(nng_transport_create) __wrap_nng_transport_create;
chipd_status __wrap_nng_transport_create(struct link *link, struct transport **out) {
    (void)link;
    static const struct transport_ops ops = {
        .begin = begin, .commit = commit, .peek = peek, .consume = consume, .destroy = destroy};
    transport.ring.state = &transport.state;
    transport.base = (struct transport){.ops = &ops, .replies = &transport.ring, .hangup_fd = -1};
    *out = &transport.base;
    return CHIPD_OK;
}

/* There is no helper thread. The caller moves its jobs along by waiting, and no race decides what
 * an input covers. */
__typeof__(helper_wake_if_needed) __wrap_helper_wake_if_needed;
void __wrap_helper_wake_if_needed(struct job_queue *queue) {
    (void)queue;
}
