#include "daemon/supervisor/lane.h"

#include "daemon/supervisor/supervisor.h"
#include "proto/channel/memfd.h"

#include <inttypes.h>

struct shared {
    struct lane *lane;
    uint64_t id, size;
    int fd;
    struct ticket ticket;
    struct buffer_metadata metadata;
    bool is_temporary;
    bool announced; /* the client has been told that it is shared */
};

static void order_channel(struct lane *lane, Chipd__Command__Kind kind) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = kind;
    order.channel = lane->id;
    order.resumed = lane->resumed;
    struct packet_fds fds = channel_fds(lane->channel);
    tenant_order(lane->tenant, &order, kind == CHIPD__COMMAND__KIND__ADD_CHANNEL ? &fds : NULL);
}

static void order_shared(struct shared *shared, Chipd__Command__Kind kind) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = kind;
    order.command_id = shared->ticket.id;
    order.channel = shared->lane->id;
    order.buffer = shared->id;
    order.size = shared->size;
    order.is_temporary = shared->is_temporary;
    shared->ticket.is_sent = shared->lane->tenant->executor;
    struct packet_fds fds = {kind == CHIPD__COMMAND__KIND__ADD_SHARED, {shared->fd}};
    tenant_order(shared->lane->tenant, &order, &fds);
}

chipd_status lane_open(struct lane *lane, struct tenant *tenant) {
    lane->id = ++tenant->last_lane_id;
    TRY(map_put(&tenant->lanes, lane->id, lane));
    lane->tenant = tenant;
    if (tenant->executor)
        lane_resend(lane);
    else
        lane_await_request(lane);
    return CHIPD_OK;
}

void lane_cut_off(struct lane *lane) {
    lane->is_cut_off = true;
    listener_disconnect(lane->pipe);
}

static void destroy_shared(struct shared *shared) {
    struct tenant *tenant = shared->lane->tenant;
    tenant->shared_bytes -= shared->size;
    tenant->user->shared_buffers--;
    quota_give(&tenant->user->quota, HOST_MEMORY, shared->size);
    ticket_cancel(&shared->ticket);
    close(shared->fd);
    free(shared);
}

void lane_close(struct lane *lane) {
    if (!lane->tenant)
        return;
    order_channel(lane, CHIPD__COMMAND__KIND__REMOVE_CHANNEL);
    lane_stop_awaiting(lane);
    inventory_close_lane(lane);
    struct shared *shared;
    MAP_EACH(shared, &lane->shared)
        destroy_shared(shared);
    map_release(&lane->shared);
    map_remove(&lane->tenant->lanes, lane->id);
    lane->tenant = NULL;
}

static void on_pinned(struct ticket *ticket, const Chipd__Event *report, chipd_status status) {
    (void)report;
    struct shared *shared = CONTAINER_OF(ticket, struct shared, ticket);
    struct lane *lane = shared->lane;
    bool announced = shared->announced;
    shared->announced = true;
    /* For a buffer in use, only what kills executors is worse than going without pinning. */
    if (status && (!announced || status == CHIPD_ERR_EXECUTOR_DIED))
        lane_unshare(lane, shared->id);
    if (!announced)
        lane->on_shared(lane, status);
}

chipd_status lane_share(struct lane *lane, uint64_t id, bool is_temporary, int fd) {
    CLEANUP(close_fd) int owned = fd;
    struct user *user = lane->tenant->user;
    uint64_t size, largest = spares_device(&user->supervisor->spares)->max_buffer_bytes;
    TRY(memfd_measure(fd, &size));
    if (!size || size > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "a shared buffer has 1 to %" PRIu64 " bytes on this device, not %" PRIu64,
                    largest, size);
    if (lane->shared.count == MAX_SHARED_BUFFERS || user->shared_buffers == MAX_USER_SHARED_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "a connection has at most %d shared buffers, and a user %d",
                    MAX_SHARED_BUFFERS, MAX_USER_SHARED_BUFFERS);
    if (map_get(&lane->shared, id))
        return FAIL(CHIPD_ERR_ARGUMENT, "buffer %" PRIu64 " exists already", id);
    TRY(quota_take(&user->quota, HOST_MEMORY, size));
    struct shared *shared = malloc(sizeof *shared);
    if (!shared || map_put(&lane->shared, id, shared)) {
        quota_give(&user->quota, HOST_MEMORY, size);
        free(shared);
        return FAIL_NO_MEMORY();
    }
    *shared = (struct shared){lane, id, size, take_fd(&owned), .is_temporary = is_temporary};
    lane->tenant->shared_bytes += size;
    user->shared_buffers++;
    tenant_wake(lane->tenant);
    ticket_open(&lane->tenant->tickets, &shared->ticket, on_pinned);
    order_shared(shared, CHIPD__COMMAND__KIND__ADD_SHARED);
    return CHIPD_OK;
}

void lane_unshare(struct lane *lane, uint64_t id) {
    struct shared *shared = map_remove(&lane->shared, id);
    if (!shared)
        return;
    ticket_cancel(&shared->ticket);
    order_shared(shared, CHIPD__COMMAND__KIND__REMOVE_SHARED);
    destroy_shared(shared);
}

struct buffer_metadata *lane_find_shared(const struct lane *lane, uint64_t id) {
    struct shared *shared = map_get(&lane->shared, id);
    return shared ? &shared->metadata : NULL;
}

void lane_resend(struct lane *lane) {
    lane_stop_awaiting(lane);
    struct shared *shared;
    MAP_EACH(shared, &lane->shared) {
        if (!shared->ticket.id)
            ticket_open(&lane->tenant->tickets, &shared->ticket, on_pinned);
        order_shared(shared, CHIPD__COMMAND__KIND__ADD_SHARED);
        if (shared->metadata.marks.count)
            tenant_restore(
                lane->tenant,
                change_of(CHIPD__CHANGE__KIND__MARKED, &shared->metadata, lane->id, shared->id),
                -1);
    }
    order_channel(lane, CHIPD__COMMAND__KIND__ADD_CHANNEL);
    lane->resumed = true;
}

static void cancel_before(struct lane *lane, uint64_t cursor) {
    lane->cancelled_before = max_u64(lane->cancelled_before, cursor);
    channel_cancel_before(lane->channel, lane->cancelled_before);
}

void lane_cancel_sent(struct lane *lane) {
    cancel_before(lane, lane->channel->requests.state->written);
}

void lane_cancel_for_good(struct lane *lane) {
    cancel_before(lane, UINT64_MAX);
}

bool lane_is_cancelled(const struct lane *lane, uint64_t request, uint64_t cursor) {
    return cursor < lane->cancelled_before || channel_is_cancelled(lane->channel, request, cursor);
}
