/* The calling end of a channel: flow control, and matching replies to requests. A request keeps its
 * room in the ring until it is answered, so the executor can read its payload in place, and a
 * successor can find it. One thread at a time. */
#pragma once

#include "proto/channel.h"

struct caller_slot {
    void *cookie; /* NULL once answered */
    uint64_t end; /* of the request */
    size_t reply_span;
};

/* Zero it, then create or open `channel`. */
struct caller {
    struct channel channel;
    uint64_t next_id, oldest_id;
    uint64_t requests_freed; /* a cursor */
    size_t replies_reserved; /* bytes */
    struct caller_slot slots[CHANNEL_DEPTH];
};

/* False if there is no room until more replies have been consumed. Otherwise fill the record and
 * pass it to ring_commit(). `cookie` is not NULL. */
bool caller_begin(struct caller *caller, size_t head_size, size_t payload_size,
                  size_t reply_payload_size, void *cookie, struct record *record);
/* As ring_peek(), with the cookie of the request that the reply answers. */
chipd_status caller_peek(struct caller *caller, struct record *record, void **cookie);
void caller_consume(struct caller *caller, const struct record *record);
/* Gives up on the oldest unanswered request, and returns its cookie; NULL if there is none. */
void *caller_abandon(struct caller *caller);

static inline bool caller_idle(const struct caller *caller) {
    return caller->next_id == caller->oldest_id;
}
