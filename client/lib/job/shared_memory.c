/* Shared buffers: memfds that the executor maps too. */
#include "client/lib/api/worker.h"
#include "proto/channel/memfd.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

static chipd_status tell_worker(chipd_worker *worker, Chipd__Request__BodyCase kind, uint64_t id,
                                bool is_temporary, const struct packet_fds *fds) {
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = id;
    body.is_temporary = is_temporary;
    Chipd__Request request = codec_request(kind, &body);
    return packet_send(worker->attach_socket, &request.base, fds);
}

static chipd_status hand_over(chipd_worker *worker, struct shared *shared, bool is_window,
                              struct packet_fds *fds) {
    pthread_mutex_lock(&worker->lock);
    uint64_t id = ++worker->last_buffer_id;
    pthread_mutex_unlock(&worker->lock);
    TRY(tell_worker(worker, CHIPD__REQUEST__BODY_SHARE, id, is_window, fds));
    packet_fds_close(fds);
    TRY(packet_await_reply(worker->attach_socket, fds));
    shared->id = id;
    return CHIPD_OK;
}

/* Under the share lock. */
static chipd_status create(chipd_worker *worker, size_t size, bool is_window, struct shared **out) {
    uint64_t largest = worker->info.device->max_buffer_bytes;
    if (!size || size > largest)
        return FAIL(size ? CHIPD_ERR_LIMIT : CHIPD_ERR_ARGUMENT,
                    "a shared buffer has 1 to %" PRIu64 " bytes on this device, not %zu", largest,
                    size);
    struct shared *shared = calloc(1, sizeof *shared);
    if (!shared)
        return FAIL_NO_MEMORY();
    *shared = (struct shared){.size = size, .references = 1};
    CLEANUP(packet_fds_close) struct packet_fds fds = {1, {-1}};
    chipd_status status = memfd_make("chipd-shared", size, &fds.fd[0]);
    if (!status)
        status = memfd_map(fds.fd[0], size, true, &shared->start);
    if (!status && worker->attach_socket >= 0)
        status = hand_over(worker, shared, is_window, &fds);
    if (status)
        shared_release(worker, shared);
    else
        *out = shared;
    return status;
}

void shared_release(chipd_worker *worker, struct shared *shared) {
    if (!shared || --shared->references)
        return;
    if (shared->id && worker->attach_socket >= 0)
        tell_worker(worker, CHIPD__REQUEST__BODY_UNSHARE, shared->id, false, NULL);
    if (shared->start && !shared->is_kept)
        munmap(shared->start, shared->size);
    free(shared);
}

/* The index of the first buffer that ends after the address. */
static size_t search(const chipd_worker *worker, uintptr_t address) {
    size_t low = 0;
    for (size_t high = worker->shared_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)worker->shared[middle]->start + worker->shared[middle]->size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

chipd_status shared_find(const chipd_worker *worker, uintptr_t start, uint64_t size,
                         struct shared **out) {
    size_t at = search(worker, start);
    struct shared *shared = at < worker->shared_count ? worker->shared[at] : NULL;
    *out = NULL;
    if (!shared || !ranges_overlap(start, size, (uintptr_t)shared->start, shared->size))
        return CHIPD_OK;
    if (!range_inside(start - (uintptr_t)shared->start, size, shared->size))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "its %" PRIu64 " bytes reach outside a shared buffer of %zu", size,
                    shared->size);
    *out = shared;
    return CHIPD_OK;
}

static chipd_status insert(chipd_worker *worker, struct shared *shared) {
    if (worker->shared_count == worker->shared_capacity) {
        size_t capacity = max_u64(8, 2 * worker->shared_capacity);
        struct shared **larger = realloc(worker->shared, capacity * sizeof(void *));
        if (!larger) {
            shared_release(worker, shared);
            return FAIL_NO_MEMORY();
        }
        worker->shared = larger;
        worker->shared_capacity = capacity;
    }
    size_t at = search(worker, (uintptr_t)shared->start);
    memmove(&worker->shared[at + 1], &worker->shared[at],
            (worker->shared_count++ - at) * sizeof(void *));
    worker->shared[at] = shared;
    return CHIPD_OK;
}

chipd_status chipd_shared_alloc(chipd_worker *worker, size_t bytes, void **out) {
    TRY(worker_check(worker));
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the buffer");
    *out = NULL;
    struct shared *shared = NULL;
    pthread_mutex_lock(&worker->share_lock);
    chipd_status status = create(worker, bytes, false, &shared);
    pthread_mutex_unlock(&worker->share_lock);
    if (status)
        return status;
    pthread_mutex_lock(&worker->lock);
    status = insert(worker, shared);
    if (!status)
        *out = shared->start;
    pthread_mutex_unlock(&worker->lock);
    return status;
}

static chipd_status keep_or_free(chipd_worker *worker, void *buffer, bool keep) {
    TRY(worker_check(worker));
    pthread_mutex_lock(&worker->lock);
    size_t at = search(worker, (uintptr_t)buffer);
    bool known = at < worker->shared_count && worker->shared[at]->start == buffer;
    if (known)
        worker->shared[at]->is_kept = keep;
    if (known && !keep) {
        shared_release(worker, worker->shared[at]);
        memmove(&worker->shared[at], &worker->shared[at + 1],
                (--worker->shared_count - at) * sizeof(void *));
    }
    pthread_mutex_unlock(&worker->lock);
    return known
               ? CHIPD_OK
               : FAIL(CHIPD_ERR_NOT_FOUND, "%p is not a shared buffer of this connection", buffer);
}

chipd_status chipd_shared_free(chipd_worker *worker, void *buffer) {
    return buffer ? keep_or_free(worker, buffer, false) : CHIPD_OK;
}

chipd_status chipd_shared_keep(chipd_worker *worker, void *buffer) {
    return keep_or_free(worker, buffer, true);
}

void shared_open_window(chipd_worker *worker) {
    pthread_mutex_lock(&worker->share_lock);
    if (!worker->window_settled) {
        struct shared *window = NULL;
        create(worker, WINDOW_CHUNKS * CHUNK_BYTES, true, &window);
        pthread_mutex_lock(&worker->lock);
        worker->window = window;
        worker->window_settled = true;
        pthread_mutex_unlock(&worker->lock);
    }
    pthread_mutex_unlock(&worker->share_lock);
}

void shared_release_all(chipd_worker *worker) {
    for (size_t i = 0; i < worker->shared_count; i++)
        shared_release(worker, worker->shared[i]);
    free(worker->shared);
    shared_release(worker, worker->window);
}
