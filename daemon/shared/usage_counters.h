/* What all the executors of one user are using. The counters are in memory that those executors
 * share, so that labels do not multiply a quota. Each executor writes its own slot, which the
 * supervisor clears when it has gone. Any thread may call these functions. */
#pragma once

#include "core/base/error.h"
#include "proto/channel/channel.h"

#include <inttypes.h>

#define MAX_USER_EXECUTORS 64
/* The supervisor's slot counts, as host memory, the user's shared buffers and the backings of
 * durable tensors. */
#define SUPERVISOR_SLOT 0

enum resource {
    DEVICE_MEMORY,
    HOST_MEMORY, /* shared, pinned, or the copy of a durable tensor */
    REQUESTS,    /* those in flight */
    RESOURCES    /* the number of resources */
};

struct usage_counters {
    _Atomic uint32_t slots_used; /* no slot from this index on has been used */
    _Atomic uint32_t refusals;   /* when this rises, the other executors empty their pools */
    struct usage_slot {
        _Alignas(CACHE_LINE) _Atomic uint64_t used[RESOURCES];
    } slots[1 + MAX_USER_EXECUTORS];
};

/* One process's view of the counters: its own slot, and the user's limits. */
struct quota {
    struct usage_counters *counters;
    struct usage_slot *own;
    _Atomic uint64_t limits[RESOURCES]; /* a reload changes them under other threads */
};

/* quota_used() returns how much of a resource all the user's processes use together. */
static inline uint64_t quota_used(const struct quota *quota, enum resource resource) {
    const struct usage_counters *counters = quota->counters;
    uint64_t sum = 0;
    size_t count = min_u64(counters->slots_used, COUNT_OF(counters->slots));
    for (size_t i = 0; i < count; i++)
        sum += counters->slots[i].used[resource];
    return sum;
}

/* quota_has_room() says whether `more` would stay within the limit. It reserves nothing. */
static inline bool quota_has_room(const struct quota *quota, enum resource resource,
                                  uint64_t more) {
    return range_inside(quota_used(quota, resource), more, quota->limits[resource]);
}

/* quota_give() gives back what this process has taken. */
static inline void quota_give(const struct quota *quota, enum resource resource, uint64_t amount) {
    quota->own->used[resource] -= amount;
}

/* quota_take() reserves device or host memory, or fails with CHIPD_ERR_LIMIT. It adds before it
 * checks, so that two who ask at once cannot both get the last of it. */
static inline chipd_status quota_take(const struct quota *quota, enum resource resource,
                                      uint64_t bytes) {
    quota->own->used[resource] += bytes;
    if (bytes <= quota->limits[resource] && quota_has_room(quota, resource, 0))
        return CHIPD_OK;
    quota_give(quota, resource, bytes);
    quota->counters->refusals++;
    return FAIL(CHIPD_ERR_LIMIT,
                "over the user's quota of %" PRIu64 " MiB of %s memory: %" PRIu64
                " bytes are wanted, and %" PRIu64 " are in use",
                quota->limits[resource] / MIB,
                resource == DEVICE_MEMORY ? "device" : "shared and pinned", bytes,
                quota_used(quota, resource));
}
