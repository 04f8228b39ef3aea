/* Doing what the supervisor says. */
#include "daemon/executor/op.h"
#include "daemon/executor/report.h"

#include <poll.h>

static chipd_status take_one_fd(struct packet_fds *fds, int *fd) {
    if (fds->count != 1)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the executor has run out of descriptors");
    *fd = fds->fd[--fds->count];
    return CHIPD_OK;
}

static chipd_status add_channel(struct executor *executor, const Chipd__Order *order,
                                struct packet_fds *fds) {
    struct session *session;
    chipd_status status = session_get(executor, order->channel, &session);
    if (!status)
        status = session_open(session, fds, order->resumed);
    if (status) {
        Chipd__Report report = CHIPD__REPORT__INIT;
        report.broken_channel = order->channel;
        report_send(&report, status);
    }
    return CHIPD_OK;
}

static chipd_status remove_channel(struct executor *executor, const Chipd__Order *order,
                                   struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    if (!session)
        return CHIPD_OK;
    if (session->stalled)
        op_end(session->stalled, FAIL(CHIPD_ERR_UNREACHABLE, "the connection is closed"));
    session_remove(session);
    return CHIPD_OK;
}

static chipd_status add_shared(struct executor *executor, const Chipd__Order *order,
                               struct packet_fds *fds) {
    CLEANUP(close_fd) int fd = -1;
    struct session *session;
    struct buffer *buffer;
    TRY(take_one_fd(fds, &fd));
    TRY(session_get(executor, order->channel, &session));
    TRY(buffer_create_shared(executor, fd, order->size, order->ticket, &buffer));
    return session_add_buffer(session, order->buffer, buffer);
}

static chipd_status remove_shared(struct executor *executor, const Chipd__Order *order,
                                  struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    return session ? session_drop_buffer(session, CHIPD__SPACE__SPACE_SHARED, order->buffer)
                   : CHIPD_OK;
}

static chipd_status add_callable(struct executor *executor, const Chipd__Order *order,
                                 struct packet_fds *fds) {
    int fd;
    TRY(take_one_fd(fds, &fd));
    return program_add(executor, order->hash.data, fd, order->ticket);
}

static chipd_status remove_callable(struct executor *executor, const Chipd__Order *order,
                                    struct packet_fds *fds) {
    (void)fds;
    program_remove(executor, order->hash.data);
    return CHIPD_OK;
}

static chipd_status cancel(struct executor *executor, const Chipd__Order *order,
                           struct packet_fds *fds) {
    (void)fds;
    struct session *session = map_get(&executor->sessions, order->channel);
    if (session)
        session->is_cancelled = true;
    LIST_EACH(op, &executor->admitted_ops, struct op, age) {
        if (!order->channel || op->session->id == order->channel)
            op->is_cancelled = true;
        op_wake_waiters(op);
    }
    return CHIPD_OK;
}

/* One that succeeds answers the order's ticket itself, when the work is done. */
static chipd_status (*const handlers[])(struct executor *, const Chipd__Order *,
                                        struct packet_fds *) = {
    [CHIPD__ORDER__KIND__ADD_CHANNEL] = add_channel,
    [CHIPD__ORDER__KIND__REMOVE_CHANNEL] = remove_channel,
    [CHIPD__ORDER__KIND__ADD_SHARED] = add_shared,
    [CHIPD__ORDER__KIND__REMOVE_SHARED] = remove_shared,
    [CHIPD__ORDER__KIND__ADD_CALLABLE] = add_callable,
    [CHIPD__ORDER__KIND__REMOVE_CALLABLE] = remove_callable,
    [CHIPD__ORDER__KIND__CANCEL] = cancel,
};

void orders_obey(struct executor *executor) {
    /* The socket blocks, which suits reports. */
    while (poll(&(struct pollfd){.fd = EXECUTOR_CONTROL_FD, .events = POLLIN}, 1, 0) > 0) {
        CLEANUP(arena_release) struct arena arena = {0};
        CLEANUP(packet_fds_close) struct packet_fds fds = {0};
        Chipd__Order *order;
        if (packet_receive(EXECUTOR_CONTROL_FD, &arena, &chipd__order__descriptor, &order, &fds))
            _exit(EXIT_FAILURE);
        chipd_status status = handlers[order->kind](executor, order, &fds);
        if (status)
            report_outcome(order->ticket, status);
    }
}
