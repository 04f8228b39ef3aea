/* Decoding with bounded memory, and the limits of the wire. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/base/base.h"
#include "worker.pb-c.h"

#include <chipd/chipd.h>

#define PROTOCOL_VERSION 1
#define OLDEST_PROTOCOL_VERSION 1
#define MAX_PAYLOAD_BYTES MIB
/* A message without its payload. A run of plain types at every limit at once takes about 400 KiB;
 * the texts of records and structs by value count too. */
#define MAX_HEAD_BYTES (512 * KIB)
/* A reply that lists resident tensors, which gets the room of a payload. The largest of them fits.
 */
#define MAX_LISTING_BYTES (128 * KIB)
/* Likewise, for what a run's kernels print. */
#define PRINTED_ROOM_BYTES (CHIPD_MAX_PRINTED_BYTES + 256)
/* What a request may unpack to. A few bytes of empty messages unpack to a great many. */
#define MAX_DECODED_BYTES (4 * MIB)

/* A message as it lies in a ring or in an nng message. */
struct frame {
    uint8_t *head;
    size_t head_size;
    uint8_t *payload;
    size_t payload_size;
};

/* The message lives in the arena, whose limit bounds it. */
chipd_status codec_decode(struct arena *arena, const ProtobufCMessageDescriptor *type,
                          const void *bytes, size_t size, void *message_out);
/* The same for a request, whose version it checks too. */
chipd_status codec_decode_request(struct arena *arena, const void *bytes, size_t size,
                                  Chipd__Request **out);

/* A hello passes if any version that it offers does. */
chipd_status codec_check_version(const Chipd__Request *request);
chipd_status codec_check_size(size_t head_size, size_t payload_size);
chipd_status codec_check_hash(const ProtobufCBinaryData *hash);
/* Borrows `body`, which is of the type that `kind` calls for. */
Chipd__Request codec_request(Chipd__Request__BodyCase kind, void *body);

/* Finds the payload of a Request or Reply without copying it. */
chipd_status codec_split(void *bytes, size_t size, struct frame *frame);
size_t codec_joined_size(size_t head_size, size_t payload_size);
/* Lays a message of codec_joined_size() out, leaving the head and the payload to be filled. */
struct frame codec_lay_out(void *bytes, size_t head_size, size_t payload_size);
#define MAX_TRAILER_BYTES 64
/* Packs the fields of a request that may be added to the end of its head. Either may be NULL. */
size_t codec_pack_trailer(Chipd__Suspicion *suspicion, Chipd__Envelope *envelope,
                          uint8_t bytes[MAX_TRAILER_BYTES]);
/* Between frames of the same sizes. */
void codec_copy_frame(struct frame to, const struct frame *from);

/* The payload bytes that a successful reply to this request needs, or why it cannot have them. */
chipd_status codec_reply_payload(const Chipd__Request *request, size_t *size);

/* Borrows the thread's error message. */
Chipd__Error codec_error(chipd_status code);
/* A reply with no body, or with the thread's error, which `storage` then holds. */
Chipd__Reply codec_reply(chipd_status status, Chipd__Error *storage);
/* Makes a received error the thread's. */
chipd_status codec_raise(const Chipd__Error *error);
/* The reply's error, if it has one. */
chipd_status codec_reply_status(const Chipd__Reply *reply);
