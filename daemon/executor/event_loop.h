/* The event loop. While there is work, it polls rings and fences without a system call. When there
 * is none, it spins for a moment. Then it asks the clients to ring their doorbells, and sleeps. */
#pragma once

#include "daemon/executor/requests/handlers.h"

struct event_loop {
    struct services *services;
    /* The loop calls this when the supervisor's socket is readable. */
    void (*on_commands)(struct event_loop *loop);
    uint64_t idle_ms; /* an executor that has been idle for this long retires */
    int epoll;
    struct list polled_sessions; /* the others ring their doorbells */
    uint32_t quota_refusals;     /* the user's count of them when the loop last looked */
};

/* event_loop_init() makes a loop that watches the supervisor's socket and both pools of threads. */
chipd_status event_loop_init(struct event_loop *loop, struct services *services,
                             void (*on_commands)(struct event_loop *loop));
/* event_loop_add_session() starts to serve a session whose channel is open. */
chipd_status event_loop_add_session(struct event_loop *loop, struct session *session);
/* event_loop_remove_session() stops serving the session, which need not have been added. */
void event_loop_remove_session(struct event_loop *loop, struct session *session);
/* event_loop_turn() does all that can be done without waiting, and says whether that was anything.
 */
bool event_loop_turn(struct event_loop *loop);
/* event_loop_retire_if_idle() exits the process, unless it has anything to do or to keep. */
void event_loop_retire_if_idle(struct event_loop *loop);
/* event_loop_run() runs the loop until the process ends. */
_Noreturn void event_loop_run(struct event_loop *loop);
