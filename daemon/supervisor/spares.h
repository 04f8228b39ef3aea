/* Executors that have no tenant yet, and the tenants that wait for one. A spare has run no client's
 * code, so what it says of the device and of its confinement can be believed. */
#pragma once

#include "core/error.h"
#include "core/list.h"
#include "proto/convert.h"

struct supervisor;

struct spares {
    struct supervisor *supervisor;
    const char *selector;
    struct device_list devices; /* as the first one found them */
    struct arena arena;
    char unconfined[256]; /* why they are, or "" */

    struct list starting, ready; /* of processes */
    size_t starting_count, ready_count;
    struct list waiting; /* of tenants */
    size_t assigned;     /* executors that have a tenant */
    uint64_t handed_out, refill_at;

    struct saved_error failure; /* why none starts, until one does */
    unsigned failed_starts;     /* in a row */
    uint64_t retry_at;
    void (*on_first)(struct supervisor *, chipd_status);
};

/* `on_first` is called once, when the first executor has the device or has failed. */
void spares_start(struct spares *spares, struct supervisor *supervisor,
                  void (*on_first)(struct supervisor *, chipd_status));
/* Hands executors out, and starts more. Says whether to call it again soon. */
bool spares_look(struct spares *spares, uint64_t now);

static inline const chipd_device_info *spares_device(const struct spares *spares) {
    return spares->devices.all[spares->devices.bound];
}
