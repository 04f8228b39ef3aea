/* Both ends of a channel, which take turns as the input says, and a peer that scribbles on it.
 * Until it has, all must arrive intact. After that, records must still lie inside their rings. */
#include "proto/channel/caller.h"
#include "tests/fuzz/support/fuzz.h"

struct request {
    uint64_t id;
    size_t head_size, payload_size, reply_size;
    uint8_t mark;
    struct frame served; /* where the serving end has found it */
    enum {
        FREE,
        SENT,
        SERVED,
        ANSWERED
    } stage;
};

static struct caller caller;
static struct channel server;
static struct request requests[CHANNEL_DEPTH];
static bool scribbled;
static uint8_t marks;

static size_t take_size(struct input *input, size_t most) {
    size_t number = take_number(input, 1);
    return number < 128 ? number : most * (number - 127) / 128;
}

static void check_inside(const struct ring *ring, const struct frame *frame) {
    MUST(codec_check_size(frame->head_size, frame->payload_size));
    REQUIRE(frame->head >= ring->bytes && frame->head + frame->head_size <= frame->payload &&
            frame->payload + frame->payload_size <= ring->bytes + 2 * ring->size);
}

/* Only its ends, since filling all of it would take most of the time. */
static void put_mark(uint8_t *bytes, size_t size, uint8_t mark) {
    if (size)
        bytes[0] = bytes[size - 1] = mark;
}

static bool has_mark(const uint8_t *bytes, size_t size, uint8_t mark) {
    return !size || (bytes[0] == mark && bytes[size - 1] == mark);
}

static void send_request(struct input *input) {
    struct request made = {.stage = SENT, .mark = ++marks};
    made.head_size = take_size(input, MAX_HEAD_BYTES);
    made.payload_size = take_size(input, MAX_PAYLOAD_BYTES);
    made.reply_size = take_size(input, MAX_PAYLOAD_BYTES);
    struct record record;
    if (!caller_begin(&caller, made.head_size, made.payload_size, made.reply_size, &caller,
                      &record)) {
        REQUIRE(!caller_idle(&caller));
        return;
    }
    check_inside(&caller.channel.requests, &record.frame);
    struct request *request = &requests[record.id % CHANNEL_DEPTH];
    REQUIRE(request->stage == FREE);
    made.id = record.id;
    *request = made;
    put_mark(record.frame.head, made.head_size, made.mark);
    put_mark(record.frame.payload, made.payload_size, made.mark);
    ring_commit(&caller.channel.requests, &record);
}

static void serve_request(struct input *input) {
    (void)input;
    struct record record;
    chipd_status status = ring_peek(&server.requests, &record);
    REQUIRE(scribbled || status <= CHIPD_PENDING);
    if (status)
        return;
    check_inside(&server.requests, &record.frame);
    struct request *request = &requests[record.id % CHANNEL_DEPTH];
    REQUIRE(scribbled || (request->stage == SENT && request->id == record.id &&
                          request->head_size == record.frame.head_size &&
                          request->payload_size == record.frame.payload_size));
    if (request->stage == SENT) {
        request->stage = SERVED;
        request->served = record.frame;
    }
    ring_consume(&server.requests, &record);
}

static void send_reply(struct input *input) {
    struct request *request = &requests[take_number(input, 1) % CHANNEL_DEPTH];
    for (size_t i = 0; request->stage != SERVED && i < CHANNEL_DEPTH; i++)
        request = &requests[i];
    if (request->stage != SERVED)
        return;
    const struct frame *served = &request->served;
    REQUIRE(scribbled || (has_mark(served->head, served->head_size, request->mark) &&
                          has_mark(served->payload, served->payload_size, request->mark)));
    ring_rewind(&server.replies);
    struct record record =
        ring_begin(&server.replies, request->id, take_size(input, CHANNEL_REPLY_HEAD_BYTES),
                   request->reply_size);
    check_inside(&server.replies, &record.frame);
    put_mark(record.frame.payload, request->reply_size, request->mark);
    ring_commit(&server.replies, &record);
    request->stage = ANSWERED;
}

static void take_reply(struct input *input) {
    (void)input;
    struct record record;
    void *cookie;
    chipd_status status = caller_peek(&caller, &record, &cookie);
    REQUIRE(scribbled || status <= CHIPD_PENDING);
    if (status)
        return;
    check_inside(&caller.channel.replies, &record.frame);
    struct request *request = &requests[record.id % CHANNEL_DEPTH];
    REQUIRE(cookie == &caller && request->stage != FREE && request->id == record.id);
    REQUIRE(scribbled ||
            (request->stage == ANSWERED && record.frame.payload_size == request->reply_size &&
             has_mark(record.frame.payload, request->reply_size, request->mark)));
    request->stage = FREE;
    caller_consume(&caller, &record);
}

static void replace_server(struct input *input) {
    (void)input;
    channel_resume_serving(&server);
}

/* On a ring's shared words, or on the header of the record that is read next. */
static void scribble(struct input *input) {
    uint64_t choice = take_number(input, 1), value = take_number(input, choice & 2 ? 8 : 3);
    struct ring *ring = choice & 1 ? &server.requests : &caller.channel.replies;
    uint8_t *next = ring->bytes + ring->cursor % ring->size;
    void *places[] = {&ring->state->written,
                      &ring->state->restarted,
                      &ring->state->read,
                      next,
                      next + 8,
                      next + 12};
    value += choice & 4 ? ring->cursor : 0;
    memcpy(places[choice / 8 % COUNT_OF(places)], &value, sizeof value);
    scribbled = true;
}

static void clear_ring(struct ring *ring) {
    memset(ring->state, 0, sizeof *ring->state);
    ring->cursor = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const steps[])(struct input *) = {send_request, serve_request, send_reply,
                                                    take_reply, replace_server};
    static struct channel channel;
    if (!channel.mapping)
        MUST(channel_create(&channel, MIN_RING_BYTES));
    channel_trim(&channel);
    clear_ring(&channel.requests);
    clear_ring(&channel.replies);
    caller = (struct caller){server = channel};
    caller_init(&caller);
    memset(requests, 0, sizeof requests);
    scribbled = false;
    marks = 0;

    for (struct input input = {data, size}; input.size;) {
        uint64_t choice = take_number(&input, 1);
        (choice >= 240 ? scribble : steps[choice % COUNT_OF(steps)])(&input);
    }
    while (caller_abandon(&caller))
        continue;
    REQUIRE(caller_idle(&caller) && !caller.replies_reserved);
    return 0;
}
