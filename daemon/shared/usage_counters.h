/* What all the executors of one user are using, in memory that they share, so that labels do not
 * multiply a quota. Each writes its own slot, which the supervisor clears when it has gone. */
#pragma once

#include "core/base/error.h"
#include "proto/channel/channel.h"

#include <inttypes.h>

#define MAX_USER_EXECUTORS 64
/* Its host memory is the user's shared buffers, and the backings of durable tensors. */
#define SUPERVISOR_SLOT 0

enum resource {
    DEVICE_MEMORY,
    HOST_MEMORY, /* shared, pinned, or the copy of a durable tensor */
    REQUESTS,
    RESOURCES
};

struct usage_counters {
    _Atomic uint32_t slots_used;
    _Atomic uint32_t refusals; /* on which the others empty their pools */
    struct usage_slot {
        _Alignas(CACHE_LINE) _Atomic uint64_t used[RESOURCES];
    } slots[1 + MAX_USER_EXECUTORS];
};

/* One process's hold on it. */
struct quota {
    struct usage_counters *counters;
    struct usage_slot *own;
    _Atomic uint64_t limits[RESOURCES]; /* a reload changes them under other threads */
};

static inline uint64_t quota_used(const struct quota *quota, enum resource resource) {
    const struct usage_counters *counters = quota->counters;
    uint64_t sum = 0;
    for (size_t i = min_u64(counters->slots_used, COUNT_OF(counters->slots)); i--;)
        sum += counters->slots[i].used[resource];
    return sum;
}

static inline bool quota_has_room(const struct quota *quota, enum resource resource,
                                  uint64_t more) {
    return range_inside(quota_used(quota, resource), more, quota->limits[resource]);
}

static inline void quota_give(const struct quota *quota, enum resource resource, uint64_t amount) {
    quota->own->used[resource] -= amount;
}

/* Of memory. Adding first keeps two that ask at once from both getting the last of it. */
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
