/* The calling end of a channel: flow control, and matching replies to requests. A request keeps its
 * room in the ring until it is answered, so the executor can read its payload in place, and a
 * successor can find it. Later ones step over it. One thread at a time. */
#pragma once

#include "core/base/list.h"
#include "proto/channel/channel.h"

struct caller_slot {
    uint64_t id;         /* of its latest request: its index, plus a multiple of their number */
    void *cookie;        /* NULL once answered */
    uint64_t start, end; /* of the request */
    size_t reply_span;
    struct list link;
};

struct caller {
    struct channel channel;
    struct list in_flight; /* by rising start */
    struct list free;
    size_t replies_reserved; /* bytes */
    struct caller_slot slots[CHANNEL_DEPTH];
};

/* On a zeroed one. Then create or open `channel`. */
void caller_init(struct caller *caller);
/* False if there is no room until more replies have been consumed. Otherwise fill the record and
 * pass it to ring_commit(). `cookie` is not NULL. */
bool caller_begin(struct caller *caller, size_t head_size, size_t payload_size,
                  size_t reply_payload_size, void *cookie, struct record *record);
/* As ring_peek(), with the cookie of the request that the reply answers. */
chipd_status caller_peek(struct caller *caller, struct record *record, void **cookie);
void caller_consume(struct caller *caller, const struct record *record);
/* Gives up on an unanswered request, and returns its cookie; NULL if there is none. */
void *caller_abandon(struct caller *caller);

static inline bool caller_idle(const struct caller *caller) {
    return list_empty(&caller->in_flight);
}
