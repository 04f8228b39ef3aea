/* Copying requests from nng into a ring, and replies from a ring to nng. */
#include "daemon/supervisor/rpc/relay.h"

#include "core/base/clock.h"
#include "daemon/supervisor/tenant/channel/bell_guard.h"
#include "proto/channel/caller.h"

#include <string.h>

/* This is room for three of the largest copies each way, so that they overlap. */
#define RELAY_RING_BYTES (4 * MIB)

struct relay {
    struct caller caller;
    struct client_channel channel;
    uv_poll_t bell_poll;
    struct list backlog; /* These requests have found no room in the ring yet. */
    uint64_t trimmed_at; /* It is the cursor of the requests at the last trim. */
};

/* Sends as much of the backlog as there is room for. The caller holds the bell guard. */
static void send_backlog(struct relay *relay) {
    LIST_EACH(request, &relay->backlog, struct request, link) {
        struct record record;
        if (bell_guard_has_tripped() ||
            !caller_begin(&relay->caller, request->frame.head_size, request->frame.payload_size,
                          request->reply_payload_size, request, &record))
            return;
        codec_copy_frame(record.frame, &request->frame);
        record_set_since(&record, request->since);
        ring_commit(&relay->caller.channel.requests, &record);
        list_remove(&request->link);
        request_release_message(request);
    }
}

/* Returns CHIPD_PENDING once there are no more replies, or an error if the ring makes no sense. */
static chipd_status forward_replies(struct relay *relay) {
    for (;;) {
        struct record record;
        void *request;
        TRY(caller_peek(&relay->caller, &record, &request));
        request_reply_frame(request, &record.frame);
        caller_consume(&relay->caller, &record);
    }
}

/* Returns false if the channel is broken. The caller holds the bell guard. */
static bool answer_bell(struct relay *relay) {
    struct ring *replies = &relay->caller.channel.replies;
    bell_clear(replies->bell);
    if (bell_guard_has_tripped() || forward_replies(relay) != CHIPD_PENDING)
        return false;
    send_backlog(relay);
    /* If more replies have come meanwhile, they get their turn after the loop's other work. */
    if (!ring_prepare_sleep(replies, replies->cursor))
        bell_ring(replies->bell);
    return true;
}

static void on_bell(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    struct relay *relay = CONTAINER_OF(poll, struct relay, bell_poll);
    if (client_channel_is_disconnected(&relay->channel)) {
        uv_poll_stop(poll);
        return;
    }
    bell_guard_begin();
    bool is_sound = answer_bell(relay);
    if (bell_guard_end() || !is_sound)
        client_channel_disconnect(&relay->channel);
}

chipd_status relay_create(uv_loop_t *loop, struct channel_set *channels, uint32_t pipe,
                          struct relay **out) {
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay)
        return FAIL_NO_MEMORY();
    caller_init(&relay->caller);
    struct channel *rings = &relay->caller.channel;
    chipd_status status = channel_create(rings, RELAY_RING_BYTES);
    if (!status && uv_poll_init(loop, &relay->bell_poll, rings->replies.bell))
        status = FAIL(CHIPD_ERR_NO_MEMORY, "cannot watch a channel");
    if (status) {
        channel_close(rings);
        free(relay);
        return status;
    }
    list_init(&relay->backlog);
    ring_prepare_sleep(&rings->replies, 0);
    uv_poll_start(&relay->bell_poll, UV_READABLE, on_bell);
    status = client_channel_open(&relay->channel, channels, rings, pipe);
    if (status)
        relay_destroy(relay);
    else
        *out = relay;
    return status;
}

static void on_closed(uv_handle_t *poll) {
    struct relay *relay = CONTAINER_OF(poll, struct relay, bell_poll);
    channel_close(&relay->caller.channel);
    free(relay);
}

void relay_destroy(struct relay *relay) {
    if (!relay)
        return;
    client_channel_close(&relay->channel);
    while (!caller_idle(&relay->caller))
        request_drop(caller_abandon(&relay->caller));
    while (!list_empty(&relay->backlog))
        request_drop(LIST_POP(&relay->backlog, struct request, link));
    uv_close((uv_handle_t *)&relay->bell_poll, on_closed);
}

struct client_channel *relay_channel(struct relay *relay) {
    return relay ? &relay->channel : NULL;
}

/* Takes the tag and the age from a request's envelope, and cuts the envelope off its head. The
 * executor then finds the head the same as that of the last request, and saves decoding it. */
static void strip_envelope(struct request *request, Chipd__Envelope *envelope) {
    struct frame *frame = &request->frame;
    uint8_t packed[MAX_TRAILER_BYTES];
    size_t size = codec_pack_trailer(NULL, envelope, packed);
    if (size <= frame->head_size &&
        memcmp(frame->head + frame->head_size - size, packed, size) == 0)
        frame->head_size -= size;
    uint64_t now = clock_now();
    uint64_t age_ms = envelope ? envelope->age_ms : 0;
    request->tag = envelope ? envelope->tag : 0;
    /* The time must stay above 0, which would mean that the timeout has not begun. */
    request->since = now - min_u64(age_ms, now / NS_PER_MS - 1) * NS_PER_MS;
}

void relay_send(struct relay *relay, struct request *request, Chipd__Envelope *envelope) {
    strip_envelope(request, envelope);
    list_append(&relay->backlog, &request->link);
    if (client_channel_is_disconnected(&relay->channel))
        return;
    bell_guard_begin();
    send_backlog(relay);
    if (bell_guard_end())
        client_channel_disconnect(&relay->channel);
}

void relay_cancel(struct relay *relay, uint64_t tag) {
    LIST_EACH(sent, &relay->caller.in_flight, struct caller_slot, link) {
        const struct request *request = sent->cookie;
        if (request->tag == tag)
            channel_cancel(&relay->caller.channel, sent->id);
    }
    LIST_EACH(request, &relay->backlog, struct request, link) {
        if (request->tag != tag)
            continue;
        list_remove(&request->link);
        request_reply_status(request, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    }
}

void relay_trim(struct relay *relay) {
    if (!relay || !caller_idle(&relay->caller) ||
        relay->trimmed_at == relay->caller.channel.requests.cursor)
        return;
    relay->trimmed_at = relay->caller.channel.requests.cursor;
    channel_trim(&relay->caller.channel);
}
