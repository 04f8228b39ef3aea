/* The wire, as a client with only nng and protobuf speaks it, well and badly. */
#include "core/base/error.h"
#include "proto/channel/caller.h"
#include "proto/channel/memfd.h"
#include "proto/layout.h"
#include "proto/net/endpoint.h"
#include "tests/support/faults.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

static nng_socket raw;
static struct arena arena;
static Chipd__Reply *reply;
static uint8_t buffer[2 * MIB];

static void dial(void) {
    assert_int_equal(nng_req0_open(&raw), 0);
    assert_int_equal(nng_socket_set_ms(raw, NNG_OPT_RECVTIMEO, 60000), 0);
    assert_int_equal(nng_socket_set_ms(raw, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE), 0);
    assert_int_equal(nng_socket_set_ms(raw, NNG_OPT_RECONNMINT, INT32_MAX), 0);
    assert_int_equal(nng_socket_set_size(raw, NNG_OPT_RECVMAXSZ, 0), 0);
    assert_int_equal(nng_dial(raw, text_of("ipc://%s", worker_path()), NULL, 0), 0);
}

static int setup(void **state) {
    dial();
    return test_setup(state);
}

static int teardown(void **state) {
    nng_close(raw);
    arena_release(&arena);
    check_worker_serves();
    assert_int_equal(stats().executor_restarts, 0);
    return test_teardown(state);
}

/* This program has its own copy of the error state, which is the one that chipd_error() gives. */
static chipd_status read_reply(nng_msg *message) {
    ok(codec_decode(&arena, &chipd__reply__descriptor, nng_msg_body(message), nng_msg_len(message),
                    &reply));
    nng_msg_free(message);
    return codec_reply_status(reply);
}

static chipd_status send_bytes(const void *bytes, size_t size) {
    nng_msg *message;
    assert_int_equal(nng_send(raw, (void *)bytes, size, 0), 0);
    assert_int_equal(nng_recvmsg(raw, &message, 0), 0);
    return read_reply(message);
}

static size_t pack(Chipd__Request__BodyCase kind, void *body, const void *payload, size_t size) {
    Chipd__Request request = codec_request(kind, body);
    request.payload = (ProtobufCBinaryData){size, (uint8_t *)payload};
    return chipd__request__pack(&request, buffer);
}

#define SEND(kind, body, payload, size) \
    send_bytes(buffer, pack(CHIPD__REQUEST__BODY_##kind, body, payload, size))

static chipd_status send_callable(const uint8_t *hash, const void *bytes, size_t size) {
    Chipd__Register body = CHIPD__REGISTER__INIT;
    body.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)hash};
    body.size = size;
    return SEND(REGISTER_CALLABLE, &body, bytes, size);
}

struct add_run {
    Chipd__Run run;
    Chipd__Argument x, amount, out, *all[3];
    int64_t count;
};

/* Registers add(), and describes a run of it that adds 1. */
static void describe_add(struct add_run *add, int64_t count) {
    static float one = 1;
    const chipd_callable_info *info = chipd_callable_inspect(add_kernel());
    ok(send_callable(info->hash, info->bytes, info->size));
    *add = (struct add_run){CHIPD__RUN__INIT, CHIPD__ARGUMENT__INIT,
                            .all = {&add->x, &add->amount, &add->out}, .count = count};
    add->x.dtype = CHIPD__DTYPE__DTYPE_F32;
    add->amount = add->x;
    add->amount.tag = CHIPD__DIRECTION__DIRECTION_SCALAR;
    add->amount.value = (ProtobufCBinaryData){sizeof one, (uint8_t *)&one};
    add->x.tag = CHIPD__DIRECTION__DIRECTION_IN;
    add->x.n_shape = 1;
    add->x.shape = &add->count;
    add->out = add->x;
    add->out.tag = CHIPD__DIRECTION__DIRECTION_OUT;
    add->run.callable = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)info->hash};
    add->run.n_arguments = 3;
    add->run.arguments = add->all;
}

TEST(two_messages_run_a_kernel_and_the_worker_checks_them_itself) {
    struct add_run add;
    float x[2] = {1, 2};
    describe_add(&add, 2);
    ok(SEND(RUN, &add.run, x, sizeof x));
    assert_int_equal(reply->payload.len, sizeof x);
    check_floats((const float *)(void *)reply->payload.data, 2, 2);

    fails(CHIPD_ERR_PROTOCOL, "inputs take 8 bytes, and the payload has 4",
          SEND(RUN, &add.run, x, 4));
    add.x.dtype = CHIPD__DTYPE__DTYPE_I32;
    fails(CHIPD_ERR_ARGUMENT, "'x': got in i32[2]", SEND(RUN, &add.run, x, sizeof x));
    add.x.dtype = (Chipd__DType)99;
    fails(CHIPD_ERR_ARGUMENT, "99 is not an element type", SEND(RUN, &add.run, x, sizeof x));
    add.count = 1 << 20;
    fails(CHIPD_ERR_LIMIT, "reply's payload", SEND(RUN, &add.run, x, sizeof x));
    add.count = 2;
    add.run.callable.data = buffer + MIB;
    fails(CHIPD_ERR_NOT_FOUND, "not registered", SEND(RUN, &add.run, x, sizeof x));
}

TEST(malformed_messages_get_errors) {
    fails(CHIPD_ERR_PROTOCOL, "malformed", send_bytes("hello, worker", 13));
    fails(CHIPD_ERR_PROTOCOL, "version 0", send_bytes("", 0));
    fails(CHIPD_ERR_PROTOCOL, "version 9", send_bytes("\x08\x09", 2));
    fails(CHIPD_ERR_PROTOCOL, "asks for nothing", send_bytes("\x08\x01", 2));
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    fails(CHIPD_ERR_LIMIT, "over the limit",
          SEND(HELLO, &hello, memory_for_test(MIB + 1, false), MIB + 1));
    /* A run of 200,000 empty arguments. */
    size_t size = 6;
    for (memcpy(buffer, (uint8_t[]){0x08, 0x01, 0x32, 0x80, 0xb5, 0x18}, size); size < 400006;
         size += 2)
        memcpy(buffer + size, (uint8_t[]){0x12, 0}, 2);
    fails(CHIPD_ERR_LIMIT, "does not unpack within", send_bytes(buffer, size));
}

TEST(every_damaged_run_is_answered) {
    struct add_run add;
    float x[2] = {0};
    describe_add(&add, 2);
    /* A kernel with no accesses, since a damaged grid or shape can be a valid one. */
    const chipd_callable_info *harmless = chipd_callable_inspect(
        KERNEL("kernel void k(global const float *x, float amount, global float *out) {}"));
    ok(send_callable(harmless->hash, harmless->bytes, harmless->size));
    add.run.callable.data = (uint8_t *)harmless->hash;
    size_t refused = 0;
    for (int round = 0; round < 3000; round++) {
        size_t size = pack(CHIPD__REQUEST__BODY_RUN, &add.run, x, sizeof x);
        for (uint64_t changes = 1 + random_below(2); changes--;)
            buffer[random_below(size)] =
                (uint8_t)(random_next() >> random_below(8) * 8) >> random_below(7);
        refused += send_bytes(buffer, round % 8 ? size : random_below(size)) != CHIPD_OK;
        arena_reset(&arena);
    }
    assert_in_range(refused, 1500, 2999);
}

TEST(corrupt_callables_are_refused) {
    const chipd_callable_info *info = chipd_callable_inspect(KERNEL("kernel void fresh() {}"));
    uint8_t *bytes = memcpy(memory_for_test(info->size, false), info->bytes, info->size);
    fails(CHIPD_ERR_CALLABLE, "truncated", send_callable(info->hash, bytes, info->size - 1));
    fails(CHIPD_ERR_CALLABLE, "hash is not the one in",
          send_callable(buffer + MIB, bytes, info->size));
    bytes[info->size - 1] ^= 1;
    fails(CHIPD_ERR_CALLABLE, "checksum", send_callable(info->hash, bytes, info->size));
    ok(send_callable(info->hash, info->bytes, info->size));

    Chipd__Register part = CHIPD__REGISTER__INIT;
    part.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, buffer + MIB};
    part.size = CHIPD_MAX_CALLABLE_BYTES + 1;
    fails(CHIPD_ERR_LIMIT, "limit of 256 MiB", SEND(REGISTER_CALLABLE, &part, bytes, 1));
    part.offset = 5;
    fails(CHIPD_ERR_PROTOCOL, "do not continue", SEND(REGISTER_CALLABLE, &part, bytes, 1));
}

TEST(device_buffers_start_as_zeros_and_keep_their_bounds) {
    Chipd__Buffer made = CHIPD__BUFFER__INIT;
    Chipd__Place place = CHIPD__PLACE__INIT;
    Chipd__Copy up = CHIPD__COPY__INIT, down = CHIPD__COPY__INIT;
    place.space = CHIPD__SPACE__SPACE_DEVICE;
    up.destination = down.source = &place;
    made.size = down.size = up.size = 8;
    ok(SEND(CREATE_BUFFER, &made, NULL, 0));
    ok(SEND(COPY, &up, "previous", 8));
    ok(SEND(FREE_BUFFER, &made, NULL, 0));
    fails(CHIPD_ERR_NOT_FOUND, "no device buffer 0", SEND(COPY, &down, NULL, 0));

    ok(SEND(CREATE_BUFFER, &made, NULL, 0));
    fails(CHIPD_ERR_ARGUMENT, "exists already", SEND(CREATE_BUFFER, &made, NULL, 0));
    place.offset = 3;
    fails(CHIPD_ERR_ARGUMENT, "reach outside", SEND(COPY, &down, NULL, 0));
    up.size = 2;
    fails(CHIPD_ERR_PROTOCOL, "payload of 1", SEND(COPY, &up, "ab", 1));
    ok(SEND(COPY, &up, "ab", 2));
    place.offset = 0;
    ok(SEND(COPY, &down, NULL, 0));
    assert_memory_equal(reply->payload.data, "\0\0\0ab\0\0\0", 8);
    made.size = UINT64_MAX;
    fails(CHIPD_ERR_LIMIT, "device's limit", SEND(CREATE_BUFFER, &made, NULL, 0));
}

TEST(the_worker_holds_layouts_to_their_buffers_itself) {
    Chipd__Buffer create = CHIPD__BUFFER__INIT;
    create.id = 7;
    create.size = 24;
    ok(SEND(CREATE_BUFFER, &create, NULL, 0));
    Chipd__Place there = place_in(CHIPD__SPACE__SPACE_DEVICE, 7, 20);
    Chipd__Layout to = layout_to_message(
        &(struct view){.type = {CHIPD_I32}, .rank = 1, .strides = (int64_t[]){-8}});
    Chipd__Layout from = layout_to_message(&(struct view){.type = {CHIPD_U8}});
    Chipd__Copy copy = CHIPD__COPY__INIT;
    copy.destination = &there;
    copy.destination_layout = &to;
    copy.size = 3;
    copy.n_shape = 1;
    copy.shape = (int64_t[]){3};
    fails(CHIPD_ERR_PROTOCOL, "only one side", SEND(COPY, &copy, "abc", 3));
    copy.source_layout = &from;
    ok(SEND(COPY, &copy, "abc", 3));

    there.offset = 12;
    fails(CHIPD_ERR_ARGUMENT, "bytes -4 to 16 reach outside", SEND(COPY, &copy, "xyz", 3));
    to.strides[0] = 2;
    fails(CHIPD_ERR_ARGUMENT, "collide", SEND(COPY, &copy, "xyz", 3));
    to.strides[0] = INT64_MIN;
    fails(CHIPD_ERR_ARGUMENT, "reach outside", SEND(COPY, &copy, "xyz", 3));
    to.strides[0] = 4;
    from.dtype = CHIPD__DTYPE__DTYPE_I16;
    fails(CHIPD_ERR_ARGUMENT, "the source: bytes 0 to 6", SEND(COPY, &copy, "xyz", 3));
    from.dtype = CHIPD__DTYPE__DTYPE_RECORD;
    fails(CHIPD_ERR_ARGUMENT, "go together", SEND(COPY, &copy, "xyz", 3));
    from.record = "{a: u8}";
    fails(CHIPD_ERR_ARGUMENT, "cannot be cast to i32", SEND(COPY, &copy, "xyz", 3));
    to.n_strides = copy.n_shape = 0;
    from.n_strides = 1;
    from.strides = to.strides;
    fails(CHIPD_ERR_PROTOCOL, "1 strides for a rank of 0", SEND(COPY, &copy, "xyz", 3));

    Chipd__Resident name = CHIPD__RESIDENT__INIT;
    name.id = 7;
    name.name = "short";
    name.dtype = CHIPD__DTYPE__DTYPE_I32;
    fails(CHIPD_ERR_ARGUMENT, "has 4 bytes, and the buffer 24", SEND(NAME_BUFFER, &name, NULL, 0));
    Chipd__Copy back = CHIPD__COPY__INIT;
    there.offset = 0;
    back.source = &there;
    back.size = 24;
    ok(SEND(COPY, &back, NULL, 0));
    assert_memory_equal(reply->payload.data, ((int32_t[]){0, 'c', 0, 'b', 0, 'a'}), 24);
}

TEST(each_request_of_a_burst_is_answered_or_refused_as_busy) {
    enum {
        REQUESTS = 600
    };
    struct add_run add;
    describe_add(&add, 1);
    nng_ctx contexts[REQUESTS];
    nng_aio *aio;
    assert_int_equal(nng_aio_alloc(&aio, NULL, NULL), 0);
    for (size_t i = 0; i < REQUESTS; i++) {
        nng_msg *message;
        assert_int_equal(nng_ctx_open(&contexts[i], raw), 0);
        assert_int_equal(nng_msg_alloc(&message, 0), 0);
        nng_msg_append(message, buffer,
                       pack(CHIPD__REQUEST__BODY_RUN, &add.run, &(float){(float)i}, 4));
        nng_aio_set_msg(aio, message);
        nng_ctx_send(contexts[i], aio);
        nng_aio_wait(aio);
    }
    for (size_t i = 0; i < REQUESTS; i++) {
        nng_ctx_recv(contexts[i], aio);
        nng_aio_wait(aio);
        assert_int_equal(nng_aio_result(aio), 0);
        chipd_status status = read_reply(nng_aio_get_msg(aio));
        if (status != CHIPD_ERR_BUSY || i < 128) {
            ok(status);
            check_floats((const float *)(void *)reply->payload.data, 1, (float)i + 1);
        }
        nng_ctx_close(contexts[i]);
    }
    nng_aio_free(aio);
}

static int connect_plainly(const char *path, int type) {
    struct sockaddr_un address;
    ok(packet_address(path, &address));
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

/* Writes nng's framing by hand, since nng itself would go on reading. */
TEST(a_client_that_never_reads_is_cut_off_and_stalls_nobody) {
    /* An older nng can hang as it closes such a connection. */
    if (NNG_MINOR_VERSION < 10)
        skip();
    int fd = connect_plainly(worker_path(), SOCK_STREAM);
    assert_int_equal(write(fd, "\0SP\0\0\x30\0\0", 8), 8);
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    size_t size = pack(CHIPD__REQUEST__BODY_HELLO, &hello, NULL, 0);
    uint8_t frame[64] = {1, [8] = (uint8_t)(4 + size), [9] = 0x80};
    memcpy(frame + 13, buffer, size);
    size_t sent = 0;
    for (; send(fd, frame, 13 + size, MSG_NOSIGNAL) > 0; sent++) {
        assert_true(sent < 100000);
        if (sent % 200 == 0)
            check_worker_serves();
    }
    assert_true(sent > 1024);
    close(fd);
}

static chipd_status send_packet(int fd, Chipd__Request__BodyCase kind, void *body,
                                struct packet_fds *fds) {
    Chipd__Request request = codec_request(kind, body);
    ok(packet_send(fd, &request.base, fds));
    packet_fds_close(fds);
    return packet_await_reply(fd, fds);
}

static chipd_status attach(int *fd, ProtobufCBinaryData token, struct packet_fds *fds) {
    *fd = connect_plainly(text_of("%s" ATTACH_SUFFIX, worker_path()), SOCK_SEQPACKET);
    Chipd__Attach body = CHIPD__ATTACH__INIT;
    body.token = token;
    return send_packet(*fd, CHIPD__REQUEST__BODY_ATTACH, &body, fds);
}

TEST(a_token_gives_one_channel_and_a_scribbled_ring_ends_its_connection) {
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    ok(SEND(HELLO, &hello, NULL, 0));
    ProtobufCBinaryData token = reply->welcome->attach_token;
    struct packet_fds fds = {0};
    struct channel channel;
    int guessed, fd, again;
    fails(CHIPD_ERR_PROTOCOL, "token",
          attach(&guessed, (ProtobufCBinaryData){token.len, buffer + MIB}, &fds));
    ok(attach(&fd, token, &fds));
    ok(channel_open(&channel, &fds));
    fails(CHIPD_ERR_PROTOCOL, "token", attach(&again, token, &fds));

    Chipd__Buffer unsealed = CHIPD__BUFFER__INIT;
    fds = (struct packet_fds){1, {memfd_create("unsealed", MFD_CLOEXEC)}};
    fails(CHIPD_ERR_PROTOCOL, "sealed",
          send_packet(fd, CHIPD__REQUEST__BODY_SHARE, &unsealed, &fds));

    memset(channel.requests.bytes, 0xff, KIB);
    ring_publish(&channel.requests, KIB);
    assert_int_equal(read(fd, buffer, 1), 0);
    eventually(stats().connections == 1);
    channel_close(&channel);
    packet_fds_close(&(struct packet_fds){3, {guessed, fd, again}});
}

/* On the connection `raw`. Returns the packet socket. */
static int attach_as(const char *tenant, struct channel *channel) {
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    hello.tenant = (char *)tenant;
    ok(SEND(HELLO, &hello, NULL, 0));
    struct packet_fds fds = {0};
    int fd;
    ok(attach(&fd, reply->welcome->attach_token, &fds));
    ok(channel_open(channel, &fds));
    return fd;
}

TEST(tenants_that_are_refused_and_ask_again_at_once_hold_up_no_other) {
    RESTART_WITH("CHIPD_MAX_EXECUTORS=1");
    resident_of(4, 0, 0);
    nng_close(raw);
    nng_socket sockets[2];
    struct channel channels[2];
    struct packet_fds fds = {2};
    for (size_t i = 0; i < 2; i++) {
        dial();
        sockets[i] = raw;
        fds.fd[i] = attach_as(i ? "one" : "other", &channels[i]);
    }
    /* More empty requests than are failed at a time. */
    for (size_t i = 0; i < 2; i++)
        ring_publish(&channels[i].requests, MIN_RING_BYTES);
    for (size_t i = 0; i < 2; i++)
        eventually(channels[i].requests.state->read);
    check_worker_serves();
    for (size_t i = 0; i < 2; i++) {
        assert_true(channels[i].requests.state->read < MIB);
        channel_close(&channels[i]);
    }
    nng_close(sockets[0]);
    packet_fds_close(&fds);
    restart_with(NULL);
}

TEST(a_client_that_makes_its_doorbell_block_holds_up_no_other_tenant) {
    struct channel channel;
    int fd = attach_as("rude", &channel);
    ok(SEND(LIST_NAMES, &(Chipd__Name)CHIPD__NAME__INIT, NULL, 0));
    assert_int_equal(fcntl(channel.replies.bell, F_SETFL, 0), 0);
    assert_int_equal(eventfd_write(channel.replies.bell, UINT64_MAX - 1), 0);
    /* The supervisor rings it when the executor has gone. */
    chipd_worker *same;
    ok(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_path(), .tenant = "rude"), &same));
    ok(chipd_worker_reset(same));
    assert_int_equal(read(fd, buffer, 1), 0);
    chipd_disconnect(same);
    channel_close(&channel);
    close(fd);
}

#define ON_WIRE(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WIRE(two_messages_run_a_kernel_and_the_worker_checks_them_itself),
        ON_WIRE(malformed_messages_get_errors),
        ON_WIRE(every_damaged_run_is_answered),
        ON_WIRE(corrupt_callables_are_refused),
        ON_WIRE(device_buffers_start_as_zeros_and_keep_their_bounds),
        ON_WIRE(the_worker_holds_layouts_to_their_buffers_itself),
        ON_WIRE(each_request_of_a_burst_is_answered_or_refused_as_busy),
        ON_WIRE(a_client_that_never_reads_is_cut_off_and_stalls_nobody),
        ON_WIRE(a_token_gives_one_channel_and_a_scribbled_ring_ends_its_connection),
        ON_WIRE(tenants_that_are_refused_and_ask_again_at_once_hold_up_no_other),
        ON_WIRE(a_client_that_makes_its_doorbell_block_holds_up_no_other_tenant),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
