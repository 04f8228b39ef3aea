/* Requests over a channel, one in each field of the input. The executor has the kernels below, and
 * the connection has shared buffer 1. Each request must get one reply, within the room kept for it.
 */
#include "proto/channel/caller.h"
#include "proto/channel/memfd.h"
#include "tests/fuzz/support/executor.h"
#include "tests/fuzz/support/fuzz.h"

#define CHANNEL_ID 1000
#define SHARED_BYTES (64 * KIB)
/* Stands for the id of the latest profile in an input. */
#define PROFILE_ALIAS "profile."

/* PoCL's compiler leaks when its cache is cold. No code of ours is C++. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:operator new\nleak:libstdc++\nleak:libLLVM\nleak:libclang-cpp\n";
}

static const char source[] =
    "typedef struct { short id; float3 at; } item;\n"
    "kernel void plain(global const float *x, float by, int N, global float *y) {}\n"
    "kernel void mixed(global item *items, global uchar *bytes, item one, float4 four,\n"
    "                  local int *room, read_only image2d_t image, sampler_t sampler) {\n"
    "    printf(\"%d\", one.id);\n"
    "}\n";

static struct {
    const char *entry, *signature;
    const char *alias; /* stands for its hash in an input */
    uint8_t hash[CHIPD_HASH_BYTES];
} kernels[] = {
    {"plain", "in x: f32[B...,N], by: f32, N: i32, out y: f32[B...,N]",
     "the hash of the kernel 'plain'.."},
    {"mixed", NULL, "the hash of the kernel 'mixed'.."},
};

static struct caller caller;
static size_t reply_room[CHANNEL_DEPTH];
static uint64_t profile_id;
static char first_name[CHIPD_MAX_NAME + 1]; /* in the latest reply */

static void order_with_memory(Chipd__Command *command, const void *bytes, size_t size) {
    CLEANUP(packet_fds_close) struct packet_fds fds = {1};
    MUST(memfd_make("fuzz", size, &fds.fd[0]));
    MUST(memfd_write(fds.fd[0], 0, bytes, bytes ? size : 0));
    command->command_id = 1;
    executor_command(command, &fds);
}

static void register_kernels(void) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        chipd_callable *kernel;
        MUST(chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source, .entry = kernels[i].entry,
                                                   .signature = kernels[i].signature),
                                 &kernel));
        const chipd_callable_info *info = chipd_callable_inspect(kernel);
        Chipd__Command command = CHIPD__COMMAND__INIT;
        command.kind = CHIPD__COMMAND__KIND__ADD_CALLABLE;
        command.hash.data =
            memcpy(kernels[i].hash, info->hash, command.hash.len = sizeof info->hash);
        order_with_memory(&command, info->bytes, info->size);
        chipd_callable_destroy(kernel);
    }
}

static Chipd__Command order_about_channel(Chipd__Command__Kind kind) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    command.channel = CHANNEL_ID;
    return command;
}

static void open_connection(void) {
    Chipd__Command command = order_about_channel(CHIPD__COMMAND__KIND__ADD_CHANNEL);
    struct packet_fds fds = channel_fds(&caller.channel);
    executor_command(&command, &fds);
    command = order_about_channel(CHIPD__COMMAND__KIND__ADD_SHARED);
    command.buffer = 1;
    order_with_memory(&command, NULL, command.size = SHARED_BYTES);
}

static void take_replies(void) {
    executor_settle();
    struct record record;
    for (void *cookie; caller_peek(&caller, &record, &cookie) == CHIPD_OK;) {
        REQUIRE(ring_record_span(record.frame.head_size, record.frame.payload_size) <=
                ring_record_span(CHANNEL_REPLY_HEAD_BYTES, reply_room[record.id % CHANNEL_DEPTH]));
        CLEANUP(arena_release) struct arena arena = {0};
        Chipd__Reply *reply;
        MUST(codec_decode(&arena, &chipd__reply__descriptor, record.frame.head,
                          record.frame.head_size, &reply));
        if (reply->body_case == CHIPD__REPLY__BODY_ERROR)
            REQUIRE(*reply->error->message && is_printable(reply->error->message));
        /* A seed that is refused leads nowhere. */
        if (getenv("CHIPD_TEST_SEEDS"))
            MUST(codec_reply_status(reply));
        if (reply->report)
            profile_id = reply->report->profile_id;
        bool lists = reply->body_case == CHIPD__REPLY__BODY_RESIDENTS && reply->residents->n_some;
        const char *name = lists ? reply->residents->some[0]->name : "";
        REQUIRE(strlen(name) < sizeof first_name);
        memcpy(first_name, name, strlen(name) + 1);
        caller_consume(&caller, &record);
    }
    REQUIRE(caller_idle(&caller) && ring_peek(&caller.channel.replies, &record) == CHIPD_PENDING);
}

static void replace_alias(const struct frame *frame, const char *alias, const void *meaning) {
    void *found = memmem(frame->head, frame->head_size, alias, strlen(alias));
    if (found)
        memcpy(found, meaning, strlen(alias));
}

/* What the supervisor would refuse goes too, since a client may write to the ring itself. */
static void send_request(struct input message) {
    struct frame frame;
    if (codec_split((void *)message.data, message.size, &frame))
        frame = (struct frame){(uint8_t *)message.data, message.size};
    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    Chipd__Request *request;
    size_t room = 0;
    if (!codec_decode_request(&arena, frame.head, frame.head_size, &request))
        codec_reply_payload(request, &room);
    struct record record;
    while (!caller_begin(&caller, frame.head_size, frame.payload_size, room, &caller, &record))
        take_replies();
    reply_room[record.id % CHANNEL_DEPTH] = room;
    codec_copy_frame(record.frame, &frame);
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        replace_alias(&record.frame, kernels[i].alias, kernels[i].hash);
    replace_alias(&record.frame, PROFILE_ALIAS, &profile_id);
    ring_commit(&caller.channel.requests, &record);
}

static void ask_with_name(Chipd__Request__BodyCase kind, char *name) {
    Chipd__Name body = CHIPD__NAME__INIT;
    body.name = name;
    Chipd__Request request = codec_request(kind, &body);
    uint8_t bytes[2 * CHIPD_MAX_NAME];
    send_request((struct input){bytes, chipd__request__pack(&request, bytes)});
    take_replies();
}

/* So that no input leaves anything to the next. */
static void close_connection(void) {
    while (ask_with_name(CHIPD__REQUEST__BODY_LIST_NAMES, ""), *first_name)
        ask_with_name(CHIPD__REQUEST__BODY_REMOVE_NAME, first_name);
    Chipd__Command command = order_about_channel(CHIPD__COMMAND__KIND__REMOVE_CHANNEL);
    executor_command(&command, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!caller.channel.mapping) {
        register_kernels();
        caller_init(&caller);
        MUST(channel_create(&caller.channel, MIN_RING_BYTES));
    }
    open_connection();
    struct input input = {data, min_u64(size, MAX_HEAD_BYTES)}, message;
    for (uint64_t number; take_field(&input, &number, &message);) {
        send_request(message);
        /* After an odd field, the next request is in flight together with this one. */
        if (number % 2 == 0)
            take_replies();
    }
    take_replies();
    close_connection();
    return 0;
}
