/* The memfd holds a header, the ring of requests and the ring of replies. A process maps the header
 * once, and then each ring twice. */
#include "proto/channel/channel.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "proto/channel/memfd.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define CHANNEL_MAGIC UINT32_C(0x6c6e6863)
#define CHANNEL_VERSION 1
/* The header takes whole pages on every architecture. */
#define HEADER_BYTES (64 * KIB)

/* The order of a channel's descriptors in a packet. */
enum {
    FD_MEMORY,
    FD_REQUEST_BELL,
    FD_REPLY_BELL,
    FD_COUNT,
};

struct channel_header {
    uint32_t magic, version;
    uint64_t ring_bytes;
    struct ring_state requests, replies;
    struct cancelled cancelled;
};

static size_t mapping_size(size_t ring_bytes) {
    return HEADER_BYTES + 4 * ring_bytes;
}

static bool map_part(void *address, size_t size, int fd, size_t offset) {
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) !=
           MAP_FAILED;
}

/* Takes the descriptors if it succeeds. */
static bool map_twice(uint8_t *address, size_t size, int fd, size_t offset) {
    return map_part(address, size, fd, offset) && map_part(address + size, size, fd, offset);
}

/* map_channel() takes the descriptors over if it succeeds. `size` is that of one ring. */
static chipd_status map_channel(struct channel *channel, struct packet_fds *fds, size_t size) {
    uint8_t *base = mmap(NULL, mapping_size(size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot map a channel");
    int memfd = fds->fd[FD_MEMORY];
    uint8_t *requests = base + HEADER_BYTES, *replies = requests + 2 * size;
    if (!map_part(base, HEADER_BYTES, memfd, 0) ||
        !map_twice(requests, size, memfd, HEADER_BYTES) ||
        !map_twice(replies, size, memfd, HEADER_BYTES + size)) {
        error_set_errno("cannot map a channel");
        munmap(base, mapping_size(size));
        return CHIPD_ERR_NO_MEMORY;
    }
    struct channel_header *header = (void *)base;
    *channel = (struct channel){
        .requests = {&header->requests, requests, size, .bell = fds->fd[FD_REQUEST_BELL]},
        .replies = {&header->replies, replies, size, .bell = fds->fd[FD_REPLY_BELL]},
        .cancelled = &header->cancelled,
        .memfd = memfd,
        .mapping = base,
    };
    fds->count = 0;
    return CHIPD_OK;
}

chipd_status channel_create(struct channel *channel, size_t ring_bytes) {
    CLEANUP(packet_fds_close) struct packet_fds fds = {FD_COUNT, {-1, -1, -1}};
    TRY(memfd_make("chipd-channel", HEADER_BYTES + 2 * ring_bytes, &fds.fd[FD_MEMORY]));
    for (size_t i = FD_REQUEST_BELL; i <= FD_REPLY_BELL; i++) {
        fds.fd[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (fds.fd[i] < 0)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a channel's doorbell");
    }
    TRY(map_channel(channel, &fds, ring_bytes));
    struct channel_header *header = channel->mapping;
    header->magic = CHANNEL_MAGIC;
    header->version = CHANNEL_VERSION;
    header->ring_bytes = ring_bytes;
    /* The first request must wake an executor that has yet to hear of the channel. */
    header->requests.reader_asleep = 1;
    return CHIPD_OK;
}

chipd_status channel_open(struct channel *channel, struct packet_fds *fds) {
    if (fds->count != FD_COUNT)
        return FAIL(CHIPD_ERR_NO_MEMORY, "no descriptors were left for a channel");
    /* The sealed size can be trusted; the header only tells versions apart. */
    uint64_t size;
    TRY(memfd_measure(fds->fd[FD_MEMORY], &size));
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
    return (struct packet_fds){FD_COUNT,
                               {channel->memfd, channel->requests.bell, channel->replies.bell}};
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
