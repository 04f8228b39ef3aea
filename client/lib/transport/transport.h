/* A transport carries runs and copies to the executor, over a channel or over nng. Requests take
 * effect in the order in which they are committed. Replies come in any order.
 *
 * One thread at a time may call the operations, and none of them blocks. */
#pragma once

#include "proto/channel/channel.h"

struct transport {
    const struct transport_ops *ops;
    /* This ring has moved past its cursor while there are replies to read. A waiting thread spins
     * on it and sleeps on its bell, and needs no lock for that. */
    struct ring *replies;
    int hangup_fd; /* it polls as hung up when the worker is lost; -1 if there is none */
};

/* What a transport must know of a request to make room for it and for its reply. */
struct transport_request {
    size_t head_size, payload_size, reply_payload_size;
    uint64_t since; /* when the request's timeout began, or 0 */
    void *cookie;   /* peek() returns it with the reply */
};

struct transport_ops {
    /* begin() returns a frame for the caller to fill. It returns CHIPD_PENDING if there is no room
     * until more replies have been consumed. */
    chipd_status (*begin)(struct transport *, const struct transport_request *, struct frame *out);
    /* commit() sends the frame of the last begin(), and returns the request's tag, which is not 0.
     */
    uint64_t (*commit)(struct transport *);
    /* cancel() asks the executor to stop the request with this tag. It is optional: without it, the
     * supervisor must be sent a Cancel request with the tag. */
    void (*cancel)(struct transport *, uint64_t tag);
    /* peek() lends the next reply until consume(), or returns CHIPD_PENDING. After any other
     * failure the transport is of no more use. */
    chipd_status (*peek)(struct transport *, struct frame *out, void **cookie);
    /* consume() drops the reply of the last peek(). */
    void (*consume)(struct transport *);
    /* destroy() frees the transport. The link must have been closed. */
    void (*destroy)(struct transport *);
};
