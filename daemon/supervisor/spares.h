/* Executors that have no tenant yet, and the tenants that wait for one. A spare has run no client's
 * code, so what it says of the device and of its confinement can be believed. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "proto/convert.h"

struct supervisor;

struct spares {
    struct supervisor *supervisor;
    char selector[128];
    /* As the first one after a bind found them. The second is for a bind that may yet fail. */
    struct device_list devices, found;
    struct arena arena, found_arena;
    enum {
        SPARES_CLOSED,
        SPARES_OPENING,
        SPARES_OPEN
    } stage;
    char unconfined[256]; /* why they are, or "" */

    struct list starting, ready; /* of processes */
    size_t starting_count, ready_count;
    struct list waiting; /* of tenants */
    size_t assigned;     /* executors that have a tenant */
    uint64_t handed_out, refill_at;

    struct saved_error failure; /* why none starts, until one does */
    unsigned failed_starts;     /* in a row */
    uint64_t retry_at;
};

void spares_init(struct spares *spares, struct supervisor *supervisor);
/* Starts an executor on the device; with NULL, on the last one. lifecycle_found() follows unless
 * none matches, and then lifecycle_opened() in any case. */
void spares_open(struct spares *spares, const char *selector);
/* Kills those that have no tenant, and hands out no more. */
void spares_close(struct spares *spares);
/* Hands executors out, and starts more. Says whether to call it again soon. */
bool spares_look(struct spares *spares, uint64_t now);

static inline const chipd_device_info *spares_device(const struct spares *spares) {
    return spares->devices.all[spares->devices.bound];
}
