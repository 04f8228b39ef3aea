#include "proto/caller.h"

static struct caller_slot *slot_of(struct caller *caller, uint64_t id) {
    return &caller->slots[id % CHANNEL_DEPTH];
}

bool caller_begin(struct caller *caller, size_t head_size, size_t payload_size,
                  size_t reply_payload_size, void *cookie, struct record *record) {
    struct ring *requests = &caller->channel.requests;
    if (caller_idle(caller)) {
        ring_rewind(requests);
        caller->requests_freed = requests->cursor;
    }
    size_t reply_span = ring_record_span(CHANNEL_REPLY_HEAD_BYTES, reply_payload_size);
    /* An executor that dies as it replies has the supervisor reply a second time. */
    size_t spare = ring_record_span(CHANNEL_REPLY_HEAD_BYTES, 0);
    size_t occupied = requests->cursor - caller->requests_freed;
    if (caller->next_id - caller->oldest_id == CHANNEL_DEPTH ||
        occupied + ring_record_span(head_size, payload_size) > requests->size ||
        caller->replies_reserved + reply_span + spare > caller->channel.replies.size)
        return false;
    *record = ring_begin(requests, caller->next_id, head_size, payload_size);
    *slot_of(caller, caller->next_id++) = (struct caller_slot){cookie, record->end, reply_span};
    caller->replies_reserved += reply_span;
    return true;
}

chipd_status caller_peek(struct caller *caller, struct record *record, void **cookie) {
    for (;;) {
        chipd_status status = ring_peek(&caller->channel.replies, record);
        if (status)
            return status;
        bool in_flight = record->id - caller->oldest_id < caller->next_id - caller->oldest_id;
        *cookie = in_flight ? slot_of(caller, record->id)->cookie : NULL;
        if (*cookie)
            return CHIPD_OK;
        ring_consume(&caller->channel.replies, record);
    }
}

static void retire(struct caller *caller, struct caller_slot *slot) {
    slot->cookie = NULL;
    caller->replies_reserved -= slot->reply_span;
    while (!caller_idle(caller) && !slot_of(caller, caller->oldest_id)->cookie)
        caller->requests_freed = slot_of(caller, caller->oldest_id++)->end;
}

void caller_consume(struct caller *caller, const struct record *record) {
    ring_consume(&caller->channel.replies, record);
    retire(caller, slot_of(caller, record->id));
}

void *caller_abandon(struct caller *caller) {
    if (caller_idle(caller))
        return NULL;
    struct caller_slot *slot = slot_of(caller, caller->oldest_id);
    void *cookie = slot->cookie;
    retire(caller, slot);
    return cookie;
}
