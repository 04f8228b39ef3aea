/* One executor process, as the supervisor sees it: orders go in, and reports come out. */
#pragma once

#include "control.pb-c.h"
#include "core/list.h"
#include "daemon/journal.h"
#include "proto/packet.h"

#include <uv.h>

struct process;

struct process_events {
    void (*reported)(struct process *, const Chipd__Report *);
    /* After the last report. `how` is such as "was killed by SIGSEGV". The process is then freed.
     */
    void (*ended)(struct process *, const char *how);
};

struct process {
    void *owner;
    const struct journal *journal;
    uv_process_t handle;

    const struct process_events *events;
    int socket;
    uv_poll_t poll;
    struct list unsent;
    int open_handles;
    const char *killed_as; /* what to say of its end, if that was intended */
};

chipd_status process_spawn(uv_loop_t *loop, const char *device, const struct process_events *events,
                           void *owner, struct process **out);
/* Orders arrive in sequence, or the process is killed. `fds` may be NULL, and stays the caller's.
 */
void process_order(struct process *process, const Chipd__Order *order,
                   const struct packet_fds *fds);
void process_kill(struct process *process);
/* The same, with a static text for `how`. */
void process_kill_as(struct process *process, const char *how);
