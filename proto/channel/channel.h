/* A channel: a ring of requests and a ring of replies in one sealed memfd, each with a doorbell.
 *
 * A ring has one writer and one reader, and each end belongs to one thread at a time. Rings are
 * mapped twice in a row, so a record never wraps. They have no tail cursor: the caller (caller.h)
 * sends a request only when there is room for it and its reply. The other side can rewrite the
 * memory at any time, so cursors and sizes are checked, and a head is copied before it is decoded.
 */
#pragma once

#include "proto/channel/packet.h"
#include "proto/codec.h"

#include <stdatomic.h>

#define CACHE_LINE 64
#define MIN_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (64 * MIB)
/* Requests that may be unanswered at once. */
#define CHANNEL_DEPTH 256
/* A reply's head at most. A longer error message is cut. */
#define CHANNEL_REPLY_HEAD_BYTES (2 * KIB)
#define CHANNEL_ERROR_BYTES (CHANNEL_REPLY_HEAD_BYTES - 64)

/* A ring's words in shared memory, on cache lines of their own. */
struct ring_state {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t written;
    _Atomic uint64_t restarted; /* a reader that is behind this cursor skips to it */
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t reader_asleep;
    /* Of requests, it is where the next executor goes on. */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
};

/* Which requests are cancelled. Whoever adds to them counts that, and wakes the executor. */
struct cancelled {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t changes;
    _Atomic uint64_t before;             /* all that start before this cursor */
    _Atomic uint64_t ids[CHANNEL_DEPTH]; /* each at its remainder */
};

struct ring {
    struct ring_state *state;
    uint8_t *bytes;
    size_t size;
    int bell;
    uint64_t cursor; /* this end's own: what it has written, or read */
};

struct channel {
    struct ring requests, replies;
    struct cancelled *cancelled;
    int memfd;
    void *mapping;
};

struct record {
    uint64_t id;
    struct frame frame;
    uint64_t start, end; /* cursors */
    uint64_t since;      /* by clock_now(): when its timeout began; 0 for when it is read */
};

/* After a failure there is nothing to close. */
chipd_status channel_create(struct channel *channel, size_t ring_bytes);
/* Takes the descriptors of channel_fds(). */
chipd_status channel_open(struct channel *channel, struct packet_fds *fds);
/* Harmless on a zeroed channel. */
void channel_close(struct channel *channel);
/* Borrowed. */
struct packet_fds channel_fds(const struct channel *channel);
/* Sets the cursors of the serving end to where the last one stopped. */
void channel_resume_serving(struct channel *channel);
/* Gives the rings' pages back. Nothing may be in flight. */
void channel_trim(struct channel *channel);

void channel_cancel(const struct channel *channel, uint64_t id);
void channel_cancel_before(const struct channel *channel, uint64_t cursor);

static inline bool channel_is_cancelled(const struct channel *channel, uint64_t id,
                                        uint64_t start) {
    return start < channel->cancelled->before ||
           (id && channel->cancelled->ids[id % CHANNEL_DEPTH] == id);
}

/* Answers a request with the thread's error. */
void channel_reply_error(struct channel *channel, uint64_t id, chipd_status code, bool has_marked);
/* As codec_reply(), with the thread's error cut to fit. */
Chipd__Reply channel_reply_message(chipd_status code, Chipd__Error *error,
                                   char room[CHANNEL_ERROR_BYTES]);

size_t ring_record_span(size_t head_size, size_t payload_size);
bool ring_is_read(const struct ring *ring);
/* Goes on at a later cursor, at most a lap ahead. All has been read, and a record follows. */
void ring_skip_to(struct ring *ring, uint64_t cursor);
/* Goes back to the ring's start, if all has been read and nothing in it is still in use. A client
 * that waits for each reply thus stays on a few pages, which are mapped and cached. */
void ring_rewind(struct ring *ring);
/* Starts a record, whose head and payload the writer then fills. */
struct record ring_begin(struct ring *ring, uint64_t id, size_t head_size, size_t payload_size);
void record_set_since(const struct record *record, uint64_t since);
/* Publishes it, and rings the bell if the reader sleeps. */
void ring_commit(struct ring *ring, const struct record *record);
void ring_publish(struct ring *ring, uint64_t written);

/* The next record, CHIPD_PENDING, or CHIPD_ERR_PROTOCOL if the ring makes no sense. */
chipd_status ring_peek(const struct ring *ring, struct record *record);
/* One that has been consumed and is not answered yet. */
chipd_status ring_find(const struct ring *ring, uint64_t start, uint64_t id, struct record *record);
void ring_consume(struct ring *ring, const struct record *record);

static inline bool ring_moved_past(const struct ring *ring, uint64_t cursor) {
    return atomic_load_explicit(&ring->state->written, memory_order_acquire) != cursor;
}

/* Asks for the bell. False if the ring has moved past `cursor`, so sleeping would miss a record. */
bool ring_prepare_sleep(struct ring *ring, uint64_t cursor);
void ring_cancel_sleep(struct ring *ring);

void bell_ring(int eventfd);
void bell_clear(int eventfd);
