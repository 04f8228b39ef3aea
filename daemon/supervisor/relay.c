#include "daemon/supervisor/relay.h"

#include "core/base/clock.h"
#include "daemon/supervisor/bell_guard.h"
#include "daemon/supervisor/supervisor.h"
#include "proto/channel/caller.h"

#include <string.h>

/* Room for three of the largest copies each way, so that they overlap. */
#define RELAY_RING_BYTES (4 * MIB)

struct relay {
    struct caller caller;
    struct lane lane;
    uv_poll_t bell;
    struct list backlog; /* of requests with no room in the ring yet */
    uint64_t trimmed_at; /* the cursor of the requests */
};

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
    if (relay->lane.is_cut_off) {
        uv_poll_stop(bell);
        return;
    }
    bell_guard_begin();
    bell_clear(replies->bell);
    bool works = !bell_guard_has_tripped() && forward_replies(relay) == CHIPD_PENDING;
    if (works)
        send_backlog(relay);
    if (works && !ring_prepare_sleep(replies, replies->cursor))
        bell_ring(replies->bell);
    if (bell_guard_end() || !works)
        lane_cut_off(&relay->lane);
}

chipd_status relay_create(struct tenant *tenant, uint32_t pipe, struct relay **out) {
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay)
        return FAIL_NO_MEMORY();
    caller_init(&relay->caller);
    struct channel *channel = &relay->caller.channel;
    chipd_status status = channel_create(channel, RELAY_RING_BYTES);
    if (!status && uv_poll_init(&tenant->supervisor->loop, &relay->bell, channel->replies.bell))
        status = FAIL(CHIPD_ERR_NO_MEMORY, "cannot watch a channel");
    if (status) {
        channel_close(channel);
        free(relay);
        return status;
    }
    relay->lane = (struct lane){.channel = channel, .pipe = pipe};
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

struct lane *relay_lane(struct relay *relay) {
    return relay ? &relay->lane : NULL;
}

/* Without it the executor finds the head the same as the last one's, and saves decoding it. */
static void open_envelope(struct request *request, Chipd__Envelope *envelope) {
    struct frame *frame = &request->frame;
    uint8_t packed[MAX_TRAILER_BYTES];
    size_t size = codec_pack_trailer(NULL, envelope, packed);
    if (size <= frame->head_size &&
        memcmp(frame->head + frame->head_size - size, packed, size) == 0)
        frame->head_size -= size;
    uint64_t now = clock_now();
    request->tag = envelope ? envelope->tag : 0;
    request->since =
        now - min_u64(envelope ? envelope->age_ms : 0, now / NS_PER_MS - 1) * NS_PER_MS;
}

void relay_send(struct relay *relay, struct request *request, Chipd__Envelope *envelope) {
    open_envelope(request, envelope);
    list_append(&relay->backlog, &request->link);
    if (relay->lane.is_cut_off)
        return;
    bell_guard_begin();
    send_backlog(relay);
    if (bell_guard_end())
        lane_cut_off(&relay->lane);
}

void relay_cancel(struct relay *relay, uint64_t tag) {
    LIST_EACH(slot, &relay->caller.in_flight, struct caller_slot, link)
        if (((const struct request *)slot->cookie)->tag == tag)
            channel_cancel(&relay->caller.channel, slot->id);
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
