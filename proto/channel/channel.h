/* A channel is a ring of requests and a ring of replies in one sealed memfd. caller.h is its
 * calling end, and an executor is its serving end. The two sides do not trust each other. */
#pragma once

#include "proto/channel/packet.h"
#include "proto/channel/ring.h"

/* This many requests may be unanswered at once. */
#define CHANNEL_DEPTH 256
/* A reply's head has at most this size. A longer error message is cut. */
#define CHANNEL_REPLY_HEAD_BYTES (2 * KIB)
#define CHANNEL_ERROR_BYTES (CHANNEL_REPLY_HEAD_BYTES - 64)

/* This says which requests are cancelled. It lies in the shared memory. */
struct cancelled {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t changes; /* counts the additions below */
    _Atomic uint64_t before;             /* all that start before this cursor are cancelled */
    _Atomic uint64_t ids[CHANNEL_DEPTH]; /* a cancelled id is at id % CHANNEL_DEPTH */
};

/* This is one process's mapping of a channel. */
struct channel {
    struct ring requests, replies;
    struct cancelled *cancelled;
    int memfd;
    void *mapping; /* NULL if the channel is not open */
};

/* channel_create() makes a channel whose rings have `ring_bytes` each, which is a power of two.
 * After a failure there is nothing to close. */
chipd_status channel_create(struct channel *channel, size_t ring_bytes);
/* channel_open() maps a channel from the descriptors of another process's channel_fds(). It empties
 * `fds` when it takes them over, and the caller closes any that are left. */
chipd_status channel_open(struct channel *channel, struct packet_fds *fds);
/* channel_close() unmaps the channel and closes its descriptors. It is harmless on a zeroed
 * channel. */
void channel_close(struct channel *channel);
/* channel_fds() returns the memfd, the bell of the requests and the bell of the replies. The
 * channel still owns them. */
struct packet_fds channel_fds(const struct channel *channel);
/* channel_resume_serving() sets the serving end's cursors to where the previous server stopped. */
void channel_resume_serving(struct channel *channel);
/* channel_trim() gives the rings' pages back to the system. Nothing may be in flight. */
void channel_trim(struct channel *channel);

/* channel_cancel() marks one request as cancelled. The caller must then wake the executor. */
void channel_cancel(const struct channel *channel, uint64_t id);
/* channel_cancel_before() marks all requests that start before the cursor as cancelled. The caller
 * must then wake the executor. */
void channel_cancel_before(const struct channel *channel, uint64_t cursor);

/* channel_is_cancelled() says whether the request with this id, which starts at this cursor, is
 * marked as cancelled. */
static inline bool channel_is_cancelled(const struct channel *channel, uint64_t id,
                                        uint64_t start) {
    return start < channel->cancelled->before ||
           (id && channel->cancelled->ids[id % CHANNEL_DEPTH] == id);
}

/* channel_reply_error() answers a request with the thread's error, from the serving end.
 * `has_marked` says that what the request was writing in place is marked. */
void channel_reply_error(struct channel *channel, uint64_t id, chipd_status code, bool has_marked);
/* channel_reply_message() is codec_reply() for a channel. It cuts the thread's message to fit, and
 * keeps it in `room`. */
Chipd__Reply channel_reply_message(chipd_status code, Chipd__Error *error,
                                   char room[CHANNEL_ERROR_BYTES]);
