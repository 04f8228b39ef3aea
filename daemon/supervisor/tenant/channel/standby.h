/* The supervisor standing by at the executor's end of a channel, while the tenant has no executor.
 * It listens for the first request, so that it can ask for an executor. It also answers the
 * requests that no executor will. */
#pragma once

#include "core/base/error.h"
#include "proto/channel/channel.h"

#include <uv.h>

/* One poller serves the doorbells of all channels that are on standby. */
struct standby_poller {
    int epoll;
    uv_poll_t poll;
};

struct standby;

struct standby_events {
    /* requested() says that the channel holds a request. It may be called again for the same
     * one. */
    void (*requested)(struct standby *standby);
    /* broken() says that the ring makes no sense, or that a doorbell blocks or cannot be polled.
     * The owner then calls standby_disable(). */
    void (*broken)(struct standby *standby);
};

struct standby {
    struct standby_poller *poller;
    const struct channel *channel;
    const struct standby_events *events;
    bool is_polled;
    bool is_disabled;
};

/* standby_poller_open() starts the poller on the loop. It lasts until the process exits. */
chipd_status standby_poller_open(struct standby_poller *poller, uv_loop_t *loop);

/* standby_init() sets up a standby that is not polling yet, and that borrows the other
 * arguments. */
void standby_init(struct standby *standby, struct standby_poller *poller,
                  const struct channel *channel, const struct standby_events *events);

/* standby_start() waits for a request. If one is there already, it calls requested() at once. It
 * accepts a standby that has been started. */
void standby_start(struct standby *standby);

/* standby_stop() leaves the channel to an executor. It accepts a standby that is not started. */
void standby_stop(struct standby *standby);

/* standby_disable() keeps the standby from heeding requests or touching doorbells ever again. */
void standby_disable(struct standby *standby);

/* standby_has_replied() returns whether the replies have been published up to a cursor. */
bool standby_has_replied(const struct standby *standby, uint64_t reply_end);

/* standby_consume_request() takes a request off the ring if it is still the next one there. An
 * executor journals a request before it takes it off, and no request may be read twice. */
void standby_consume_request(struct standby *standby, uint64_t request);

/* standby_fail_request() answers one request with the thread's error. `has_marked` tells the client
 * that what the request was writing in place is marked. */
void standby_fail_request(struct standby *standby, uint64_t request, chipd_status code,
                          bool has_marked);

/* standby_fail_unread() answers the requests that are still on the ring with an error. */
void standby_fail_unread(struct standby *standby, const struct saved_error *error);

/* standby_wake_client() rings the client's doorbell. An executor may have died after it took the
 * client's wish to be woken, and before it rang. */
void standby_wake_client(struct standby *standby);
