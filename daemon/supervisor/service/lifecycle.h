/* The worker's way from starting to stopping, and its hold on the device. This module makes all
 * changes of the worker's state. The usual ones are these:
 *
 *     STARTING -> READY -> DRAINING -> CLEARING -> FLUSHING -> STOPPED
 *                   ^                      |
 *                BINDING  <-  RELEASED  <--+
 */
#pragma once

#include "daemon/supervisor/rpc/server.h"
#include "daemon/supervisor/service/http.h"
#include "daemon/supervisor/service/locks.h"

struct lifecycle {
    struct worker *worker;
    struct tenant_table *tenants;
    struct server *server;
    struct http *http;
    struct locks device_locks;
    chipd_status start_status; /* It says why the worker has failed to start, if it has. */

    uint64_t deadline;   /* Draining, clearing and flushing each end by this time. */
    struct list waiters; /* These are requests to release the device, or one request to bind. */

    /* While the worker drains, these two show whether clients are still at work. */
    uint64_t requests_begun;
    uint64_t progress_at;
};

/* lifecycle_start() begins to open the device. The server and the HTTP pages start to listen once
 * the device has been found. The lifecycle borrows all arguments. */
void lifecycle_start(struct lifecycle *lifecycle, struct tenant_table *tenants,
                     struct server *server, struct http *http);

/* lifecycle_stop() has the worker stop, and gives runs `drain_ms` to end. A later call may shorten
 * that time. */
void lifecycle_stop(struct lifecycle *lifecycle, uint64_t drain_ms);

/* lifecycle_tick() moves on from a state whose work is done or whose time is up. It returns whether
 * it wants another tick. */
bool lifecycle_tick(struct lifecycle *lifecycle, uint64_t now);

/* lifecycle_device_handlers() returns the handlers of the requests Release and Bind. */
struct device_handlers lifecycle_device_handlers(struct lifecycle *lifecycle);
