#include "daemon/supervisor/lane.h"

#include "daemon/supervisor/tenant.h"
#include "proto/memfd.h"

#include <inttypes.h>

struct shared {
    struct lane *lane;
    uint64_t id, size;
    int fd;
    struct ticket ticket;
    bool announced; /* the client has been told that it is shared */
};

static void order_channel(struct lane *lane, Chipd__Order__Kind kind) {
    Chipd__Order order = CHIPD__ORDER__INIT;
    order.kind = kind;
    order.channel = lane->id;
    order.resumed = lane->resumed;
    struct packet_fds fds = channel_fds(lane->channel);
    tenant_order(lane->tenant, &order, kind == CHIPD__ORDER__KIND__ADD_CHANNEL ? &fds : NULL);
}

static void order_shared(struct shared *shared, Chipd__Order__Kind kind) {
    Chipd__Order order = CHIPD__ORDER__INIT;
    order.kind = kind;
    order.ticket = shared->ticket.id;
    order.channel = shared->lane->id;
    order.buffer = shared->id;
    order.size = shared->size;
    struct packet_fds fds = {kind == CHIPD__ORDER__KIND__ADD_SHARED, {shared->fd}};
    tenant_order(shared->lane->tenant, &order, &fds);
}

chipd_status lane_open(struct lane *lane, struct tenant *tenant) {
    lane->id = ++tenant->last_lane_id;
    TRY(map_put(&tenant->lanes, lane->id, lane));
    lane->tenant = tenant;
    order_channel(lane, CHIPD__ORDER__KIND__ADD_CHANNEL);
    return CHIPD_OK;
}

static void destroy_shared(struct shared *shared) {
    shared->lane->tenant->shared_bytes -= shared->size;
    ticket_cancel(&shared->ticket);
    close(shared->fd);
    free(shared);
}

void lane_close(struct lane *lane) {
    if (!lane->tenant)
        return;
    order_channel(lane, CHIPD__ORDER__KIND__REMOVE_CHANNEL);
    struct shared *shared;
    MAP_EACH(shared, &lane->shared)
        destroy_shared(shared);
    map_release(&lane->shared);
    map_remove(&lane->tenant->lanes, lane->id);
    lane->tenant = NULL;
}

static void on_pinned(struct ticket *ticket, const Chipd__Report *report, chipd_status status) {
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

chipd_status lane_share(struct lane *lane, uint64_t id, int fd) {
    CLEANUP(close_fd) int owned = fd;
    const struct device_list *devices = &lane->tenant->devices;
    uint64_t size, largest = devices->all[devices->bound]->max_buffer_bytes;
    TRY(memfd_measure(fd, &size));
    if (!size || size > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "a shared buffer has 1 to %" PRIu64 " bytes on this device, not %" PRIu64,
                    largest, size);
    if (lane->shared.count == MAX_SHARED_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "a connection has at most %d shared buffers",
                    MAX_SHARED_BUFFERS);
    if (map_get(&lane->shared, id))
        return FAIL(CHIPD_ERR_ARGUMENT, "buffer %" PRIu64 " exists already", id);
    struct shared *shared = malloc(sizeof *shared);
    if (!shared || map_put(&lane->shared, id, shared)) {
        free(shared);
        return FAIL_NO_MEMORY();
    }
    *shared = (struct shared){.lane = lane, .id = id, .size = size, .fd = take_fd(&owned)};
    lane->tenant->shared_bytes += size;
    ticket_open(&lane->tenant->tickets, &shared->ticket, on_pinned);
    order_shared(shared, CHIPD__ORDER__KIND__ADD_SHARED);
    return CHIPD_OK;
}

void lane_unshare(struct lane *lane, uint64_t id) {
    struct shared *shared = map_remove(&lane->shared, id);
    if (!shared)
        return;
    ticket_cancel(&shared->ticket);
    order_shared(shared, CHIPD__ORDER__KIND__REMOVE_SHARED);
    destroy_shared(shared);
}

/* The supervisor stands in for the executor, with cursors of its own. */
static struct channel serving_end(const struct lane *lane) {
    struct channel channel = *lane->channel;
    channel_resume_serving(&channel);
    return channel;
}

void lane_fail_request(struct lane *lane, uint64_t request, chipd_status code) {
    struct channel channel = serving_end(lane);
    struct record record;
    /* It is journalled before it leaves the ring, and must not run after it has failed. */
    if (ring_peek(&channel.requests, &record) == CHIPD_OK && record.id == request)
        ring_consume(&channel.requests, &record);
    channel_reply_error(&channel, request, code);
    /* The executor may have died between taking the client's wish for the bell and ringing it. */
    bell_ring(channel.replies.bell);
}

void lane_fail_unread(struct lane *lane, chipd_status code) {
    struct channel channel = serving_end(lane);
    struct record record;
    for (int i = 0; i < CHANNEL_DEPTH && ring_peek(&channel.requests, &record) == CHIPD_OK; i++) {
        ring_consume(&channel.requests, &record);
        channel_reply_error(&channel, record.id, code);
    }
}

void lane_resend(struct lane *lane) {
    struct shared *shared;
    MAP_EACH(shared, &lane->shared) {
        if (!shared->ticket.id)
            ticket_open(&lane->tenant->tickets, &shared->ticket, on_pinned);
        order_shared(shared, CHIPD__ORDER__KIND__ADD_SHARED);
    }
    lane->resumed = true;
    order_channel(lane, CHIPD__ORDER__KIND__ADD_CHANNEL);
}
