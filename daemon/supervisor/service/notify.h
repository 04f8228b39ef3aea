/* Telling systemd how the worker is doing. Without $NOTIFY_SOCKET, none of this does anything. */
#pragma once

#include "daemon/supervisor/tenant/slot.h"

#include <nng/nng.h>

struct notifier {
    struct worker *worker;
    const struct slot_pool *slots;
    char status[512]; /* It is the line that was last sent. */
    bool has_said_ready, has_said_stopping;
    uv_timer_t watchdog_timer;
    nng_socket probe;   /* The watchdog pings the worker through this socket, as a client would. */
    nng_aio *probe_aio; /* It is NULL unless a probe is out. */
};

/* notifier_init() sets up a notifier that has said nothing yet. */
void notifier_init(struct notifier *notifier, const struct slot_pool *slots);

/* notifier_update() sends what has changed. Once the worker is ready, it starts feeding the
 * watchdog. */
void notifier_update(struct notifier *notifier);

/* notifier_begin_reload() says that the worker is reloading. */
void notifier_begin_reload(struct notifier *notifier);

/* notifier_end_reload() says that it is ready again, and whether the reload has failed. */
void notifier_end_reload(struct notifier *notifier);

/* notifier_close_probe() closes the watchdog's connection to the worker, if it has one. */
void notifier_close_probe(struct notifier *notifier);
