/* The control link to whichever executor serves a tenant. It outlives executors, so the store and
 * the channels can keep a pointer to it and need not know whether there is an executor just now.
 *
 * A command that expects an answer is a pending command. It stays pending when its executor dies,
 * and its owner sends it again to the next one. */
#pragma once

#include "core/base/error.h"
#include "daemon/supervisor/process/process.h"

struct pending_command;

/* A pending command's owner learns the outcome through a function of this type. Unless `status` is
 * CHIPD_OK, the thread's error is set and `event` may be NULL. */
typedef void command_done_fn(struct pending_command *pending, const Chipd__Event *event,
                             chipd_status status);

/* Its owner embeds it. Once it is open, it is finished exactly once, unless it is cancelled. */
struct pending_command {
    uint64_t id; /* It is the command_id of the command and of its answer, and 0 unless open. */
    struct list link;
    bool is_sent;       /* The present executor has been sent the command. */
    uint64_t crash_key; /* The journal has this key if the executor crashes under the command. */
    unsigned suspicion; /* It rises with each death that the command may have caused. */
    command_done_fn *done;
};

struct control {
    struct process *executor; /* It is NULL while there is none. Only the slot changes it. */
    struct list pending;      /* of struct pending_command */
    uint64_t last_command_id;
    void (*on_executor_needed)(struct control *control);
};

/* control_init() sets up a link that has no executor. control_need_executor() calls the
 * callback. */
void control_init(struct control *control, void (*on_executor_needed)(struct control *control));

/* control_need_executor() asks for an executor, unless there is one or one has been asked for. */
void control_need_executor(struct control *control);

/* control_send() sends a command, and never blocks. If there is no executor it drops the command,
 * since the next executor is told everything anew. `fds` may be NULL, and stays the caller's. */
void control_send(struct control *control, const Chipd__Command *command,
                  const struct packet_fds *fds);

/* control_send_with_fd() is control_send() with one descriptor, or with none if `fd` is -1. */
void control_send_with_fd(struct control *control, const Chipd__Command *command, int fd);

/* control_send_kind() sends a command that has no fields but its kind. */
void control_send_kind(struct control *control, Chipd__Command__Kind kind);

/* control_send_restore() tells a new executor of a tensor, a name or a mark. `fd` may be -1. */
void control_send_restore(struct control *control, Chipd__Change change, int fd);

/* control_has_pending() returns whether any command waits for its answer. */
bool control_has_pending(const struct control *control);

/* control_has_sent_pending() returns whether the present executor owes an answer to a command. */
bool control_has_sent_pending(const struct control *control);

/* control_find_pending() returns the pending command with the given id, or NULL. */
struct pending_command *control_find_pending(const struct control *control, uint64_t id);

/* control_fail_pending() finishes all pending commands with an error. */
void control_fail_pending(struct control *control, const struct saved_error *error);

/* pending_command_open() gives a command its id. The caller then sends it, and sets `is_sent`. */
void pending_command_open(struct pending_command *pending, struct control *control,
                          command_done_fn *done);

/* pending_command_cancel() closes it without calling back. It accepts one that is not open. */
void pending_command_cancel(struct pending_command *pending);

/* pending_command_finish() closes it and calls back. The callback may free it, and may cancel any
 * other pending command. */
void pending_command_finish(struct pending_command *pending, const Chipd__Event *event,
                            chipd_status status);
