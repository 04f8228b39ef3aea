/* The supervisor: the process that clients connect to. It holds all that must outlive an executor,
 * and loads no driver. Everything in this folder runs on the libuv loop, unless it says otherwise.
 */
#pragma once

#include "daemon/settings/settings.h"
#include "daemon/supervisor/attach.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/service/http.h"
#include "daemon/supervisor/service/lifecycle.h"
#include "daemon/supervisor/service/notify.h"
#include "daemon/supervisor/spares.h"
#include "daemon/supervisor/tenant.h"

struct supervisor {
    const struct settings *settings; /* one of the next two; keep no pointer to it */
    const struct settings *first_settings;
    struct settings *reloaded_settings;
    bool reload_has_failed;
    uv_loop_t loop;
    uint64_t started; /* clock_now() */
    time_t started_on;
    struct lifecycle lifecycle;
    struct locks socket_locks;
    struct notifier notifier;
    struct http http;
    struct listener listener;
    struct attach_socket attach_sockets[MAX_ENDPOINTS];
    struct spares spares;
    struct doorbells doorbells;
    struct list users, tenants;
    struct totals departed; /* of the tenants that have gone */
    struct map connections; /* by nng pipe */
    struct arena scratch;   /* for the request in hand */

    uv_signal_t signals[3];
    uv_poll_t lifeline;
    uv_timer_t tick, idle_timer, silence_timer;
    bool active; /* since the idle timer last fired */
    bool has_exited;
    chipd_status outcome;
};

/* Serves until a signal ends it, or fails to start and logs why. */
chipd_status supervisor_run(const struct settings *settings);

/* For the lifecycle. The second has the thread's error. The third closes the sockets and stops the
 * loop. */
chipd_status supervisor_listen(struct supervisor *supervisor);
void supervisor_conclude_start(struct supervisor *supervisor, chipd_status status);
void supervisor_exit(struct supervisor *supervisor);
/* service/reload.c */
void supervisor_reload(struct supervisor *supervisor);

/* Has it look at all tenants and spares: as soon as the loop is free, and then every 50 ms while
 * any needs that. Executors are handed out and tenants freed only then. */
void supervisor_look_soon(struct supervisor *supervisor);
/* Puts off giving memory back, which an idle supervisor does once. */
void supervisor_note_activity(struct supervisor *supervisor);
