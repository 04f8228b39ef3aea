/* Shared buffers are memfds that the executor maps too. The caller allocates some for its tensors.
 * The library keeps one more, the window, through which large tensors in ordinary memory pass.
 *
 * The job queue's lock guards all of this, unless a function says otherwise. */
#pragma once

#include "client/lib/transport/connection.h"
#include "core/base/ranges.h"

/* The window has this many chunks, which the executor pins. */
#define WINDOW_CHUNKS 4
#define CHUNK_BYTES (4 * MIB)

struct shared_buffer {
    const struct connection *connection;
    uint8_t *start;
    size_t size;
    uint64_t id;       /* 0 if the worker does not have it */
    size_t references; /* the caller's, and one for each tensor of a job that lies in it */
    bool is_kept;      /* it stays mapped after the connection has ended */
    /* This mirrors the executor's marks, for tensors that the executor does not read in place. */
    struct ranges marks;
};

struct shared_memory {
    struct connection *connection;
    const chipd_worker_info *info;
    pthread_mutex_t *lock; /* the job queue's */
    /* This is held from a request on the attach socket until its reply, and taken before `lock`. */
    pthread_mutex_t attach_lock;

    struct shared_buffer **buffers; /* the caller's, by rising address */
    size_t count, capacity;

    struct shared_buffer *window; /* NULL if there is none */
    bool has_tried_window;        /* it is set once, under both locks */
    unsigned busy_chunks;         /* a bit for each chunk of the window that a call uses */
};

/* shared_buffer_ref() adds a reference. */
static inline void shared_buffer_ref(struct shared_buffer *buffer) {
    assert(buffer->references);
    buffer->references++;
}

/* shared_buffer_unref() drops a reference. With the last one, it takes the buffer from the worker
 * and frees it. */
void shared_buffer_unref(struct shared_buffer *buffer);

/* shared_memory_init() makes a table with no buffers, which borrows its three other arguments. */
void shared_memory_init(struct shared_memory *memory, struct connection *connection,
                        const chipd_worker_info *info, pthread_mutex_t *lock);

/* shared_memory_release() frees all buffers. No job may hold one any more. */
void shared_memory_release(struct shared_memory *memory);

/* shared_memory_alloc() makes a buffer for the caller, and returns its address. It blocks until the
 * worker has the buffer, and must be called without the lock. */
chipd_status shared_memory_alloc(struct shared_memory *memory, size_t size, void **out);

/* shared_memory_free() drops the caller's reference to the buffer that starts at `start`. */
chipd_status shared_memory_free(struct shared_memory *memory, const void *start);

/* shared_memory_keep() lets the buffer that starts at `start` stay mapped after the connection. */
chipd_status shared_memory_keep(struct shared_memory *memory, const void *start);

/* shared_memory_find() sets `*out` to the buffer that holds the bytes, or to NULL if none does. It
 * adds no reference. It fails if the bytes lie only partly in a buffer. */
chipd_status shared_memory_find(const struct shared_memory *memory, uintptr_t start, uint64_t size,
                                struct shared_buffer **out);

/* window_should_open() says whether window_open() could still make a window. */
static inline bool window_should_open(const struct shared_memory *memory) {
    return !memory->has_tried_window && connection_has_channel(memory->connection);
}

/* window_open() tries once to make the window. Without one, large tensors go in payloads. It blocks
 * until the worker answers, and must be called without the lock. */
void window_open(struct shared_memory *memory);

/* window_find_free_chunk() returns the index of a chunk that is not busy, or -1. */
int window_find_free_chunk(const struct shared_memory *memory);

/* window_take_chunk() makes a free chunk busy. */
void window_take_chunk(struct shared_memory *memory, int chunk);

/* window_return_chunk() makes a busy chunk free. */
void window_return_chunk(struct shared_memory *memory, int chunk);

/* window_chunk_bytes() returns where a chunk lies in this process. */
static inline uint8_t *window_chunk_bytes(const struct shared_memory *memory, int chunk) {
    return memory->window->start + (size_t)chunk * CHUNK_BYTES;
}
