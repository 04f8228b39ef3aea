#include "daemon/executor/commands.h"

#include "daemon/executor/base/events.h"
#include "daemon/executor/memory/prepare.h"
#include "daemon/executor/requests/requests.h"
#include "daemon/executor/scheduler/stopping.h"
#include "proto/channel/memfd.h"

#include <poll.h>

/* A command, and the descriptors that came with it. Those that a handler leaves are closed. */
struct command {
    const Chipd__Command *message;
    struct packet_fds fds;
};

/* If a handler fails, its error answers the command. If it succeeds and the command wants an
 * answer, the work that the handler has started gives that. */
typedef chipd_status command_handler(struct executor *executor, struct command *command);

static chipd_status take_only_fd(struct command *command, int *fd) {
    /* The kernel drops the descriptors for which the process has no room. */
    if (command->fds.count != 1)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the executor has run out of descriptors");
    *fd = command->fds.fd[0];
    command->fds.count = 0;
    return CHIPD_OK;
}

static struct session *find_session(struct executor *executor, const struct command *command) {
    return map_get(&executor->scheduler.sessions, command->message->channel);
}

/* ---- The tenant ---- */

static chipd_status set_limits(struct executor *executor, struct command *command) {
    const Chipd__Limits *limits = command->message->limits;
    struct quota *quota = &executor->context.quota;
    quota->limits[DEVICE_MEMORY] = limits->device_bytes;
    quota->limits[HOST_MEMORY] = limits->host_bytes;
    quota->limits[REQUESTS] = limits->requests;
    executor->scheduler.default_timeout_ms = limits->timeout_ms;
    executor->loop.idle_ms = limits->idle_ms;
    if (limits->refusal)
        error_save(&executor->services.refusal, codec_raise(limits->refusal));
    return CHIPD_OK;
}

static chipd_status assign(struct executor *executor, struct command *command) {
    const Chipd__Limits *limits = command->message->limits;
    struct usage_counters *counters;
    if (command->fds.count != 1 || memfd_map(command->fds.fd[0], sizeof *counters, true, &counters))
        _exit(EXIT_FAILURE);
    executor->context.quota =
        (struct quota){.counters = counters, .own = &counters->slots[limits->slot]};
    disk_cache_open(&executor->programs.kernels.disk, executor->context.device->identity,
                    limits->cache_bytes);
    return set_limits(executor, command);
}

static chipd_status restore(struct executor *executor, struct command *command) {
    int backing = command->fds.count ? command->fds.fd[0] : -1;
    /* The supervisor would believe in a tensor that is not here. It keeps them all for the next
     * executor. */
    if (inheritance_apply(&executor->inheritance, command->message->change, backing))
        event_fault_and_exit(CHIPD_ERR_NO_MEMORY);
    return CHIPD_OK;
}

static chipd_status serve(struct executor *executor, struct command *command) {
    (void)command;
    assert(!executor->is_serving);
    executor->is_serving = true;
    executor->scheduler.now = clock_now();
    inheritance_finish(&executor->inheritance);
    requests_take_up_retries(&executor->services);
    return CHIPD_OK;
}

static chipd_status retire(struct executor *executor, struct command *command) {
    (void)command;
    event_loop_retire_if_idle(&executor->loop);
    return CHIPD_OK;
}

/* ---- Channels and their buffers ---- */

static chipd_status open_channel(struct executor *executor, struct command *command) {
    struct session *session;
    TRY(session_get(&executor->scheduler, command->message->channel, &session));
    TRY(session_open(session, &command->fds, command->message->resumed));
    return event_loop_add_session(&executor->loop, session);
}

static chipd_status add_channel(struct executor *executor, struct command *command) {
    chipd_status status = open_channel(executor, command);
    if (status)
        event_send_broken_channel(command->message->channel, status);
    return CHIPD_OK;
}

static chipd_status remove_channel(struct executor *executor, struct command *command) {
    struct session *session = find_session(executor, command);
    if (!session)
        return CHIPD_OK;
    session_drop_waiting_ops(session);
    event_loop_remove_session(&executor->loop, session);
    session_remove(session);
    scheduler_free_retired(&executor->scheduler);
    return CHIPD_OK;
}

static chipd_status add_shared(struct executor *executor, struct command *command) {
    const Chipd__Command *message = command->message;
    CLEANUP(close_fd) int fd = -1;
    struct session *session;
    struct buffer *buffer;
    TRY(take_only_fd(command, &fd));
    TRY(session_get(&executor->scheduler, message->channel, &session));
    TRY(buffer_create(&executor->buffers, message->is_temporary ? BUFFER_WINDOW : BUFFER_SHARED,
                      message->size, &buffer));
    buffer->channel = message->channel;
    buffer->number = message->buffer;
    chipd_status status = buffer_map_shared(buffer, fd, message->command_id);
    if (status) {
        buffer_unref(buffer);
        return status;
    }
    return session_add_buffer(session, message->buffer, buffer);
}

static chipd_status remove_shared(struct executor *executor, struct command *command) {
    struct session *session = find_session(executor, command);
    if (!session)
        return CHIPD_OK;
    return session_drop_buffer(session, CHIPD__SPACE__SPACE_SHARED, command->message->buffer);
}

static chipd_status settle_durable(struct executor *executor, struct command *command) {
    struct session *session = find_session(executor, command);
    if (!session || session->durable.state != HANDSHAKE_ASKED)
        return CHIPD_OK;
    session->durable.state = HANDSHAKE_ANSWERED;
    if (command->message->error)
        error_save(&session->durable.refusal, codec_raise(command->message->error));
    return CHIPD_OK;
}

/* ---- Callables and their runs ---- */

static chipd_status add_callable(struct executor *executor, struct command *command) {
    int fd;
    TRY(take_only_fd(command, &fd));
    return program_add(&executor->programs, command->message->hash.data, fd,
                       command->message->command_id);
}

static chipd_status remove_callable(struct executor *executor, struct command *command) {
    program_remove(&executor->programs, command->message->hash.data);
    return CHIPD_OK;
}

static chipd_status quarantine(struct executor *executor, struct command *command) {
    struct program *program = program_find(&executor->programs, command->message->hash.data);
    if (program) {
        program->is_quarantined = true;
        program->not_before = command->message->not_before;
    }
    return CHIPD_OK;
}

static chipd_status stop(struct executor *executor, struct command *command) {
    (void)command;
    scheduler_look_for_stops(&executor->scheduler);
    return CHIPD_OK;
}

static chipd_status abandon(struct executor *executor, struct command *command) {
    scheduler_abandon(&executor->scheduler, command->message->admission);
    return CHIPD_OK;
}

static command_handler *const handlers[] = {
    [CHIPD__COMMAND__KIND__ASSIGN] = assign,
    [CHIPD__COMMAND__KIND__SET_LIMITS] = set_limits,
    [CHIPD__COMMAND__KIND__RESTORE] = restore,
    [CHIPD__COMMAND__KIND__SERVE] = serve,
    [CHIPD__COMMAND__KIND__RETIRE] = retire,
    [CHIPD__COMMAND__KIND__ADD_CHANNEL] = add_channel,
    [CHIPD__COMMAND__KIND__REMOVE_CHANNEL] = remove_channel,
    [CHIPD__COMMAND__KIND__ADD_SHARED] = add_shared,
    [CHIPD__COMMAND__KIND__REMOVE_SHARED] = remove_shared,
    [CHIPD__COMMAND__KIND__SETTLE_DURABLE] = settle_durable,
    [CHIPD__COMMAND__KIND__ADD_CALLABLE] = add_callable,
    [CHIPD__COMMAND__KIND__REMOVE_CALLABLE] = remove_callable,
    [CHIPD__COMMAND__KIND__QUARANTINE] = quarantine,
    [CHIPD__COMMAND__KIND__STOP] = stop,
    [CHIPD__COMMAND__KIND__ABANDON] = abandon,
};

void commands_handle_next(struct executor *executor) {
    CLEANUP(arena_release) struct arena arena = {0};
    struct command command = {.message = NULL};
    Chipd__Command *message;
    if (packet_receive(EXECUTOR_CONTROL_FD, &arena, &chipd__command__descriptor, &message,
                       &command.fds))
        _exit(EXIT_FAILURE);
    /* The executor trusts its supervisor. */
    assert((size_t)message->kind < COUNT_OF(handlers) && handlers[message->kind]);
    command.message = message;
    chipd_status status = handlers[message->kind](executor, &command);
    if (status)
        event_answer(message->command_id, status);
    packet_fds_close(&command.fds);
}

void commands_handle_pending(struct executor *executor) {
    /* The socket blocks, which suits the events that go the other way. */
    while (poll(&(struct pollfd){.fd = EXECUTOR_CONTROL_FD, .events = POLLIN}, 1, 0) > 0)
        commands_handle_next(executor);
}
