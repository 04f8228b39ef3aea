/* protobuf-c does the packing and unpacking. The payload field is framed by hand here, so that its
 * bytes are never copied. */
#include "proto/codec.h"

#include "core/base/error.h"
#include "core/callable/signature.h"
#include "proto/layout.h"

#include <string.h>

/* This is the number of `payload` in both Request and Reply. */
#define PAYLOAD_FIELD 2047
#define PAYLOAD_TAG (PAYLOAD_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

struct allocation {
    struct arena *arena;
    bool exhausted;
};

static void *allocate(void *data, size_t size) {
    struct allocation *allocation = data;
    void *bytes = arena_alloc(allocation->arena, size);
    allocation->exhausted |= !bytes;
    return bytes;
}

static void free_nothing(void *data, void *bytes) {
    (void)data;
    (void)bytes;
}

chipd_status codec_decode(struct arena *arena, const ProtobufCMessageDescriptor *type,
                          const void *bytes, size_t size, void *message_out) {
    struct allocation allocation = {.arena = arena};
    ProtobufCAllocator allocator = {allocate, free_nothing, &allocation};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    memcpy(message_out, &message, sizeof(void *));
    if (message)
        return CHIPD_OK;
    if (allocation.exhausted)
        return FAIL(CHIPD_ERR_LIMIT, "a %s of %zu bytes does not unpack within %zu MiB of memory",
                    type->name, size, arena->limit / MIB);
    return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: %zu bytes that are not a %s", size,
                type->name);
}

chipd_status codec_check_version(const Chipd__Request *request) {
    uint32_t newest = request->version, oldest = newest;
    if (request->body_case == CHIPD__REQUEST__BODY_HELLO && request->hello->oldest_version)
        oldest = (uint32_t)min_u64(newest, request->hello->oldest_version);
    if (oldest <= PROTOCOL_VERSION && newest >= OLDEST_PROTOCOL_VERSION)
        return CHIPD_OK;
    return FAIL(CHIPD_ERR_PROTOCOL,
                "the client speaks protocol version %u to %u, and the worker, chipd " CHIPD_VERSION
                ", %d to %d; upgrade the %s",
                oldest, newest, OLDEST_PROTOCOL_VERSION, PROTOCOL_VERSION,
                oldest > PROTOCOL_VERSION ? "worker" : "client");
}

chipd_status codec_decode_request(struct arena *arena, const void *bytes, size_t size,
                                  Chipd__Request **out) {
    TRY(codec_decode(arena, &chipd__request__descriptor, bytes, size, out));
    return codec_check_version(*out);
}

chipd_status codec_check_size(size_t head_size, size_t payload_size) {
    if (head_size > MAX_HEAD_BYTES || payload_size > MAX_PAYLOAD_BYTES)
        return FAIL(CHIPD_ERR_LIMIT,
                    "a message of %zu bytes with a payload of %zu is over the limit of %zu and %zu",
                    head_size, payload_size, MAX_HEAD_BYTES, MAX_PAYLOAD_BYTES);
    return CHIPD_OK;
}

chipd_status codec_check_hash(const ProtobufCBinaryData *hash) {
    if (hash->len != CHIPD_HASH_BYTES)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a hash has %d bytes, not %zu",
                    CHIPD_HASH_BYTES, hash->len);
    return CHIPD_OK;
}

Chipd__Request codec_request(Chipd__Request__BodyCase kind, void *body) {
    Chipd__Request request = CHIPD__REQUEST__INIT;
    request.version = PROTOCOL_VERSION;
    request.body_case = kind;
    /* The bodies are pointers in a union. */
    request.run = body;
    return request;
}

static bool read_varint(const uint8_t *bytes, size_t size, size_t *at, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < size; shift += 7) {
        uint8_t byte = bytes[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* read_field() reads a field's tag and length, and stops before its content. */
static bool read_field(const uint8_t *bytes, size_t size, size_t *at, uint64_t *tag,
                       uint64_t *length) {
    if (!read_varint(bytes, size, at, tag))
        return false;
    uint64_t ignored;
    switch (*tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        *length = 0;
        return read_varint(bytes, size, at, &ignored);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return read_varint(bytes, size, at, length);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        *length = 8;
        return true;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        *length = 4;
        return true;
    default:
        return false;
    }
}

chipd_status codec_split(void *bytes, size_t size, struct frame *frame) {
    *frame = (struct frame){.head = bytes, .head_size = size, .payload = bytes};
    for (size_t at = 0; at < size;) {
        size_t start = at;
        uint64_t tag, length;
        if (!read_field(bytes, size, &at, &tag, &length) || !range_inside(at, length, size))
            return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: byte %zu of %zu starts no field",
                        start, size);
        if (tag == PAYLOAD_TAG && at + length != size)
            return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: the payload must come last");
        if (tag == PAYLOAD_TAG)
            *frame = (struct frame){bytes, start, frame->head + at, length};
        at += length;
    }
    return CHIPD_OK;
}

static size_t write_varint(uint8_t *bytes, uint64_t value) {
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (uint8_t)value | 0x80;
    bytes[length++] = (uint8_t)value;
    return length;
}

static size_t write_payload_prefix(uint8_t *bytes, size_t payload_size) {
    if (!payload_size)
        return 0;
    size_t length = write_varint(bytes, PAYLOAD_TAG);
    return length + write_varint(bytes + length, payload_size);
}

size_t codec_joined_size(size_t head_size, size_t payload_size) {
    uint8_t prefix[16];
    return head_size + write_payload_prefix(prefix, payload_size) + payload_size;
}

struct frame codec_lay_out(void *bytes, size_t head_size, size_t payload_size) {
    uint8_t *after_head = (uint8_t *)bytes + head_size;
    uint8_t *payload = after_head + write_payload_prefix(after_head, payload_size);
    return (struct frame){bytes, head_size, payload, payload_size};
}

size_t codec_pack_trailer(Chipd__Suspicion *suspicion, Chipd__Envelope *envelope,
                          uint8_t bytes[MAX_TRAILER_BYTES]) {
    Chipd__Request request = CHIPD__REQUEST__INIT;
    request.suspicion = suspicion;
    request.envelope = envelope;
    /* A suspicion that was received may have unknown fields, and so be of any size. */
    bool fits = chipd__request__get_packed_size(&request) <= MAX_TRAILER_BYTES;
    return fits ? chipd__request__pack(&request, bytes) : 0;
}

void codec_copy_frame(struct frame to, const struct frame *from) {
    if (to.head_size)
        memcpy(to.head, from->head, to.head_size);
    if (to.payload_size)
        memcpy(to.payload, from->payload, to.payload_size);
}

static bool in_payload(const Chipd__Place *place) {
    return !place || place->space == CHIPD__SPACE__SPACE_PAYLOAD;
}

/* add_outputs() adds up the sizes of the outputs that come back in the reply's payload. */
static chipd_status add_outputs(const Chipd__Run *run, uint64_t *total) {
    CLEANUP(arena_release) struct arena scratch = {0};
    for (size_t i = 0; i < run->n_arguments && *total <= MAX_PAYLOAD_BYTES; i++) {
        const Chipd__Argument *argument = run->arguments[i];
        if (!is_written((chipd_direction)argument->tag) || !in_payload(argument->place) ||
            argument->is_null || argument->same_as)
            continue;
        struct type type;
        uint64_t bytes = 0;
        arena_reset(&scratch);
        TRY_IN(type_from_message(&scratch, argument->dtype, argument->record, &type),
               "argument %zu", i + 1);
        TRY_IN(type_tensor_bytes(type, argument->n_shape, argument->shape, &bytes), "argument %zu",
               i + 1);
        *total += bytes;
    }
    return CHIPD_OK;
}

chipd_status codec_reply_payload(const Chipd__Request *request, size_t *size) {
    uint64_t total = 0;
    switch (request->body_case) {
    case CHIPD__REQUEST__BODY_RUN:
        TRY(add_outputs(request->run, &total));
        if (request->run->wants_printed)
            total += PRINTED_ROOM_BYTES;
        break;
    case CHIPD__REQUEST__BODY_COPY:
        total = in_payload(request->copy->destination) ? request->copy->size : 0;
        break;
    case CHIPD__REQUEST__BODY_NAME_BUFFER:
    case CHIPD__REQUEST__BODY_OPEN_BUFFER:
    case CHIPD__REQUEST__BODY_LIST_NAMES:
        total = MAX_LISTING_BYTES;
        break;
    case CHIPD__REQUEST__BODY_EXPORT_KERNEL:
    case CHIPD__REQUEST__BODY_FETCH_PROFILE:
        total = MAX_PAYLOAD_BYTES;
        break;
    case CHIPD__REQUEST__BODY_LOCATE_BUFFER:
        total = sizeof(uint64_t);
        break;
    default:
        break;
    }
    if (total > MAX_PAYLOAD_BYTES)
        return FAIL(CHIPD_ERR_LIMIT,
                    "the reply's payload would be over the limit of %zu bytes; use a device "
                    "buffer and copy it in parts",
                    MAX_PAYLOAD_BYTES);
    *size = total;
    return CHIPD_OK;
}

Chipd__Error codec_error(chipd_status code) {
    Chipd__Error error = CHIPD__ERROR__INIT;
    error.code = (Chipd__Code)code;
    error.message = (char *)chipd_error();
    return error;
}

Chipd__Reply codec_reply(chipd_status status, Chipd__Error *storage) {
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    if (status) {
        *storage = codec_error(status);
        reply.body_case = CHIPD__REPLY__BODY_ERROR;
        reply.error = storage;
    }
    return reply;
}

chipd_status codec_raise(const Chipd__Error *error) {
    return FAIL(error_code_from_wire((int)error->code), "%s", error->message);
}

chipd_status codec_reply_status(const Chipd__Reply *reply) {
    return reply->body_case == CHIPD__REPLY__BODY_ERROR ? codec_raise(reply->error) : CHIPD_OK;
}
