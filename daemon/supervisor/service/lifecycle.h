/* The worker's way from starting to stopping, and its hold on the device.
 *
 *     starting -> ready -> draining -> clearing -> parting, if it is to stop
 *                   ^                      |
 *                binding  <-  released  <--+
 */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/service/locks.h"

struct supervisor;

struct lifecycle {
    enum {
        PHASE_STARTING,
        PHASE_READY,
        PHASE_DRAINING, /* what has begun may end */
        PHASE_CLEARING, /* the executors are killed, and have yet to exit */
        PHASE_RELEASED,
        PHASE_BINDING,
        PHASE_PARTING, /* the last replies are leaving */
    } phase;
    bool is_final;
    uint64_t until;              /* the phase lasts no longer */
    uint64_t requests, moved_at; /* that executors had begun, and when that last changed */
    struct list waiters;         /* requests to release, or one to bind */
    struct locks device_locks;
};

void lifecycle_start(struct supervisor *supervisor);
/* Says whether to call it again soon. */
bool lifecycle_look(struct supervisor *supervisor, uint64_t now);
chipd_state lifecycle_state(const struct supervisor *supervisor);
/* Why new work is refused, if it is. */
chipd_status lifecycle_check_serving(const struct supervisor *supervisor);

/* A later call may shorten the time. */
void lifecycle_stop(struct supervisor *supervisor, uint64_t drain_ms);
/* If these succeed, they end the request. */
chipd_status lifecycle_release(struct supervisor *supervisor, struct request *request,
                               uint64_t drain_ms);
chipd_status lifecycle_bind(struct supervisor *supervisor, struct request *request,
                            const char *selector);

/* What spares_open() leads to. */
chipd_status lifecycle_found(struct supervisor *supervisor, const chipd_device_info *device);
void lifecycle_opened(struct supervisor *supervisor, chipd_status status, bool is_another_device);
