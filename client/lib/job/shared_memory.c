/* Making shared buffers, finding them by address, and the window's chunks. */
#include "client/lib/job/shared_memory.h"

#include "proto/channel/memfd.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

/* ---- One buffer ---- */

/* share() passes the memfd in `fds` to the worker, and waits for its answer. */
static chipd_status share(struct connection *connection, struct shared_buffer *buffer,
                          bool is_window, struct packet_fds *fds) {
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = connection_new_buffer_id(connection);
    body.is_temporary = is_window;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_SHARE, &body);
    TRY(packet_send(connection->attach_socket, &request.base, fds));
    packet_fds_close(fds);
    TRY(packet_await_reply(connection->attach_socket, fds));
    buffer->id = body.id;
    return CHIPD_OK;
}

/* unshare_buffer() gets no answer, so it needs no attach lock. */
static void unshare_buffer(const struct shared_buffer *buffer) {
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = buffer->id;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_UNSHARE, &body);
    packet_send(buffer->connection->attach_socket, &request.base, NULL);
}

/* create_buffer() returns a buffer with one reference. It needs the attach lock. */
static chipd_status create_buffer(struct shared_memory *memory, size_t size, bool is_window,
                                  struct shared_buffer **out) {
    uint64_t largest = memory->info->device->max_buffer_bytes;
    if (!size || size > largest)
        return FAIL(size ? CHIPD_ERR_LIMIT : CHIPD_ERR_ARGUMENT,
                    "a shared buffer has 1 to %" PRIu64 " bytes on this device, not %zu", largest,
                    size);
    struct shared_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return FAIL_NO_MEMORY();
    *buffer =
        (struct shared_buffer){.connection = memory->connection, .size = size, .references = 1};
    CLEANUP(packet_fds_close) struct packet_fds fds = {1, {-1}};
    chipd_status status = memfd_make("chipd-shared", size, &fds.fd[0]);
    if (!status)
        status = memfd_map(fds.fd[0], size, true, &buffer->start);
    if (!status && connection_has_channel(memory->connection))
        status = share(memory->connection, buffer, is_window, &fds);
    if (status)
        shared_buffer_unref(buffer);
    else
        *out = buffer;
    return status;
}

void shared_buffer_unref(struct shared_buffer *buffer) {
    assert(buffer->references);
    buffer->references--;
    if (buffer->references)
        return;
    if (buffer->id && connection_has_channel(buffer->connection))
        unshare_buffer(buffer);
    if (buffer->start && !buffer->is_kept)
        munmap(buffer->start, buffer->size);
    free(buffer);
}

/* ---- The caller's buffers ---- */

void shared_memory_init(struct shared_memory *memory, struct connection *connection,
                        const chipd_worker_info *info, pthread_mutex_t *lock) {
    *memory = (struct shared_memory){.connection = connection,
                                     .info = info,
                                     .lock = lock,
                                     .attach_lock = PTHREAD_MUTEX_INITIALIZER};
}

void shared_memory_release(struct shared_memory *memory) {
    for (size_t i = 0; i < memory->count; i++)
        shared_buffer_unref(memory->buffers[i]);
    free(memory->buffers);
    if (memory->window)
        shared_buffer_unref(memory->window);
}

/* search() returns the index of the first buffer that ends after the address, or the count. */
static size_t search(const struct shared_memory *memory, uintptr_t address) {
    size_t low = 0, high = memory->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)memory->buffers[middle]->start + memory->buffers[middle]->size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

chipd_status shared_memory_find(const struct shared_memory *memory, uintptr_t start, uint64_t size,
                                struct shared_buffer **out) {
    *out = NULL;
    size_t index = search(memory, start);
    if (index == memory->count)
        return CHIPD_OK;
    struct shared_buffer *buffer = memory->buffers[index];
    if (!ranges_overlap(start, size, (uintptr_t)buffer->start, buffer->size))
        return CHIPD_OK;
    if (!range_inside(start - (uintptr_t)buffer->start, size, buffer->size))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "its %" PRIu64 " bytes reach outside a shared buffer of %zu", size,
                    buffer->size);
    *out = buffer;
    return CHIPD_OK;
}

static chipd_status insert(struct shared_memory *memory, struct shared_buffer *buffer) {
    if (memory->count == memory->capacity) {
        size_t capacity = max_u64(8, 2 * memory->capacity);
        struct shared_buffer **larger = realloc(memory->buffers, capacity * sizeof(void *));
        if (!larger)
            return FAIL_NO_MEMORY();
        memory->buffers = larger;
        memory->capacity = capacity;
    }
    size_t index = search(memory, (uintptr_t)buffer->start);
    memmove(&memory->buffers[index + 1], &memory->buffers[index],
            (memory->count - index) * sizeof(void *));
    memory->buffers[index] = buffer;
    memory->count++;
    return CHIPD_OK;
}

chipd_status shared_memory_alloc(struct shared_memory *memory, size_t size, void **out) {
    struct shared_buffer *buffer = NULL;
    pthread_mutex_lock(&memory->attach_lock);
    chipd_status status = create_buffer(memory, size, false, &buffer);
    pthread_mutex_unlock(&memory->attach_lock);
    if (status)
        return status;
    pthread_mutex_lock(memory->lock);
    status = insert(memory, buffer);
    if (status)
        shared_buffer_unref(buffer);
    else
        *out = buffer->start;
    pthread_mutex_unlock(memory->lock);
    return status;
}

static chipd_status find_index(const struct shared_memory *memory, const void *start,
                               size_t *index) {
    *index = search(memory, (uintptr_t)start);
    if (*index == memory->count || memory->buffers[*index]->start != start)
        return FAIL(CHIPD_ERR_NOT_FOUND, "%p is not a shared buffer of this connection", start);
    return CHIPD_OK;
}

chipd_status shared_memory_free(struct shared_memory *memory, const void *start) {
    size_t index;
    TRY(find_index(memory, start, &index));
    memory->buffers[index]->is_kept = false;
    shared_buffer_unref(memory->buffers[index]);
    memory->count--;
    memmove(&memory->buffers[index], &memory->buffers[index + 1],
            (memory->count - index) * sizeof(void *));
    return CHIPD_OK;
}

chipd_status shared_memory_keep(struct shared_memory *memory, const void *start) {
    size_t index;
    TRY(find_index(memory, start, &index));
    memory->buffers[index]->is_kept = true;
    return CHIPD_OK;
}

/* ---- The window ---- */

void window_open(struct shared_memory *memory) {
    pthread_mutex_lock(&memory->attach_lock);
    if (!memory->has_tried_window) {
        struct shared_buffer *window = NULL;
        create_buffer(memory, WINDOW_CHUNKS * CHUNK_BYTES, true, &window);
        pthread_mutex_lock(memory->lock);
        memory->window = window;
        memory->has_tried_window = true;
        pthread_mutex_unlock(memory->lock);
    }
    pthread_mutex_unlock(&memory->attach_lock);
}

static bool is_chunk_busy(const struct shared_memory *memory, int chunk) {
    return (memory->busy_chunks & (1U << chunk)) != 0;
}

int window_find_free_chunk(const struct shared_memory *memory) {
    for (int chunk = 0; chunk < WINDOW_CHUNKS; chunk++)
        if (!is_chunk_busy(memory, chunk))
            return chunk;
    return -1;
}

void window_take_chunk(struct shared_memory *memory, int chunk) {
    assert(!is_chunk_busy(memory, chunk));
    memory->busy_chunks |= 1U << chunk;
}

void window_return_chunk(struct shared_memory *memory, int chunk) {
    assert(is_chunk_busy(memory, chunk));
    memory->busy_chunks &= ~(1U << chunk);
}
