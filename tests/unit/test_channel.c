/* Channels and the codec, with both ends in one thread. */
#include "core/callable/signature.h"
#include "proto/channel/caller.h"
#include "tests/support/check.h"

#include <poll.h>

struct exchange {
    struct record request;
    size_t reply_size;
    uint8_t mark;
};

static void check_filled(const uint8_t *bytes, size_t size, uint8_t mark) {
    assert_true(!size || (bytes[0] == mark && memcmp(bytes, bytes + 1, size - 1) == 0));
}

static size_t random_size(void) {
    return random_below(50) ? random_below(3000) : random_below(MAX_PAYLOAD_BYTES + 1);
}

struct traffic {
    struct caller caller;
    struct channel server;
    struct exchange all[CHANNEL_DEPTH], *taken[CHANNEL_DEPTH];
    size_t taken_count, sent, answered;
    size_t slow; /* of those taken, so many wait for the end */
};

static void send_one(struct traffic *traffic) {
    struct exchange made = {.reply_size = random_size(), .mark = (uint8_t)random_next()};
    if (!caller_begin(&traffic->caller, random_below(200), random_size(), made.reply_size, traffic,
                      &made.request))
        return;
    memset(made.request.frame.payload, made.mark, made.request.frame.payload_size);
    traffic->all[made.request.id % CHANNEL_DEPTH] = made;
    traffic->sent++;
    ring_commit(&traffic->caller.channel.requests, &made.request);
}

/* In any order, reading each payload only as it answers. */
static void serve_one(struct traffic *traffic) {
    struct record record;
    while (ring_peek(&traffic->server.requests, &record) == CHIPD_OK) {
        struct exchange *exchange = &traffic->all[record.id % CHANNEL_DEPTH];
        assert_memory_equal(&record.frame, &exchange->request.frame, sizeof record.frame);
        traffic->taken[traffic->taken_count++] = exchange;
        ring_consume(&traffic->server.requests, &record);
    }
    if (traffic->taken_count <= traffic->slow)
        return;
    size_t at = traffic->slow + random_below(traffic->taken_count - traffic->slow);
    struct exchange *exchange = traffic->taken[at];
    traffic->taken[at] = traffic->taken[--traffic->taken_count];
    check_filled(exchange->request.frame.payload, exchange->request.frame.payload_size,
                 exchange->mark);
    ring_rewind(&traffic->server.replies);
    record = ring_begin(&traffic->server.replies, exchange->request.id, 0, exchange->reply_size);
    memset(record.frame.payload, ~exchange->mark, exchange->reply_size);
    ring_commit(&traffic->server.replies, &record);
}

static void receive_one(struct traffic *traffic) {
    struct record record;
    void *cookie;
    chipd_status status = caller_peek(&traffic->caller, &record, &cookie);
    if (status == CHIPD_PENDING)
        return;
    ok(status);
    assert_ptr_equal(cookie, traffic);
    const struct exchange *exchange = &traffic->all[record.id % CHANNEL_DEPTH];
    assert_int_equal(record.frame.payload_size, exchange->reply_size);
    check_filled(record.frame.payload, exchange->reply_size, (uint8_t)~exchange->mark);
    caller_consume(&traffic->caller, &record);
    traffic->answered++;
}

TEST(random_traffic_arrives_whole_across_wraps_rewinds_and_new_servers) {
    static struct traffic traffic;
    caller_init(&traffic.caller);
    ok(channel_create(&traffic.caller.channel, MIN_RING_BYTES));
    for (int phase = 0; phase < 60; phase++) {
        size_t before = traffic.answered;
        traffic.slow = phase % 3 == 2 ? 2 : 0;
        traffic.server = traffic.caller.channel;
        channel_resume_serving(&traffic.server);
        for (int step = 0; step < 3000; step++) {
            uint64_t choice = random_below(phase % 2 ? 3 : 12);
            (choice == 0 ? send_one : choice % 2 ? serve_one : receive_one)(&traffic);
        }
        /* So they have gone round the slow ones. */
        assert_true(phase % 2 == 0 || traffic.answered - before > CHANNEL_DEPTH);
    }
    traffic.slow = 0;
    for (int step = 0; step < CHANNEL_DEPTH; step++) {
        serve_one(&traffic);
        receive_one(&traffic);
    }
    assert_true(traffic.answered > 10000 && traffic.answered == traffic.sent);
    channel_close(&traffic.caller.channel);
}

TEST(a_scribbled_ring_never_points_outside_itself) {
    struct channel channel;
    ok(channel_create(&channel, MIN_RING_BYTES));
    struct ring *ring = &channel.requests;
    size_t accepted = 0;
    for (int i = 0; i < 100000; i++) {
        ring->cursor = random_next() & ~(uint64_t)(CACHE_LINE - 1);
        ring->state->written = ring->cursor + (random_next() >> random_below(64));
        ring->state->restarted = i % 2 ? align_up(ring->cursor, ring->size) : random_next();
        uint32_t header[4] = {0, 0, (uint32_t)random_next() >> random_below(32),
                              (uint32_t)random_next() >> random_below(32)};
        memcpy(ring->bytes + (i % 2 ? 0 : ring->cursor % ring->size), header, sizeof header);
        struct record record;
        if (ring_peek(ring, &record))
            continue;
        accepted++;
        assert_true(record.frame.head >= ring->bytes &&
                    record.frame.payload + record.frame.payload_size <=
                        ring->bytes + 2 * ring->size);
    }
    assert_true(accepted > 100);
    channel_close(&channel);
}

TEST(the_bell_rings_only_for_a_sleeper) {
    struct channel channel;
    ok(channel_create(&channel, MIN_RING_BYTES));
    struct pollfd bell = {.fd = channel.replies.bell, .events = POLLIN};
    ring_publish(&channel.replies, 64);
    assert_int_equal(poll(&bell, 1, 0), 0);
    assert_false(ring_prepare_sleep(&channel.replies, 0));
    assert_true(ring_prepare_sleep(&channel.replies, 64));
    ring_publish(&channel.replies, 128);
    assert_int_equal(poll(&bell, 1, 0), 1);
    channel_close(&channel);
}

TEST(the_wire_numbers_its_enumerations_as_the_headers_do) {
    const ProtobufCEnumDescriptor *types[] = {&chipd__code__descriptor, &chipd__dtype__descriptor,
                                              &chipd__direction__descriptor};
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        for (size_t i = 1; i < types[type]->n_values; i++) {
            const ProtobufCEnumValue *value = &types[type]->values[i];
            const char *ours[] = {chipd_status_name((chipd_status)value->value),
                                  value->value == CHIPD_RECORD
                                      ? "record"
                                      : chipd_dtype_name((chipd_dtype)value->value),
                                  direction_name((chipd_direction)value->value)};
            require(ours[type] && strcasecmp(strchr(value->name, '_') + 1, ours[type]) == 0, "%s",
                    value->name);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_traffic_arrives_whole_across_wraps_rewinds_and_new_servers),
        cmocka_unit_test(a_scribbled_ring_never_points_outside_itself),
        cmocka_unit_test(the_bell_rings_only_for_a_sleeper),
        cmocka_unit_test(the_wire_numbers_its_enumerations_as_the_headers_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
