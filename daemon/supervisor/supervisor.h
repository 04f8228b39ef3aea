/* The supervisor: the process that clients connect to. It holds all that must outlive an executor,
 * and loads no driver. Everything in this folder runs on the libuv loop, unless it says otherwise.
 */
#pragma once

#include "daemon/settings.h"
#include "daemon/supervisor/attach.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/spares.h"
#include "daemon/supervisor/tenant.h"

struct supervisor {
    const struct settings *settings;
    uv_loop_t loop;
    uint64_t started; /* clock_now() */
    struct listener listener;
    struct attach_socket attach_sockets[MAX_ENDPOINTS];
    struct spares spares;
    struct doorbells doorbells;
    struct map users; /* by uid */
    struct list tenants;
    struct map connections; /* by nng pipe */
    struct arena scratch;   /* for the request in hand */

    uv_signal_t signals[2];
    uv_poll_t lifeline;
    uv_timer_t tick, idle_timer;
    bool active; /* since the idle timer last fired */
    bool stopping;
    chipd_status outcome;
};

/* Serves until a signal ends it, or fails to start and logs why. */
chipd_status supervisor_run(const struct settings *settings);

/* Has it look at all tenants and spares: as soon as the loop is free, and then every 50 ms while
 * any needs that. Executors are handed out and tenants freed only then. */
void supervisor_look_soon(struct supervisor *supervisor);
/* Puts off giving memory back, which an idle supervisor does once. */
void supervisor_note_activity(struct supervisor *supervisor);
