#include "daemon/supervisor/relay.h"

#include "proto/caller.h"

/* Room for three of the largest copies each way, so that they overlap. */
#define RELAY_RING_BYTES (4 * MIB)

struct relay {
    struct caller caller;
    struct lane lane;
    uint32_t pipe;
    uv_poll_t bell;
    struct list backlog; /* of requests with no room in the ring yet */
    uint64_t trimmed_at; /* the cursor of the requests */
};

static void send_backlog(struct relay *relay) {
    LIST_EACH(request, &relay->backlog, struct request, link) {
        struct record record;
        if (!caller_begin(&relay->caller, request->frame.head_size, request->frame.payload_size,
                          request->reply_payload_size, request, &record))
            return;
        codec_copy_frame(record.frame, &request->frame);
        ring_commit(&relay->caller.channel.requests, &record);
        list_remove(&request->link);
        request_release_message(request);
    }
}

static chipd_status forward_replies(struct relay *relay) {
    for (;;) {
        struct record record;
        void *request;
        TRY(caller_peek(&relay->caller, &record, &request));
        request_reply_frame(request, &record.frame);
        caller_consume(&relay->caller, &record);
    }
}

static void on_bell(uv_poll_t *bell, int code, int events) {
    (void)code, (void)events;
    struct relay *relay = CONTAINER_OF(bell, struct relay, bell);
    struct ring *replies = &relay->caller.channel.replies;
    bell_clear(replies->bell);
    if (forward_replies(relay) != CHIPD_PENDING) {
        listener_disconnect(relay->pipe);
        return;
    }
    send_backlog(relay);
    if (!ring_prepare_sleep(replies, replies->cursor))
        bell_ring(replies->bell);
}

static void on_broken(struct lane *lane) {
    listener_disconnect(CONTAINER_OF(lane, struct relay, lane)->pipe);
}

chipd_status relay_create(struct tenant *tenant, uint32_t pipe, struct relay **out) {
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay)
        return FAIL_NO_MEMORY();
    caller_init(&relay->caller);
    struct channel *channel = &relay->caller.channel;
    chipd_status status = channel_create(channel, RELAY_RING_BYTES);
    if (!status && uv_poll_init(tenant->loop, &relay->bell, channel->replies.bell))
        status = FAIL(CHIPD_ERR_NO_MEMORY, "cannot watch a channel");
    if (status) {
        channel_close(channel);
        free(relay);
        return status;
    }
    relay->pipe = pipe;
    relay->lane = (struct lane){.channel = channel, .on_broken = on_broken};
    list_init(&relay->backlog);
    ring_prepare_sleep(&channel->replies, 0);
    uv_poll_start(&relay->bell, UV_READABLE, on_bell);
    status = lane_open(&relay->lane, tenant);
    if (status)
        relay_destroy(relay);
    else
        *out = relay;
    return status;
}

static void on_closed(uv_handle_t *bell) {
    struct relay *relay = CONTAINER_OF(bell, struct relay, bell);
    channel_close(&relay->caller.channel);
    free(relay);
}

void relay_destroy(struct relay *relay) {
    if (!relay)
        return;
    lane_close(&relay->lane);
    for (struct request *request; (request = caller_abandon(&relay->caller)) ||
                                  (request = LIST_POP(&relay->backlog, struct request, link));)
        request_drop(request);
    uv_close((uv_handle_t *)&relay->bell, on_closed);
}

uint64_t relay_lane(const struct relay *relay) {
    return relay ? relay->lane.id : 0;
}

void relay_send(struct relay *relay, struct request *request) {
    list_append(&relay->backlog, &request->link);
    send_backlog(relay);
}

void relay_trim(struct relay *relay) {
    if (!relay || !caller_idle(&relay->caller) ||
        relay->trimmed_at == relay->caller.channel.requests.cursor)
        return;
    relay->trimmed_at = relay->caller.channel.requests.cursor;
    channel_trim(&relay->caller.channel);
}
