/* The calling end of a channel. It does the flow control, and matches replies to requests. Only one
 * thread may use it at a time, and nothing here blocks.
 *
 * A request keeps its room in the ring until it is answered. So the executor can read its payload
 * in place, and the next executor can find it after a crash. Later requests step over it. */
#pragma once

#include "core/base/list.h"
#include "proto/channel/channel.h"

struct caller_slot {
    uint64_t id;  /* of its latest request: the slot's index, plus a multiple of CHANNEL_DEPTH */
    void *cookie; /* the owner's pointer for the request; NULL once it is answered */
    uint64_t start, end; /* the request's cursors in its ring */
    size_t reply_span;   /* the bytes that are reserved for its reply */
    struct list link;    /* in `in_flight` or in `free` */
};

struct caller {
    struct channel channel;
    struct list in_flight; /* by rising start */
    struct list free;
    size_t replies_reserved; /* the sum of the reply spans in flight */
    struct caller_slot slots[CHANNEL_DEPTH];
};

/* caller_init() sets up a zeroed caller. The owner then creates or opens `channel`. */
void caller_init(struct caller *caller);
/* caller_begin() reserves room for a request and its reply. The owner fills the record, and passes
 * it to ring_commit(). It returns false if there is no room until more replies have been consumed.
 * `cookie` must not be NULL. */
bool caller_begin(struct caller *caller, size_t head_size, size_t payload_size,
                  size_t reply_payload_size, void *cookie, struct record *record);
/* caller_peek() does as ring_peek() does for the replies, and gives the cookie of the request that
 * the reply answers. It drops a reply that answers no request in flight. */
chipd_status caller_peek(struct caller *caller, struct record *record, void **cookie);
/* caller_consume() frees the room of a reply from caller_peek(), and that of its request. */
void caller_consume(struct caller *caller, const struct record *record);
/* caller_abandon() gives up on one unanswered request, and returns its cookie. It returns NULL if
 * there is none. */
void *caller_abandon(struct caller *caller);

/* caller_idle() says whether every request has been answered. */
static inline bool caller_idle(const struct caller *caller) {
    return list_empty(&caller->in_flight);
}
