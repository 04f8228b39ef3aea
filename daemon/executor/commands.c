/* Doing what the supervisor says. */
#include "core/clock.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/requests/requests.h"
#include "proto/memfd.h"

#include <poll.h>

static chipd_status take_one_fd(struct packet_fds *fds, int *fd) {
    if (fds->count != 1)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the executor has run out of descriptors");
    *fd = fds->fd[--fds->count];
    return CHIPD_OK;
}

static chipd_status amend(struct executor *executor, const Chipd__Command *order,
                          struct packet_fds *fds) {
    (void)fds;
    const Chipd__Limits *terms = order->limits;
    executor->quota.limits[DEVICE_MEMORY] = terms->device_bytes;
    executor->quota.limits[HOST_MEMORY] = terms->host_bytes;
    executor->quota.limits[REQUESTS] = terms->requests;
    executor->timeout_ms = terms->timeout_ms;
    executor->idle_ms = terms->idle_ms;
    error_save(&executor->refusal, terms->refusal ? codec_raise(terms->refusal) : CHIPD_OK);
    return CHIPD_OK;
}

static chipd_status assign(struct executor *executor, const Chipd__Command *order,
                           struct packet_fds *fds) {
    const Chipd__Limits *terms = order->limits;
    struct usage_counters *counters;
    if (fds->count != 1 || memfd_map(fds->fd[0], sizeof *counters, true, &counters))
        _exit(EXIT_FAILURE);
    executor->quota = (struct quota){counters, &counters->slots[terms->slot]};
    disk_cache_open(&executor->kernels.disk, executor->device->identity, terms->cache_bytes);
    return amend(executor, order, fds);
}

static chipd_status serve(struct executor *executor, const Chipd__Command *order,
                          struct packet_fds *fds) {
    (void)order, (void)fds;
    executor->is_serving = true;
    executor->now = clock_now();
    inherit_finish(executor);
    requests_replay(executor);
    return CHIPD_OK;
}

static chipd_status add_channel(struct executor *executor, const Chipd__Command *order,
                                struct packet_fds *fds) {
    struct session *session;
    chipd_status status = session_get(executor, order->channel, &session);
    if (!status)
        status = session_open(session, fds, order->resumed);
    if (status) {
        Chipd__Event report = CHIPD__EVENT__INIT;
        report.broken_channel = order->channel;
        report_send(&report, status);
    }
    return CHIPD_OK;
}

static chipd_status remove_channel(struct executor *executor, const Chipd__Command *order,
                                   struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    if (!session)
        return CHIPD_OK;
    ops_drop_waiting(session);
    session_remove(session);
    return CHIPD_OK;
}

static chipd_status add_shared(struct executor *executor, const Chipd__Command *order,
                               struct packet_fds *fds) {
    CLEANUP(close_fd) int fd = -1;
    struct session *session;
    struct buffer *buffer;
    TRY(take_one_fd(fds, &fd));
    TRY(session_get(executor, order->channel, &session));
    TRY(buffer_create_shared(executor, fd, order->size, order->command_id, &buffer));
    buffer->is_temporary = order->is_temporary;
    buffer->channel = order->channel;
    buffer->number = order->buffer;
    return session_add_buffer(session, order->buffer, buffer);
}

static chipd_status remove_shared(struct executor *executor, const Chipd__Command *order,
                                  struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    return session ? session_drop_buffer(session, CHIPD__SPACE__SPACE_SHARED, order->buffer)
                   : CHIPD_OK;
}

static chipd_status add_callable(struct executor *executor, const Chipd__Command *order,
                                 struct packet_fds *fds) {
    int fd;
    TRY(take_one_fd(fds, &fd));
    return program_add(executor, order->hash.data, fd, order->command_id);
}

static chipd_status remove_callable(struct executor *executor, const Chipd__Command *order,
                                    struct packet_fds *fds) {
    (void)fds;
    program_remove(executor, order->hash.data);
    return CHIPD_OK;
}

static chipd_status restore(struct executor *executor, const Chipd__Command *order,
                            struct packet_fds *fds) {
    /* The supervisor would believe in a tensor that is not here. It keeps them for the next. */
    if (inherit_change(executor, order->change, fds->count ? fds->fd[0] : -1))
        report_fault_and_exit(CHIPD_ERR_NO_MEMORY);
    return CHIPD_OK;
}

static chipd_status kept(struct executor *executor, const Chipd__Command *order,
                         struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    if (session && session->keeping == KEEPING_ASKED) {
        session->keeping = KEEPING_DECIDED;
        error_save(&session->refusal, order->error ? codec_raise(order->error) : CHIPD_OK);
    }
    return CHIPD_OK;
}

static chipd_status stop(struct executor *executor, const Chipd__Command *order,
                         struct packet_fds *fds) {
    (void)order, (void)fds;
    ops_look_for_stops(executor);
    return CHIPD_OK;
}

static chipd_status abandon(struct executor *executor, const Chipd__Command *order,
                            struct packet_fds *fds) {
    (void)fds;
    ops_abandon(executor, order->admission);
    return CHIPD_OK;
}

static chipd_status distrust(struct executor *executor, const Chipd__Command *order,
                             struct packet_fds *fds) {
    (void)fds;
    struct program *program = program_find(executor, order->hash.data);
    if (program) {
        program->is_distrusted = true;
        program->not_before = order->not_before;
    }
    return CHIPD_OK;
}

static chipd_status retire(struct executor *executor, const Chipd__Command *order,
                           struct packet_fds *fds) {
    (void)order, (void)fds;
    retire_if_idle(executor);
    return CHIPD_OK;
}

/* One that succeeds answers the order's ticket itself, when the work is done. */
static chipd_status (*const handlers[])(struct executor *, const Chipd__Command *,
                                        struct packet_fds *) = {
    [CHIPD__COMMAND__KIND__ADD_CHANNEL] = add_channel,
    [CHIPD__COMMAND__KIND__REMOVE_CHANNEL] = remove_channel,
    [CHIPD__COMMAND__KIND__ADD_SHARED] = add_shared,
    [CHIPD__COMMAND__KIND__REMOVE_SHARED] = remove_shared,
    [CHIPD__COMMAND__KIND__ADD_CALLABLE] = add_callable,
    [CHIPD__COMMAND__KIND__REMOVE_CALLABLE] = remove_callable,
    [CHIPD__COMMAND__KIND__ASSIGN] = assign,
    [CHIPD__COMMAND__KIND__SERVE] = serve,
    [CHIPD__COMMAND__KIND__RESTORE] = restore,
    [CHIPD__COMMAND__KIND__STOP] = stop,
    [CHIPD__COMMAND__KIND__ABANDON] = abandon,
    [CHIPD__COMMAND__KIND__QUARANTINE] = distrust,
    [CHIPD__COMMAND__KIND__RETIRE] = retire,
    [CHIPD__COMMAND__KIND__SETTLE_DURABLE] = kept,
    [CHIPD__COMMAND__KIND__SET_LIMITS] = amend,
};

void orders_obey_next(struct executor *executor) {
    CLEANUP(arena_release) struct arena arena = {0};
    CLEANUP(packet_fds_close) struct packet_fds fds = {0};
    Chipd__Command *order;
    if (packet_receive(EXECUTOR_CONTROL_FD, &arena, &chipd__command__descriptor, &order, &fds))
        _exit(EXIT_FAILURE);
    chipd_status status = handlers[order->kind](executor, order, &fds);
    if (status)
        report_outcome(order->command_id, status);
}

void orders_obey(struct executor *executor) {
    /* The socket blocks, which suits reports. */
    while (poll(&(struct pollfd){.fd = EXECUTOR_CONTROL_FD, .events = POLLIN}, 1, 0) > 0)
        orders_obey_next(executor);
}
