/* All that the fuzz targets know of libchipd's insides: the link and the carrier over it, which are
 * replaced by ones that answer at once. */
#include "tests/fuzz/support/scripted_worker.h"

#include "client/lib/job/job.h"

struct input worker_script;

static struct {
    struct carrier base;
    struct ring_state state;
    struct ring ring; /* its cursor counts the replies that have been read */
    void *cookies[CHANNEL_DEPTH];
    uint8_t *request, *reply;
} carrier;

/* In an allocation of its own, so that the sanitizer sees where it ends. */
static chipd_status next_reply(uint8_t **bytes, size_t *size) {
    struct input reply;
    if (!take_field(&worker_script, &(uint64_t){0}, &reply))
        return FAIL(CHIPD_ERR_UNREACHABLE, "the script has ended");
    REQUIRE(*bytes = realloc(*bytes, reply.size + !reply.size));
    memcpy(*bytes, reply.data, *size = reply.size);
    return CHIPD_OK;
}

__typeof__(link_open) __wrap_link_open;
chipd_status __wrap_link_open(struct link *link, const struct endpoint *endpoint,
                              const char *tls_folder) {
    (void)link, (void)endpoint, (void)tls_folder;
    return CHIPD_OK;
}

__typeof__(link_call) __wrap_link_call;
chipd_status __wrap_link_call(struct link *link, const Chipd__Request *request, int patience_ms,
                              struct arena *arena, Chipd__Reply **out) {
    (void)link, (void)request, (void)patience_ms;
    static uint8_t *bytes;
    size_t size = 0;
    TRY(next_reply(&bytes, &size));
    TRY(codec_decode(arena, &chipd__reply__descriptor, bytes, size, out));
    return codec_reply_status(*out);
}

static chipd_status begin(struct carrier *self, size_t head_size, size_t payload_size,
                          size_t reply_payload_size, uint64_t since, void *cookie,
                          struct frame *out) {
    (void)self, (void)since;
    MUST(codec_check_size(head_size, max_u64(payload_size, reply_payload_size)));
    REQUIRE(carrier.request = malloc(codec_joined_size(head_size, payload_size)));
    *out = codec_lay_out(carrier.request, head_size, payload_size);
    carrier.cookies[carrier.state.written % CHANNEL_DEPTH] = cookie;
    return CHIPD_OK;
}

static uint64_t commit(struct carrier *self) {
    free(carrier.request);
    ring_publish(self->replies, carrier.state.written + 1);
    return carrier.state.written;
}

static chipd_status peek(struct carrier *self, struct frame *out, void **cookie) {
    if (!ring_moved_past(self->replies, carrier.ring.cursor))
        return CHIPD_PENDING;
    size_t size = 0;
    TRY(next_reply(&carrier.reply, &size));
    *cookie = carrier.cookies[carrier.ring.cursor % CHANNEL_DEPTH];
    return codec_split(carrier.reply, size, out);
}

static void consume(struct carrier *self) {
    self->replies->cursor++;
}

static void destroy(struct carrier *self) {
    self->replies->cursor = carrier.state.written;
}

__typeof__(nng_carrier_create) __wrap_nng_carrier_create;
chipd_status __wrap_nng_carrier_create(struct link *link, struct carrier **out) {
    (void)link;
    static const struct carrier_ops ops = {begin, commit, NULL, peek, consume, destroy};
    carrier.ring.state = &carrier.state;
    carrier.base = (struct carrier){&ops, &carrier.ring, -1};
    *out = &carrier.base;
    return CHIPD_OK;
}

/* The caller then moves its jobs along by waiting, and no race decides what an input covers. */
__typeof__(helper_wake_if_needed) __wrap_helper_wake_if_needed;
void __wrap_helper_wake_if_needed(chipd_worker *worker) {
    (void)worker;
}
