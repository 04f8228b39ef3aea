#include "client/lib/transport/transport.h"

#include "core/base/clock.h"
#include "core/base/error.h"

#include <string.h>
#include <sys/eventfd.h>

/* Half of what a worker allows a connection, which counts a reply a little longer than we do. */
#define MAX_IN_FLIGHT 128
/* Four chunks. More only push each other out of the caches. */
#define MAX_BYTES_IN_FLIGHT (5 * MIB)

struct slot {
    struct exchange exchange;
    struct nng_carrier *carrier;
    void *cookie;
    size_t bytes;
};

struct nng_carrier {
    struct carrier base;
    struct link *link;
    struct ring_state answered_count; /* a ring of no bytes, for its cursor and its doorbell */
    struct ring ring;
    struct list answered; /* under the link's lock */
    struct list idle;
    size_t slot_count, bytes_in_flight;
    struct slot *sending, *reading; /* the ones in hand */
    nng_msg *request;
    uint64_t last_tag;
    struct slot slots[MAX_IN_FLIGHT];
};

static struct nng_carrier *self_of(struct carrier *carrier) {
    return (struct nng_carrier *)carrier;
}

static void on_done(struct exchange *exchange) {
    struct nng_carrier *self = ((struct slot *)exchange)->carrier;
    list_append(&self->answered, &exchange->node);
    ring_publish(&self->ring, self->answered_count.written + 1);
}

static chipd_status add_slot(struct nng_carrier *self) {
    if (self->slot_count == MAX_IN_FLIGHT)
        return CHIPD_PENDING;
    struct slot *slot = &self->slots[self->slot_count++];
    slot->carrier = self;
    TRY(exchange_init(&slot->exchange, self->link, on_done));
    list_append(&self->idle, &slot->exchange.node);
    return CHIPD_OK;
}

static chipd_status begin(struct carrier *carrier, size_t head_size, size_t payload_size,
                          size_t reply_payload_size, uint64_t since, void *cookie,
                          struct frame *out) {
    struct nng_carrier *self = self_of(carrier);
    Chipd__Envelope envelope = CHIPD__ENVELOPE__INIT;
    envelope.tag = ++self->last_tag;
    envelope.age_ms = since ? (clock_now() - since) / NS_PER_MS : 0;
    uint8_t trailer[MAX_TRAILER_BYTES];
    size_t trailer_size = codec_pack_trailer(NULL, &envelope, trailer);
    size_t size = codec_joined_size(head_size + trailer_size, payload_size);
    if (self->bytes_in_flight + size + reply_payload_size > MAX_BYTES_IN_FLIGHT)
        return CHIPD_PENDING;
    if (list_empty(&self->idle))
        TRY(add_slot(self));
    if (nng_msg_alloc(&self->request, size))
        return FAIL_NO_MEMORY();
    self->sending = LIST_POP(&self->idle, struct slot, exchange.node);
    self->sending->cookie = cookie;
    self->sending->bytes = size + reply_payload_size;
    self->bytes_in_flight += self->sending->bytes;
    *out = codec_lay_out(nng_msg_body(self->request), head_size + trailer_size, payload_size);
    out->head_size = head_size;
    memcpy(out->head + head_size, trailer, trailer_size);
    return CHIPD_OK;
}

static uint64_t commit(struct carrier *carrier) {
    exchange_start(&self_of(carrier)->sending->exchange, self_of(carrier)->request);
    return self_of(carrier)->last_tag;
}

static chipd_status peek(struct carrier *carrier, struct frame *out, void **cookie) {
    struct nng_carrier *self = self_of(carrier);
    if (!ring_moved_past(&self->ring, self->ring.cursor))
        return CHIPD_PENDING;
    pthread_mutex_lock(&self->link->lock);
    self->reading = LIST_POP(&self->answered, struct slot, exchange.node);
    pthread_mutex_unlock(&self->link->lock);
    nng_msg *reply = self->reading->exchange.reply;
    if (!reply)
        return LINK_LOST(self->link);
    *cookie = self->reading->cookie;
    return codec_split(nng_msg_body(reply), nng_msg_len(reply), out);
}

static void consume(struct carrier *carrier) {
    struct nng_carrier *self = self_of(carrier);
    struct slot *slot = self->reading;
    nng_msg_free(slot->exchange.reply);
    slot->exchange.reply = NULL;
    self->ring.cursor++;
    self->bytes_in_flight -= slot->bytes;
    list_prepend(&self->idle, &slot->exchange.node);
}

static void destroy(struct carrier *carrier) {
    struct nng_carrier *self = self_of(carrier);
    for (size_t i = 0; i < self->slot_count; i++)
        exchange_release(&self->slots[i].exchange);
    close(self->ring.bell);
    free(self);
}

chipd_status nng_carrier_create(struct link *link, struct carrier **out) {
    static const struct carrier_ops ops = {begin, commit, NULL, peek, consume, destroy};
    CLEANUP(close_fd) int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a doorbell");
    struct nng_carrier *self = aligned_alloc(_Alignof(struct nng_carrier), sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    *self = (struct nng_carrier){.base = {&ops, &self->ring, -1},
                                 .link = link,
                                 .ring = {.state = &self->answered_count, .bell = take_fd(&bell)}};
    list_init(&self->answered);
    list_init(&self->idle);
    *out = &self->base;
    return CHIPD_OK;
}
