/* Durable tensors. Each has a backing in a memfd that the supervisor holds too. Every write goes
 * through to it before it is answered (writes.c), and a later executor uploads it on first use. */
#include "core/clock.h"
#include "daemon/executor/memory/buffer.h"
#include "proto/memfd.h"

#include <sys/mman.h>

#define POLL_NS (100 * NS_PER_US)

static uint64_t backing_size(const struct buffer *buffer) {
    return max_u64(buffer->size, 1);
}

static struct buffer *buffer_of(struct errand *errand) {
    return CONTAINER_OF(errand, struct buffer, errand);
}

/* If this fails, transfers are only slower. */
static void pin(struct errand *errand) {
    struct buffer *buffer = buffer_of(errand);
    struct device *device = buffer->executor->device;
    if (!buffer->pinned && !device->uses_host_memory)
        device->ops->memory_pin(device, buffer->backing, backing_size(buffer), &buffer->pinned);
}

static chipd_status upload(struct buffer *buffer) {
    struct queue *queue;
    struct fence *fence = NULL;
    TRY(queue_take(buffer->executor, QUEUE_PLAIN, &queue));
    chipd_status status =
        queue->ops->write(queue->own, buffer->memory, 0, buffer->backing, buffer->size, &fence);
    queue->ops->flush(queue->own);
    while (fence && (status = queue->ops->fence_poll(queue->own, fence)) == CHIPD_PENDING)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    queue->ops->fence_destroy(queue->own, fence);
    queue_give(queue);
    journal_count(&buffer->executor->journal->bytes_uploaded, status ? 0 : buffer->size);
    return status;
}

static void pin_and_upload(struct errand *errand) {
    struct buffer *buffer = buffer_of(errand);
    pin(errand);
    error_save(&buffer->error, buffer->size ? upload(buffer) : CHIPD_OK);
}

static void finish(struct errand *errand) {
    struct buffer *buffer = buffer_of(errand);
    buffer->is_preparing = false;
    buffer->is_absent = buffer->error.code;
    buffer_release(buffer);
}

chipd_status durable_adopt(struct buffer *buffer, int fd) {
    return memfd_map(fd, backing_size(buffer), true, &buffer->backing);
}

chipd_status durable_create(struct buffer *buffer, int *fd) {
    TRY(memfd_make("chipd-durable", backing_size(buffer), fd));
    return durable_adopt(buffer, *fd);
}

void durable_pin(struct buffer *buffer) {
    buffer_prepare(buffer, pin, finish);
}

void durable_restore(struct buffer *buffer) {
    buffer->settled = buffer->size;
    buffer_prepare(buffer, pin_and_upload, finish);
}

void durable_release(struct buffer *buffer) {
    if (buffer->backing)
        munmap(buffer->backing, backing_size(buffer));
}
