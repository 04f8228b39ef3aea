/* A ring of records in shared memory, with a doorbell. It has one writer and one reader, and each
 * end belongs to one thread at a time.
 *
 * A cursor counts bytes, and never wraps. The memory is mapped twice in a row, so a record is
 * contiguous even at the ring's end. Nothing here checks for room: caller.h sends a request only
 * when there is room for it and its reply.
 *
 * The other side can rewrite the memory at any time. So cursors and sizes are checked, and a reader
 * must copy a head before it decodes it. */
#pragma once

#include "proto/codec.h"

#include <stdatomic.h>

#define CACHE_LINE 64
#define MIN_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (64 * MIB)

/* These are a ring's words in shared memory. Those that change at different times lie on different
 * cache lines. */
struct ring_state {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t written; /* the end of the last published record */
    _Atomic uint64_t restarted; /* a reader that is behind this cursor skips to it */
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t reader_asleep; /* the reader wants the bell */
    /* This is the end of the last consumed record. In the ring of requests, the next executor goes
     * on from here. */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
};

/* This is one end's private view of a ring. */
struct ring {
    struct ring_state *state;
    uint8_t *bytes;
    size_t size;     /* a power of two */
    int bell;        /* an eventfd, which wakes the reader */
    uint64_t cursor; /* this end's own: what it has written, or read */
};

/* A record is one message in a ring. Its frame points into the shared memory. */
struct record {
    uint64_t id; /* a reply has that of its request */
    struct frame frame;
    uint64_t start, end; /* cursors */
    uint64_t since;      /* by clock_now(): when its timeout began; 0 for when it is read */
};

/* ring_record_span() returns the bytes that a record with such a head and payload takes in a
 * ring. */
size_t ring_record_span(size_t head_size, size_t payload_size);
/* ring_is_read() tells the writer whether the reader has consumed all that it wrote. */
bool ring_is_read(const struct ring *ring);
/* ring_skip_to() has the writer go on at a later cursor, at most a lap ahead. All must have been
 * read, and a record must follow. */
void ring_skip_to(struct ring *ring, uint64_t cursor);
/* ring_rewind() has the writer go back to the ring's start, if all has been read. Nothing in the
 * ring may still be in use. A client that waits for each reply thus stays on a few pages, which are
 * mapped and cached. */
void ring_rewind(struct ring *ring);
/* ring_begin() starts a record at the writer's cursor. The writer then fills its head and
 * payload. */
struct record ring_begin(struct ring *ring, uint64_t id, size_t head_size, size_t payload_size);
/* record_set_since() notes when the timeout of a record from ring_begin() began. */
void record_set_since(const struct record *record, uint64_t since);
/* ring_commit() moves the writer's cursor past the record, and publishes it. */
void ring_commit(struct ring *ring, const struct record *record);
/* ring_publish() shows the reader all records before `written`, and rings the bell if the reader
 * sleeps. */
void ring_publish(struct ring *ring, uint64_t written);

/* ring_peek() gives the reader's next record without consuming it. It returns CHIPD_PENDING if
 * there is none, and CHIPD_ERR_PROTOCOL if the ring is corrupt. */
chipd_status ring_peek(const struct ring *ring, struct record *record);
/* ring_find() gives a request that has been consumed and is not answered yet. It fails if the
 * record at `start` has another id. */
chipd_status ring_find(const struct ring *ring, uint64_t start, uint64_t id, struct record *record);
/* ring_consume() moves the reader's cursor past a record from ring_peek(). */
void ring_consume(struct ring *ring, const struct record *record);

/* ring_moved_past() says whether anything has been published after `cursor`. It is cheap enough to
 * spin on. */
static inline bool ring_moved_past(const struct ring *ring, uint64_t cursor) {
    return atomic_load_explicit(&ring->state->written, memory_order_acquire) != cursor;
}

/* ring_prepare_sleep() asks for the bell before the reader sleeps. It returns false if the ring has
 * moved past `cursor`, so that sleeping would miss a record. */
bool ring_prepare_sleep(struct ring *ring, uint64_t cursor);
/* ring_cancel_sleep() tells the writer that the reader is awake, and needs no bell. */
void ring_cancel_sleep(struct ring *ring);

/* bell_ring() makes an eventfd readable. Any thread may call it. */
void bell_ring(int eventfd);
/* bell_clear() resets a non-blocking eventfd. */
void bell_clear(int eventfd);
