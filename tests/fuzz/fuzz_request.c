/* A request, as the supervisor takes it from nng. */
#include "proto/codec.h"
#include "tests/fuzz/support/fuzz.h"

static void check_joins_again(const struct frame *frame) {
    size_t size = codec_joined_size(frame->head_size, frame->payload_size);
    uint8_t *joined = malloc(size);
    REQUIRE(joined);
    codec_copy_frame(codec_lay_out(joined, frame->head_size, frame->payload_size), frame);
    struct frame again;
    MUST(codec_split(joined, size, &again));
    REQUIRE(again.head_size == frame->head_size && again.payload_size == frame->payload_size);
    REQUIRE(memcmp(again.payload, frame->payload, frame->payload_size) == 0);
    free(joined);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct frame frame;
    if (!accepted(codec_split((void *)data, size, &frame)))
        return 0;
    REQUIRE(frame.head == data && frame.head_size + frame.payload_size <= size);
    REQUIRE(!frame.payload_size || frame.payload + frame.payload_size == data + size);
    check_joins_again(&frame);

    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    Chipd__Request *request;
    size_t reply_size;
    if (accepted(codec_check_size(frame.head_size, frame.payload_size)) &&
        accepted(codec_decode_request(&arena, frame.head, frame.head_size, &request)) &&
        accepted(codec_reply_payload(request, &reply_size)))
        REQUIRE(reply_size <= MAX_PAYLOAD_BYTES);
    return 0;
}
