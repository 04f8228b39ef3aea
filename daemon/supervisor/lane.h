/* A channel that a tenant's executor serves, with its shared buffers. The supervisor keeps both, to
 * hand them to the next executor. */
#pragma once

#include "core/map.h"
#include "proto/channel.h"

#define MAX_SHARED_BUFFERS 4096

struct lane {
    /* The owner sets these: */
    const struct channel *channel;
    void (*on_broken)(struct lane *); /* it must close the lane, now or soon */
    void (*on_shared)(struct lane *, chipd_status);

    struct tenant *tenant;
    uint64_t id;
    bool resumed;
    struct map shared;
};

chipd_status lane_open(struct lane *lane, struct tenant *tenant);
/* Harmless on one that is not open. */
void lane_close(struct lane *lane);
/* Takes `fd`. If it succeeds, `on_shared` follows once the executor has the buffer. */
chipd_status lane_share(struct lane *lane, uint64_t id, int fd);
void lane_unshare(struct lane *lane, uint64_t id);

/* These are for when there is no executor. The first two answer with the thread's error. */
void lane_fail_request(struct lane *lane, uint64_t request, chipd_status code);
void lane_fail_unread(struct lane *lane, chipd_status code);
/* Tells a new executor about the lane. */
void lane_resend(struct lane *lane);
