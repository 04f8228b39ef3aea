/* Telling systemd how the worker is doing. Without $NOTIFY_SOCKET, none of this does anything. */
#pragma once

#include <chipd/types.h>

#include <nng/nng.h>
#include <uv.h>

struct supervisor;

struct notifier {
    char status[512]; /* as last sent */
    bool has_said_ready, has_said_stopping;
    uv_timer_t watchdog;
    nng_socket probe;
    nng_aio *sending;
};

/* Sends what has changed. Once the worker is ready, it starts feeding the watchdog. */
void notify_state(struct supervisor *supervisor);
/* Around a reload. */
void notify_reloading(struct supervisor *supervisor);
void notify_reloaded(struct supervisor *supervisor);
void notifier_close(struct notifier *notifier);
