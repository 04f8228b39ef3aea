/* What carries runs and copies to the executor: nng, or a channel. Requests take effect in the
 * order committed; replies come in any. Call the operations under the worker's lock. */
#pragma once

#include "client/lib/transport/link.h"
#include "proto/channel/channel.h"

struct carrier {
    const struct carrier_ops *ops;
    /* Has moved past its cursor while there are replies to read. It is how a waiter, without the
     * lock, spins and sleeps. */
    struct ring *replies;
    int hangup; /* a descriptor that reports the worker's loss, or -1 */
};

struct carrier_ops {
    /* Gives room to fill, or CHIPD_PENDING until more replies have been consumed. `since` is when
     * the request's timeout began, or 0. */
    chipd_status (*begin)(struct carrier *, size_t head_size, size_t payload_size,
                          size_t reply_payload_size, uint64_t since, void *cookie,
                          struct frame *out);
    /* Returns the request's tag. */
    uint64_t (*commit)(struct carrier *);
    /* NULL if it takes a Cancel request with the tag. */
    void (*cancel)(struct carrier *, uint64_t tag);
    /* The next reply, or CHIPD_PENDING. After any other failure the carrier is of no more use. */
    chipd_status (*peek)(struct carrier *, struct frame *out, void **cookie);
    void (*consume)(struct carrier *);
    /* After the link is closed. */
    void (*destroy)(struct carrier *);
};

chipd_status nng_carrier_create(struct link *link, struct carrier **out);
/* `*socket` becomes the caller's, for sharing buffers, and must outlive the carrier. */
chipd_status channel_carrier_create(const struct endpoint *endpoint,
                                    const ProtobufCBinaryData *token, int *socket,
                                    struct carrier **out);
