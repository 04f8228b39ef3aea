/* Reading and writing a channel's rings in place of an executor. */
#include "daemon/supervisor/tenant/channel/standby.h"

#include "daemon/supervisor/tenant/channel/bell_guard.h"

#include <sys/epoll.h>

/* Returns a copy of the channel, with its cursors where the last executor has left them. */
static struct channel serving_end(const struct standby *standby) {
    struct channel channel = *standby->channel;
    channel_resume_serving(&channel);
    return channel;
}

static void check_for_request(struct standby *standby) {
    if (standby->is_disabled)
        return;
    struct channel channel = serving_end(standby);
    bool is_empty = ring_prepare_sleep(&channel.requests, channel.requests.cursor);
    if (is_empty)
        return;
    struct record record;
    if (ring_peek(&channel.requests, &record) == CHIPD_ERR_PROTOCOL)
        standby->events->broken(standby);
    else
        standby->events->requested(standby);
}

static void on_doorbells(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    const struct standby_poller *poller = CONTAINER_OF(poll, struct standby_poller, poll);
    struct epoll_event rung[64];
    int count = epoll_wait(poller->epoll, rung, COUNT_OF(rung), 0);
    for (int i = 0; i < count; i++)
        check_for_request(rung[i].data.ptr);
}

chipd_status standby_poller_open(struct standby_poller *poller, uv_loop_t *loop) {
    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll < 0 || uv_poll_init(loop, &poller->poll, poller->epoll))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot watch doorbells");
    uv_poll_start(&poller->poll, UV_READABLE, on_doorbells);
    return CHIPD_OK;
}

void standby_init(struct standby *standby, struct standby_poller *poller,
                  const struct channel *channel, const struct standby_events *events) {
    *standby = (struct standby){.poller = poller, .channel = channel, .events = events};
}

static int change_polling(struct standby *standby, int operation) {
    /* The doorbell is polled by its edges, so that the supervisor never has to read it. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = standby};
    return epoll_ctl(standby->poller->epoll, operation, standby->channel->requests.bell, &event);
}

void standby_start(struct standby *standby) {
    if (!standby->is_polled && change_polling(standby, EPOLL_CTL_ADD))
        standby->events->broken(standby);
    standby->is_polled = true;
    check_for_request(standby);
}

void standby_stop(struct standby *standby) {
    if (standby->is_polled)
        change_polling(standby, EPOLL_CTL_DEL);
    standby->is_polled = false;
}

void standby_disable(struct standby *standby) {
    standby->is_disabled = true;
}

bool standby_has_replied(const struct standby *standby, uint64_t reply_end) {
    return standby->channel->replies.state->written >= reply_end;
}

void standby_consume_request(struct standby *standby, uint64_t request) {
    struct channel channel = serving_end(standby);
    struct record record;
    if (ring_peek(&channel.requests, &record) == CHIPD_OK && record.id == request)
        ring_consume(&channel.requests, &record);
}

void standby_fail_request(struct standby *standby, uint64_t request, chipd_status code,
                          bool has_marked) {
    if (standby->is_disabled)
        return;
    struct channel channel = serving_end(standby);
    bell_guard_begin();
    channel_reply_error(&channel, request, code, has_marked);
    if (bell_guard_end())
        standby->events->broken(standby);
}

void standby_fail_unread(struct standby *standby, const struct saved_error *error) {
    struct channel channel = serving_end(standby);
    struct record record;
    /* The bound keeps a client that goes on sending from holding up the loop. */
    for (int i = 0; i < CHANNEL_DEPTH && ring_peek(&channel.requests, &record) == CHIPD_OK; i++) {
        ring_consume(&channel.requests, &record);
        standby_fail_request(standby, record.id, error_restore(error), false);
    }
}

void standby_wake_client(struct standby *standby) {
    if (standby->is_disabled)
        return;
    bell_guard_begin();
    bell_ring(standby->channel->replies.bell);
    if (bell_guard_end())
        standby->events->broken(standby);
}
