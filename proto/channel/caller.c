/* Each unanswered request has a slot, which remembers its room in both rings. */
#include "proto/channel/caller.h"

void caller_init(struct caller *caller) {
    list_init(&caller->in_flight);
    list_init(&caller->free);
    for (size_t i = 0; i < CHANNEL_DEPTH; i++) {
        caller->slots[i].id = i;
        list_append(&caller->free, &caller->slots[i].link);
    }
}

static struct caller_slot *first_in_flight(const struct caller *caller) {
    return LIST_HEAD_OF(&caller->in_flight, struct caller_slot, link);
}

/* step_over_slow_requests() makes room when the ring has come round to a request that is still
 * unanswered. It skips to the first gap of `span` bytes behind such a request. The requests that it
 * steps over count as the next lap's from then on. It returns false if there is no such gap. */
static bool step_over_slow_requests(struct caller *caller, size_t span) {
    struct ring *requests = &caller->channel.requests;
    struct caller_slot *last = NULL;
    if (!ring_is_read(requests))
        return false;
    LIST_EACH(slot, &caller->in_flight, struct caller_slot, link) {
        uint64_t limit =
            slot_next ? slot_next->start : first_in_flight(caller)->start + requests->size;
        if (slot->end + span <= limit) {
            last = slot;
            break;
        }
    }
    if (!last)
        return false;
    struct caller_slot *slot;
    do {
        slot = LIST_POP(&caller->in_flight, struct caller_slot, link);
        slot->start += requests->size;
        slot->end += requests->size;
        list_append(&caller->in_flight, &slot->link);
    } while (slot != last);
    ring_skip_to(requests, last->end);
    return true;
}

static bool make_room(struct caller *caller, size_t span) {
    struct ring *requests = &caller->channel.requests;
    if (caller_idle(caller)) {
        ring_rewind(requests);
        return true;
    }
    return requests->cursor + span <= first_in_flight(caller)->start + requests->size ||
           step_over_slow_requests(caller, span);
}

bool caller_begin(struct caller *caller, size_t head_size, size_t payload_size,
                  size_t reply_payload_size, void *cookie, struct record *record) {
    assert(cookie);
    struct ring *requests = &caller->channel.requests;
    size_t reply_span = ring_record_span(CHANNEL_REPLY_HEAD_BYTES, reply_payload_size);
    /* An executor that dies as it replies has the supervisor reply a second time. */
    size_t spare = ring_record_span(CHANNEL_REPLY_HEAD_BYTES, 0);
    if (list_empty(&caller->free) ||
        caller->replies_reserved + reply_span + spare > caller->channel.replies.size ||
        !make_room(caller, ring_record_span(head_size, payload_size)))
        return false;
    struct caller_slot *slot = LIST_POP(&caller->free, struct caller_slot, link);
    *record = ring_begin(requests, slot->id + CHANNEL_DEPTH, head_size, payload_size);
    *slot = (struct caller_slot){
        .id = record->id,
        .cookie = cookie,
        .start = requests->cursor,
        .end = record->end,
        .reply_span = reply_span,
    };
    list_append(&caller->in_flight, &slot->link);
    caller->replies_reserved += reply_span;
    return true;
}

chipd_status caller_peek(struct caller *caller, struct record *record, void **cookie) {
    for (;;) {
        chipd_status status = ring_peek(&caller->channel.replies, record);
        if (status)
            return status;
        const struct caller_slot *slot = &caller->slots[record->id % CHANNEL_DEPTH];
        *cookie = slot->id == record->id ? slot->cookie : NULL;
        if (*cookie)
            return CHIPD_OK;
        ring_consume(&caller->channel.replies, record);
    }
}

static void retire(struct caller *caller, struct caller_slot *slot) {
    assert(slot->cookie && caller->replies_reserved >= slot->reply_span);
    slot->cookie = NULL;
    caller->replies_reserved -= slot->reply_span;
    list_remove(&slot->link);
    list_prepend(&caller->free, &slot->link);
}

void caller_consume(struct caller *caller, const struct record *record) {
    ring_consume(&caller->channel.replies, record);
    retire(caller, &caller->slots[record->id % CHANNEL_DEPTH]);
}

void *caller_abandon(struct caller *caller) {
    struct caller_slot *slot = first_in_flight(caller);
    if (!slot)
        return NULL;
    void *cookie = slot->cookie;
    retire(caller, slot);
    return cookie;
}
