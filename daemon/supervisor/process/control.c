/* Sending commands to a tenant's executor, and keeping the list of those that await answers. */
#include "daemon/supervisor/process/control.h"

void control_init(struct control *control, void (*on_executor_needed)(struct control *control)) {
    *control = (struct control){.on_executor_needed = on_executor_needed};
    list_init(&control->pending);
}

void control_need_executor(struct control *control) {
    control->on_executor_needed(control);
}

void control_send(struct control *control, const Chipd__Command *command,
                  const struct packet_fds *fds) {
    if (control->executor)
        process_send(control->executor, command, fds);
}

void control_send_with_fd(struct control *control, const Chipd__Command *command, int fd) {
    struct packet_fds fds = {.count = 1, .fd = {fd}};
    control_send(control, command, fd >= 0 ? &fds : NULL);
}

void control_send_kind(struct control *control, Chipd__Command__Kind kind) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    control_send(control, &command, NULL);
}

void control_send_restore(struct control *control, Chipd__Change change, int fd) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = CHIPD__COMMAND__KIND__RESTORE;
    command.change = &change;
    control_send_with_fd(control, &command, fd);
}

bool control_has_pending(const struct control *control) {
    return !list_empty(&control->pending);
}

bool control_has_sent_pending(const struct control *control) {
    LIST_EACH(pending, &control->pending, struct pending_command, link)
        if (pending->is_sent)
            return true;
    return false;
}

struct pending_command *control_find_pending(const struct control *control, uint64_t id) {
    LIST_EACH(pending, &control->pending, struct pending_command, link)
        if (pending->id == id)
            return pending;
    return NULL;
}

void control_fail_pending(struct control *control, const struct saved_error *error) {
    while (control_has_pending(control))
        pending_command_finish(LIST_HEAD_OF(&control->pending, struct pending_command, link), NULL,
                               error_restore(error));
}

void pending_command_open(struct pending_command *pending, struct control *control,
                          command_done_fn *done) {
    assert(!pending->id);
    *pending = (struct pending_command){.id = ++control->last_command_id, .done = done};
    list_append(&control->pending, &pending->link);
}

void pending_command_cancel(struct pending_command *pending) {
    if (pending->id)
        list_remove(&pending->link);
    pending->id = 0;
}

void pending_command_finish(struct pending_command *pending, const Chipd__Event *event,
                            chipd_status status) {
    assert(pending->id);
    pending_command_cancel(pending);
    pending->done(pending, event, status);
}
