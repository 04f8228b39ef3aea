/* Decoding messages with bounded memory, and the limits of the wire. Any thread.
 *
 * A Request or a Reply has a payload, which is bulk data that is used where it lies, and a head,
 * which is all its other fields. */
#pragma once

#include "core/base/arena.h"
#include "core/base/base.h"
#include "worker.pb-c.h"

#include <chipd/chipd.h>

#define PROTOCOL_VERSION 1
#define OLDEST_PROTOCOL_VERSION 1
#define MAX_PAYLOAD_BYTES MIB
/* This is the limit of a head. A run of plain types at every limit at once takes about 400 KiB. The
 * texts of records, and structs by value, count too. */
#define MAX_HEAD_BYTES (512 * KIB)
/* A reply that lists resident tensors gets this much room, as if for a payload. The largest single
 * entry fits. */
#define MAX_LISTING_BYTES (128 * KIB)
/* A run's reply gets this much more room for what its kernels print. */
#define PRINTED_ROOM_BYTES (CHIPD_MAX_PRINTED_BYTES + 256)
/* A request may unpack to this much. The limit is needed because a few bytes of empty messages
 * unpack to a great many. */
#define MAX_DECODED_BYTES (4 * MIB)

/* A frame points to a message as it lies in a ring or in an nng message. */
struct frame {
    uint8_t *head;
    size_t head_size;
    uint8_t *payload;
    size_t payload_size;
};

/* codec_decode() unpacks untrusted bytes into the arena, whose limit bounds the message.
 * `message_out` is the address of a pointer to the message's type. */
chipd_status codec_decode(struct arena *arena, const ProtobufCMessageDescriptor *type,
                          const void *bytes, size_t size, void *message_out);
/* codec_decode_request() is codec_decode() for a request, and checks its version too. */
chipd_status codec_decode_request(struct arena *arena, const void *bytes, size_t size,
                                  Chipd__Request **out);

/* codec_check_version() refuses a request of a version that this chipd does not speak. A hello
 * passes if any version that it offers does. */
chipd_status codec_check_version(const Chipd__Request *request);
/* codec_check_size() refuses a head or a payload that is over its limit. */
chipd_status codec_check_size(size_t head_size, size_t payload_size);
/* codec_check_hash() refuses a hash of the wrong length. */
chipd_status codec_check_hash(const ProtobufCBinaryData *hash);
/* codec_request() makes a request of this version. It borrows `body`, which must be of the type
 * that `kind` calls for. */
Chipd__Request codec_request(Chipd__Request__BodyCase kind, void *body);

/* codec_split() finds the head and the payload of a packed Request or Reply, without copying
 * either. */
chipd_status codec_split(void *bytes, size_t size, struct frame *frame);
/* codec_joined_size() returns the packed size of a message with such a head and payload. */
size_t codec_joined_size(size_t head_size, size_t payload_size);
/* codec_lay_out() writes the payload's tag and length into a buffer of codec_joined_size(). It
 * returns where the caller must put the head and the payload. */
struct frame codec_lay_out(void *bytes, size_t head_size, size_t payload_size);
#define MAX_TRAILER_BYTES 64
/* codec_pack_trailer() packs the fields that may be appended to a request's packed head. Either may
 * be NULL. It returns their size, or 0 if they do not fit. */
size_t codec_pack_trailer(Chipd__Suspicion *suspicion, Chipd__Envelope *envelope,
                          uint8_t bytes[MAX_TRAILER_BYTES]);
/* codec_copy_frame() copies a head and a payload between frames of the same sizes. */
void codec_copy_frame(struct frame to, const struct frame *from);

/* codec_reply_payload() gives the room that a successful reply to this request needs for its
 * payload. It fails if that is over the limit, or if an output's type or shape is wrong. */
chipd_status codec_reply_payload(const Chipd__Request *request, size_t *size);

/* codec_error() makes an Error that borrows the thread's message. */
Chipd__Error codec_error(chipd_status code);
/* codec_reply() makes a reply with no body if `status` is CHIPD_OK. Otherwise the reply has the
 * thread's error, which `storage` then holds. */
Chipd__Reply codec_reply(chipd_status status, Chipd__Error *storage);
/* codec_raise() makes a received error the thread's, and returns its code. */
chipd_status codec_raise(const Chipd__Error *error);
/* codec_reply_status() raises the reply's error, or returns CHIPD_OK if it has none. */
chipd_status codec_reply_status(const Chipd__Reply *reply);
