/* One executor process, as the supervisor sees it: commands go in, and events come out. */
#pragma once

#include "control.pb-c.h"
#include "core/base/list.h"
#include "daemon/settings/settings.h"
#include "daemon/shared/journal.h"
#include "daemon/supervisor/process/output.h"
#include "daemon/supervisor/process/scratch.h"
#include "proto/channel/packet.h"

struct process;

struct process_callbacks {
    /* on_event() handles an event from the executor. It may take descriptors out of `fds`. */
    void (*on_event)(struct process *process, const Chipd__Event *event, struct packet_fds *fds);
    /* on_exit() follows the last event, and the process is freed afterwards. `how` is a phrase such
     * as "exited with status 1". */
    void (*on_exit)(struct process *process, int signal_number, const char *how);
};

struct process {
    /* The owner, which is the pool of spares and later a slot, sets these three. */
    void *owner;
    const struct process_callbacks *callbacks; /* It is NULL once the process is disowned. */
    struct list link;

    uint64_t started_at;
    struct journal *journal; /* The executor can change it at any time. */
    struct scratch scratch;
    struct output output;
    uv_process_t handle;
    int socket;
    uv_poll_t socket_poll, output_poll;
    int open_handles;   /* How many of the three libuv handles above have yet to be closed. */
    struct list unsent; /* The commands that the socket had no room for. */
    size_t unsent_count;
    struct list live_link; /* It is in the list of all processes that have not been freed. */
};

/* process_spawn() starts an executor on the device that `selector` names. The caller then sets the
 * owner and the callbacks. The process frees itself once it has exited. */
chipd_status process_spawn(uv_loop_t *loop, const struct settings *settings, const char *selector,
                           struct process **out);

/* process_send() sends a command, or queues it if the socket is full. Commands arrive in order, or
 * else the process is killed. `fds` may be NULL, and stays the caller's. */
void process_send(struct process *process, const Chipd__Command *command,
                  const struct packet_fds *fds);

/* process_kill() kills the process and all that it has started. on_exit() follows later. */
void process_kill(struct process *process);

/* process_disown() kills the process, and makes no more calls to its owner. */
void process_disown(struct process *process);

/* processes_are_gone() returns whether all processes have exited, disowned ones included. If they
 * have not, it arranges for `on_gone` to be called with `context` when they have. */
bool processes_are_gone(void (*on_gone)(void *context), void *context);
