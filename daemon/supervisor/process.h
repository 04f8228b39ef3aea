/* One executor process, as the supervisor sees it: orders go in, and reports come out. */
#pragma once

#include "control.pb-c.h"
#include "core/base/list.h"
#include "daemon/settings/settings.h"
#include "daemon/shared/journal.h"
#include "daemon/supervisor/output.h"
#include "daemon/supervisor/scratch.h"
#include "proto/channel/packet.h"

struct process;

struct process_events {
    /* It may take descriptors. */
    void (*reported)(struct process *, const Chipd__Event *, struct packet_fds *);
    /* After the last report. `how` is such as "exited with status 1". The process is then freed. */
    void (*ended)(struct process *, int signal_number, const char *how);
};

struct process {
    /* These three are its owner's. Without events, it is disowned. */
    void *owner;
    const struct process_events *events;
    struct list link;

    uint64_t started;
    struct journal *journal;
    struct scratch scratch;
    struct output output;
    uv_process_t handle;
    int socket;
    uv_poll_t poll, output_poll;
    struct list unsent, among_all;
    size_t unsent_count;
    int open_handles;
};

chipd_status process_spawn(uv_loop_t *loop, const struct settings *settings, const char *device,
                           struct process **out);
/* Orders arrive in sequence, or the process is killed. `fds` may be NULL, and stays the caller's.
 */
void process_order(struct process *process, const Chipd__Command *order,
                   const struct packet_fds *fds);
/* With all that it has started. */
void process_kill(struct process *process);
/* Kills it, and has its owner hear no more of it. */
void process_disown(struct process *process);
/* Whether all have exited, those that were disowned too. If not, the function is called then. */
bool processes_are_gone(void (*when_they_are)(uv_loop_t *));
