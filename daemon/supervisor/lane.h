/* A channel that a tenant's executor serves, with its shared buffers. The supervisor keeps both, to
 * hand them to the next executor. */
#pragma once

#include "core/base/error.h"
#include "core/base/map.h"
#include "proto/channel/channel.h"

#include <uv.h>

#define MAX_SHARED_BUFFERS 4096

struct lane {
    /* The owner sets these: */
    const struct channel *channel;
    uint32_t pipe; /* of its connection */
    void (*on_shared)(struct lane *, chipd_status);

    struct tenant *tenant;
    uint64_t id;
    bool resumed;
    bool is_awaited, is_cut_off;
    uint64_t cancelled_before; /* as in the channel, where the client could take it back */
    struct map shared, opened; /* the second is the inventory's */
};

chipd_status lane_open(struct lane *lane, struct tenant *tenant);
/* Harmless on one that is not open. */
void lane_close(struct lane *lane);
/* Closes its connection, soon. */
void lane_cut_off(struct lane *lane);

/* Takes `fd`. If it succeeds, `on_shared` follows once the executor has the buffer. */
chipd_status lane_share(struct lane *lane, uint64_t id, bool is_temporary, int fd);
void lane_unshare(struct lane *lane, uint64_t id);
/* NULL if there is none. */
struct buffer_metadata *lane_find_shared(const struct lane *lane, uint64_t id);
/* Tells a new executor about the lane. */
void lane_resend(struct lane *lane);

/* All that it has sent; and with the second, all that it will. Then call watch_cancel(). */
void lane_cancel_sent(struct lane *lane);
void lane_cancel_for_good(struct lane *lane);
bool lane_is_cancelled(const struct lane *lane, uint64_t request, uint64_t cursor);

/* ---- stand_in.c: the supervisor at the executor's end, while there is none ---- */

/* The bells of the lanes whose tenants have no executor. */
struct doorbells {
    int epoll;
    uv_poll_t poll;
};

chipd_status doorbells_open(struct doorbells *doorbells, uv_loop_t *loop);
/* Wakes the tenant when the lane has a request. */
void lane_await_request(struct lane *lane);
void lane_stop_awaiting(struct lane *lane);

bool lane_has_replied(const struct lane *lane, uint64_t reply_end);
/* A request is journalled before it leaves the ring, and must not be read a second time. */
void lane_take_off_ring(struct lane *lane, uint64_t request);
/* With the thread's error. */
void lane_fail_request(struct lane *lane, uint64_t request, chipd_status code, bool has_marked);
void lane_fail_unread(struct lane *lane, const struct saved_error *error);
/* An executor may have died between taking the client's wish for the bell and ringing it. */
void lane_ring_client(struct lane *lane);
