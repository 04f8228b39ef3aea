/* A record is a header, the head, and the payload. The header and the payload each start on a cache
 * line. */
#include "proto/channel/ring.h"

#include "core/base/error.h"

#include <string.h>
#include <sys/eventfd.h>

/* A writer rewinds only once it is this far into the ring. */
#define REWIND_AFTER_BYTES (16 * KIB)
/* A reader prefetches this much of a new record. */
#define FETCHED_BYTES (2 * KIB)

struct record_header {
    uint64_t id;
    uint32_t head_size, payload_size;
    uint64_t since;
};

_Static_assert(MAX_HEAD_BYTES + MAX_PAYLOAD_BYTES + 4 * KIB < MIN_RING_BYTES,
               "the largest message must fit in a ring");

size_t ring_record_span(size_t head_size, size_t payload_size) {
    return align_up(sizeof(struct record_header) + head_size, CACHE_LINE) +
           align_up(payload_size, CACHE_LINE);
}

static uint8_t *address_of(const struct ring *ring, uint64_t cursor) {
    return ring->bytes + (cursor & (ring->size - 1));
}

static struct record record_at(const struct ring *ring, uint64_t cursor,
                               const struct record_header *header) {
    uint8_t *start = address_of(ring, cursor);
    return (struct record){
        .id = header->id,
        .frame = {start + sizeof *header, header->head_size,
                  start + ring_record_span(header->head_size, 0), header->payload_size},
        .start = cursor,
        .end = cursor + ring_record_span(header->head_size, header->payload_size),
        .since = header->since,
    };
}

bool ring_is_read(const struct ring *ring) {
    return atomic_load_explicit(&ring->state->read, memory_order_acquire) == ring->cursor;
}

void ring_skip_to(struct ring *ring, uint64_t cursor) {
    ring->cursor = cursor;
    atomic_store_explicit(&ring->state->restarted, cursor, memory_order_relaxed);
}

void ring_rewind(struct ring *ring) {
    if ((ring->cursor & (ring->size - 1)) >= REWIND_AFTER_BYTES && ring_is_read(ring))
        ring_skip_to(ring, align_up(ring->cursor, ring->size));
}

struct record ring_begin(struct ring *ring, uint64_t id, size_t head_size, size_t payload_size) {
    struct record_header header = {id, (uint32_t)head_size, (uint32_t)payload_size};
    memcpy(address_of(ring, ring->cursor), &header, sizeof header);
    return record_at(ring, ring->cursor, &header);
}

void record_set_since(const struct record *record, uint64_t since) {
    struct record_header *header = (void *)(record->frame.head - sizeof *header);
    header->since = since;
}

void ring_commit(struct ring *ring, const struct record *record) {
    ring->cursor = record->end;
    ring_publish(ring, record->end);
}

void ring_publish(struct ring *ring, uint64_t written) {
    /* Sequentially consistent, as in ring_prepare_sleep(): one of them sees the other's store. */
    atomic_store(&ring->state->written, written);
    if (atomic_load(&ring->state->reader_asleep) && atomic_exchange(&ring->state->reader_asleep, 0))
        bell_ring(ring->bell);
}

/* read_record() reads an untrusted header at the cursor, and checks that the record fits in
 * `room`. */
static chipd_status read_record(const struct ring *ring, uint64_t cursor, uint64_t room,
                                struct record *record) {
    /* Read once: the sizes that are checked must be the sizes that are used. */
    const volatile struct record_header *shared = (const void *)address_of(ring, cursor);
    struct record_header header = {shared->id, shared->head_size, shared->payload_size,
                                   shared->since};
    if (room > ring->size || header.head_size > MAX_HEAD_BYTES ||
        header.payload_size > MAX_PAYLOAD_BYTES ||
        ring_record_span(header.head_size, header.payload_size) > room)
        return FAIL(CHIPD_ERR_PROTOCOL, "the channel's ring is corrupt");
    *record = record_at(ring, cursor, &header);
    /* Another core has just written it. Its lines can travel while the head is looked at. */
    for (uint64_t at = CACHE_LINE; at < min_u64(record->end - cursor, FETCHED_BYTES);
         at += CACHE_LINE)
        __builtin_prefetch(address_of(ring, cursor) + at);
    return CHIPD_OK;
}

chipd_status ring_peek(const struct ring *ring, struct record *record) {
    uint64_t written = atomic_load_explicit(&ring->state->written, memory_order_acquire);
    if (written == ring->cursor)
        return CHIPD_PENDING;
    uint64_t restarted = atomic_load_explicit(&ring->state->restarted, memory_order_relaxed);
    bool skips = restarted - ring->cursor <= ring->size && restarted % CACHE_LINE == 0;
    uint64_t cursor = skips ? restarted : ring->cursor;
    return read_record(ring, cursor, written - cursor, record);
}

chipd_status ring_find(const struct ring *ring, uint64_t start, uint64_t id,
                       struct record *record) {
    TRY(read_record(ring, start - start % CACHE_LINE, ring->size, record));
    return record->id == id ? CHIPD_OK : FAIL(CHIPD_ERR_PROTOCOL, "the request has left its ring");
}

void ring_consume(struct ring *ring, const struct record *record) {
    ring->cursor = record->end;
    atomic_store_explicit(&ring->state->read, record->end, memory_order_release);
}

bool ring_prepare_sleep(struct ring *ring, uint64_t cursor) {
    atomic_store(&ring->state->reader_asleep, 1);
    return atomic_load(&ring->state->written) == cursor;
}

void ring_cancel_sleep(struct ring *ring) {
    atomic_store_explicit(&ring->state->reader_asleep, 0, memory_order_relaxed);
}

void bell_ring(int eventfd) {
    eventfd_write(eventfd, 1);
}

void bell_clear(int eventfd) {
    eventfd_t count;
    eventfd_read(eventfd, &count);
}
