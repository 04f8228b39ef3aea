/* The operations of a transport, on exchanges over the link. */
#include "client/lib/transport/nng_transport.h"

#include "core/base/clock.h"
#include "core/base/error.h"

#include <string.h>
#include <sys/eventfd.h>

/* This is half of what a worker allows a connection, since the worker counts a request as in flight
 * for a little longer than the client does. */
#define MAX_IN_FLIGHT 128
/* Four chunks fit into this. More only push each other out of the caches. */
#define MAX_BYTES_IN_FLIGHT (5 * MIB)

/* A slot holds one request in flight. */
struct slot {
    struct exchange exchange;
    struct nng_transport *transport;
    void *cookie;
    size_t bytes; /* what it adds to `bytes_in_flight` */
};

struct nng_transport {
    struct transport base;
    struct link *link;
    /* The ring has no bytes. Its cursors count replies, so that a thread waits as on a channel. */
    struct ring_state answered_count;
    struct ring ring;
    struct list answered; /* slots with a reply to read; the link's lock guards this list */
    struct list idle;
    size_t slot_count; /* the slots that have been set up */
    size_t bytes_in_flight;
    struct slot *sending; /* between begin() and commit() */
    nng_msg *request;     /* the message of `sending` */
    struct slot *reading; /* between peek() and consume() */
    uint64_t last_tag;
    struct slot slots[MAX_IN_FLIGHT];
};

static struct nng_transport *self_of(struct transport *transport) {
    return CONTAINER_OF(transport, struct nng_transport, base);
}

static void on_done(struct exchange *exchange) {
    struct nng_transport *self = CONTAINER_OF(exchange, struct slot, exchange)->transport;
    list_append(&self->answered, &exchange->node);
    ring_publish(&self->ring, self->answered_count.written + 1);
}

/* add_slot() sets up one more idle slot, or returns CHIPD_PENDING if all are in flight. */
static chipd_status add_slot(struct nng_transport *self) {
    if (self->slot_count == MAX_IN_FLIGHT)
        return CHIPD_PENDING;
    struct slot *slot = &self->slots[self->slot_count++];
    slot->transport = self;
    TRY(exchange_init(&slot->exchange, self->link, on_done));
    list_append(&self->idle, &slot->exchange.node);
    return CHIPD_OK;
}

static chipd_status begin(struct transport *transport, const struct transport_request *request,
                          struct frame *out) {
    struct nng_transport *self = self_of(transport);
    Chipd__Envelope envelope = CHIPD__ENVELOPE__INIT;
    envelope.tag = ++self->last_tag;
    envelope.age_ms = request->since ? (clock_now() - request->since) / NS_PER_MS : 0;
    uint8_t trailer[MAX_TRAILER_BYTES];
    size_t trailer_size = codec_pack_trailer(NULL, &envelope, trailer);
    size_t head_size = request->head_size;
    size_t size = codec_joined_size(head_size + trailer_size, request->payload_size);
    if (self->bytes_in_flight + size + request->reply_payload_size > MAX_BYTES_IN_FLIGHT)
        return CHIPD_PENDING;
    if (list_empty(&self->idle))
        TRY(add_slot(self));
    if (nng_msg_alloc(&self->request, size))
        return FAIL_NO_MEMORY();
    self->sending = LIST_POP(&self->idle, struct slot, exchange.node);
    self->sending->cookie = request->cookie;
    self->sending->bytes = size + request->reply_payload_size;
    self->bytes_in_flight += self->sending->bytes;
    *out =
        codec_lay_out(nng_msg_body(self->request), head_size + trailer_size, request->payload_size);
    out->head_size = head_size;
    memcpy(out->head + head_size, trailer, trailer_size);
    return CHIPD_OK;
}

static uint64_t commit(struct transport *transport) {
    struct nng_transport *self = self_of(transport);
    exchange_start(&self->sending->exchange, self->request);
    return self->last_tag;
}

static chipd_status peek(struct transport *transport, struct frame *out, void **cookie) {
    struct nng_transport *self = self_of(transport);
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

static void consume(struct transport *transport) {
    struct nng_transport *self = self_of(transport);
    struct slot *slot = self->reading;
    nng_msg_free(slot->exchange.reply);
    slot->exchange.reply = NULL;
    self->ring.cursor++;
    self->bytes_in_flight -= slot->bytes;
    list_prepend(&self->idle, &slot->exchange.node);
}

static void destroy(struct transport *transport) {
    struct nng_transport *self = self_of(transport);
    for (size_t i = 0; i < self->slot_count; i++)
        exchange_release(&self->slots[i].exchange);
    close(self->ring.bell);
    free(self);
}

chipd_status nng_transport_create(struct link *link, struct transport **out) {
    static const struct transport_ops ops = {
        .begin = begin, .commit = commit, .peek = peek, .consume = consume, .destroy = destroy};
    CLEANUP(close_fd) int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a doorbell");
    struct nng_transport *self = aligned_alloc(_Alignof(struct nng_transport), sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    *self =
        (struct nng_transport){.base = {.ops = &ops, .replies = &self->ring, .hangup_fd = -1},
                               .link = link,
                               .ring = {.state = &self->answered_count, .bell = take_fd(&bell)}};
    list_init(&self->answered);
    list_init(&self->idle);
    *out = &self->base;
    return CHIPD_OK;
}
