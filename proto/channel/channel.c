#include "proto/channel/channel.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "proto/channel/memfd.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define CHANNEL_MAGIC UINT32_C(0x6c6e6863)
#define CHANNEL_VERSION 1
/* A whole page on every architecture. */
#define HEADER_BYTES (64 * KIB)

#define REWIND_AFTER_BYTES (16 * KIB)
#define FETCHED_BYTES (2 * KIB)

struct channel_header {
    uint32_t magic, version;
    uint64_t ring_bytes;
    struct ring_state requests, replies;
    struct cancelled cancelled;
};

struct record_header {
    uint64_t id;
    uint32_t head_size, payload_size;
    uint64_t since;
};

_Static_assert(MAX_HEAD_BYTES + MAX_PAYLOAD_BYTES + 4 * KIB < MIN_RING_BYTES,
               "the largest message must fit in a ring");

static size_t mapping_size(size_t ring_bytes) {
    return HEADER_BYTES + 4 * ring_bytes;
}

static bool map_part(void *address, size_t size, int fd, size_t offset) {
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) !=
           MAP_FAILED;
}

/* Takes the descriptors if it succeeds. */
static chipd_status map_channel(struct channel *channel, struct packet_fds *fds, size_t size) {
    uint8_t *base = mmap(NULL, mapping_size(size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool ok = base != MAP_FAILED && map_part(base, HEADER_BYTES, fds->fd[0], 0);
    for (size_t view = 0; ok && view < 4; view++)
        ok = map_part(base + HEADER_BYTES + view * size, size, fds->fd[0],
                      HEADER_BYTES + view / 2 * size);
    if (!ok) {
        error_set_errno("cannot map a channel");
        if (base != MAP_FAILED)
            munmap(base, mapping_size(size));
        return CHIPD_ERR_NO_MEMORY;
    }
    struct channel_header *header = (void *)base;
    *channel = (struct channel){
        .requests = {&header->requests, base + HEADER_BYTES, size, .bell = fds->fd[1]},
        .replies = {&header->replies, base + HEADER_BYTES + 2 * size, size, .bell = fds->fd[2]},
        .cancelled = &header->cancelled,
        .memfd = fds->fd[0],
        .mapping = base,
    };
    fds->count = 0;
    return CHIPD_OK;
}

chipd_status channel_create(struct channel *channel, size_t ring_bytes) {
    CLEANUP(packet_fds_close) struct packet_fds fds = {3, {-1, -1, -1}};
    TRY(memfd_make("chipd-channel", HEADER_BYTES + 2 * ring_bytes, &fds.fd[0]));
    for (size_t i = 1; i < 3; i++) {
        fds.fd[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (fds.fd[i] < 0)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a channel's doorbell");
    }
    TRY(map_channel(channel, &fds, ring_bytes));
    struct channel_header *header = channel->mapping;
    header->magic = CHANNEL_MAGIC;
    header->version = CHANNEL_VERSION;
    header->ring_bytes = ring_bytes;
    /* So the first request wakes an executor that has yet to hear of the channel. */
    header->requests.reader_asleep = 1;
    return CHIPD_OK;
}

chipd_status channel_open(struct channel *channel, struct packet_fds *fds) {
    if (fds->count != 3)
        return FAIL(CHIPD_ERR_NO_MEMORY, "no descriptors were left for a channel");
    /* The sealed size can be trusted; the header only tells versions apart. */
    uint64_t size;
    TRY(memfd_measure(fds->fd[0], &size));
    size_t ring_bytes = (size - HEADER_BYTES) / 2;
    if (ring_bytes < MIN_RING_BYTES || ring_bytes > MAX_RING_BYTES || ring_bytes & (ring_bytes - 1))
        return FAIL(CHIPD_ERR_PROTOCOL, "a channel cannot have rings of %zu bytes", ring_bytes);
    TRY(map_channel(channel, fds, ring_bytes));
    const struct channel_header *header = channel->mapping;
    if (header->magic != CHANNEL_MAGIC || header->version != CHANNEL_VERSION) {
        channel_close(channel);
        return FAIL(CHIPD_ERR_PROTOCOL, "the channel is not of version %d", CHANNEL_VERSION);
    }
    return CHIPD_OK;
}

void channel_close(struct channel *channel) {
    if (!channel->mapping)
        return;
    munmap(channel->mapping, mapping_size(channel->requests.size));
    struct packet_fds fds = channel_fds(channel);
    packet_fds_close(&fds);
    *channel = (struct channel){0};
}

struct packet_fds channel_fds(const struct channel *channel) {
    return (struct packet_fds){3, {channel->memfd, channel->requests.bell, channel->replies.bell}};
}

void channel_resume_serving(struct channel *channel) {
    uint64_t aligned = ~(uint64_t)(CACHE_LINE - 1);
    channel->requests.cursor = atomic_load(&channel->requests.state->read) & aligned;
    channel->replies.cursor = atomic_load(&channel->replies.state->written) & aligned;
}

void channel_trim(struct channel *channel) {
    madvise(channel->requests.bytes, channel->requests.size, MADV_REMOVE);
    madvise(channel->replies.bytes, channel->replies.size, MADV_REMOVE);
}

void channel_cancel(const struct channel *channel, uint64_t id) {
    channel->cancelled->ids[id % CHANNEL_DEPTH] = id;
    channel->cancelled->changes++;
}

void channel_cancel_before(const struct channel *channel, uint64_t cursor) {
    channel->cancelled->before = cursor;
    channel->cancelled->changes++;
}

Chipd__Reply channel_reply_message(chipd_status code, Chipd__Error *error,
                                   char room[CHANNEL_ERROR_BYTES]) {
    Chipd__Reply reply = codec_reply(code, error);
    if (code) {
        text_add(&(struct text){room, CHANNEL_ERROR_BYTES, 0}, "%s", chipd_error());
        text_sanitize(room);
        error->message = room;
    }
    return reply;
}

void channel_reply_error(struct channel *channel, uint64_t id, chipd_status code, bool has_marked) {
    char message[CHANNEL_ERROR_BYTES];
    Chipd__Error error;
    Chipd__Reply reply = channel_reply_message(code, &error, message);
    error.has_marked = has_marked;
    uint8_t head[CHANNEL_REPLY_HEAD_BYTES];
    ring_rewind(&channel->replies);
    struct record record = ring_begin(&channel->replies, id, chipd__reply__pack(&reply, head), 0);
    memcpy(record.frame.head, head, record.frame.head_size);
    ring_commit(&channel->replies, &record);
}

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
    ((struct record_header *)(void *)record->frame.head)[-1].since = since;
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
