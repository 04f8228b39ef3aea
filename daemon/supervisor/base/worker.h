/* What every part of the supervisor may know about the worker as a whole: the loop, the settings,
 * the device and the worker's state. Any part may also ask here for a tick, which is the periodic
 * pass in which the supervisor does whatever no single event triggers. */
#pragma once

#include "core/base/error.h"
#include "daemon/settings/settings.h"
#include "proto/convert.h"

#include <uv.h>

/* Only service/lifecycle.c changes the state. */
enum worker_state {
    WORKER_STARTING, /* The first executor is opening the device. */
    WORKER_READY,
    WORKER_DRAINING, /* New work is refused, and work that has begun may end. */
    WORKER_CLEARING, /* The executors have been killed, and have yet to exit. */
    WORKER_RELEASED, /* The worker answers requests, but has no device. */
    WORKER_BINDING,  /* An executor is opening the device that an operator has asked for. */
    WORKER_FLUSHING, /* The last replies are leaving. */
    WORKER_STOPPED,
};

struct worker;

struct worker_events {
    /* tick() does the periodic work, and returns whether it wants to be called again soon. */
    bool (*tick)(struct worker *worker, uint64_t now);
    /* idle() is called once when clients have been quiet for a second. */
    void (*idle)(struct worker *worker);
};

struct worker {
    uv_loop_t loop;
    const struct settings *settings; /* A reload frees these, so keep no pointer into them. */
    bool reload_has_failed;          /* The settings on disk were refused at the last reload. */
    uint64_t started_at;             /* by clock_now() */
    time_t started_at_unix;
    enum worker_state state;
    bool is_stopping; /* The process exits once it has given up the device. */

    /* process/spares.c writes these three, from what new executors report. */
    struct device_list devices;
    char unconfined_reason[256];      /* Why executors are not confined, or "" if they are. */
    struct saved_error start_failure; /* Why no executor starts, until one does. */

    const struct worker_events *events;
    uv_timer_t tick_timer, idle_timer;
    bool was_active; /* A client has been active since the idle timer last fired. */
};

/* worker_init() sets up the loop, in the state WORKER_STARTING. It borrows both arguments. */
chipd_status worker_init(struct worker *worker, const struct settings *settings,
                         const struct worker_events *events);

/* worker_set_state() changes the state, and asserts that the change is a legal one. */
void worker_set_state(struct worker *worker, enum worker_state next);

/* worker_public_state() returns the coarser state that clients, metrics and systemd are shown. */
chipd_state worker_public_state(const struct worker *worker);

/* worker_check_serving() fails with the reason if the worker takes no new work. */
chipd_status worker_check_serving(const struct worker *worker);

/* worker_request_tick() schedules a tick for as soon as the loop is free. Ticks then repeat every
 * 50 ms for as long as some part wants one. Executors are assigned, and tenants are freed, only in
 * a tick. */
void worker_request_tick(struct worker *worker);

/* worker_note_activity() puts off the event idle(). */
void worker_note_activity(struct worker *worker);

/* worker_has_lost_device() returns whether executors fail to open the device that it had. */
static inline bool worker_has_lost_device(const struct worker *worker) {
    return worker->start_failure.code == CHIPD_ERR_NO_DEVICE;
}

/* worker_device() returns the device that the worker has, or had last. The worker listens only
 * once it has found one, so code that serves a client may always call this. */
static inline const chipd_device_info *worker_device(const struct worker *worker) {
    assert(worker->devices.count);
    return worker->devices.all[worker->devices.bound];
}
