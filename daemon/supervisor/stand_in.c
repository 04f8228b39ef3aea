#include "daemon/supervisor/bell_guard.h"
#include "daemon/supervisor/supervisor.h"

#include <sys/epoll.h>

/* With cursors of its own. */
static struct channel serving_end(const struct lane *lane) {
    struct channel channel = *lane->channel;
    channel_resume_serving(&channel);
    return channel;
}

static void wake_if_asked(struct lane *lane) {
    struct channel channel = serving_end(lane);
    struct record record;
    if (lane->is_cut_off || ring_prepare_sleep(&channel.requests, channel.requests.cursor))
        return;
    if (ring_peek(&channel.requests, &record) == CHIPD_ERR_PROTOCOL)
        lane_cut_off(lane);
    else
        tenant_wake(lane->tenant);
}

static void on_bells(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    struct epoll_event rung[64];
    int count =
        epoll_wait(CONTAINER_OF(poll, struct doorbells, poll)->epoll, rung, COUNT_OF(rung), 0);
    for (int i = 0; i < count; i++)
        wake_if_asked(rung[i].data.ptr);
}

chipd_status doorbells_open(struct doorbells *doorbells, uv_loop_t *loop) {
    doorbells->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (doorbells->epoll < 0 || uv_poll_init(loop, &doorbells->poll, doorbells->epoll))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot watch doorbells");
    uv_poll_start(&doorbells->poll, UV_READABLE, on_bells);
    return CHIPD_OK;
}

static int change_watch(struct lane *lane, int how) {
    /* By its edges, so that it need not be read. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = lane};
    return epoll_ctl(lane->tenant->supervisor->doorbells.epoll, how, lane->channel->requests.bell,
                     &event);
}

void lane_await_request(struct lane *lane) {
    if (!lane->is_awaited && change_watch(lane, EPOLL_CTL_ADD))
        lane_cut_off(lane);
    lane->is_awaited = true;
    wake_if_asked(lane);
}

void lane_stop_awaiting(struct lane *lane) {
    if (lane->is_awaited)
        change_watch(lane, EPOLL_CTL_DEL);
    lane->is_awaited = false;
}

bool lane_has_replied(const struct lane *lane, uint64_t reply_end) {
    return lane->channel->replies.state->written >= reply_end;
}

void lane_take_off_ring(struct lane *lane, uint64_t request) {
    struct channel channel = serving_end(lane);
    struct record record;
    if (ring_peek(&channel.requests, &record) == CHIPD_OK && record.id == request)
        ring_consume(&channel.requests, &record);
}

void lane_fail_request(struct lane *lane, uint64_t request, chipd_status code, bool has_marked) {
    struct channel channel = serving_end(lane);
    if (lane->is_cut_off)
        return;
    bell_guard_begin();
    channel_reply_error(&channel, request, code, has_marked);
    if (bell_guard_end())
        lane_cut_off(lane);
}

void lane_fail_unread(struct lane *lane, const struct saved_error *error) {
    struct channel channel = serving_end(lane);
    struct record record;
    for (int i = 0; i < CHANNEL_DEPTH && ring_peek(&channel.requests, &record) == CHIPD_OK; i++) {
        ring_consume(&channel.requests, &record);
        lane_fail_request(lane, record.id, error_restore(error), false);
    }
}

void lane_ring_client(struct lane *lane) {
    if (lane->is_cut_off)
        return;
    bell_guard_begin();
    bell_ring(lane->channel->replies.bell);
    if (bell_guard_end())
        lane_cut_off(lane);
}
