#include "daemon/executor/memory/prepare.h"

#include "core/base/clock.h"
#include "daemon/executor/base/events.h"
#include "proto/channel/memfd.h"

#define UPLOAD_POLL_NS (100 * NS_PER_US)

static struct buffer *buffer_of(struct work_item *item) {
    return CONTAINER_OF(item, struct buffer, preparing);
}

/* The work holds a reference, which its `done` drops. */
static void start_work(struct buffer *buffer, enum buffer_state state, struct work_item item) {
    buffer_set_state(buffer, state);
    buffer_ref(buffer)->preparing = item;
    thread_pool_start(buffer->table->loaders, &buffer->preparing);
}

/* ---- Shared buffers ---- */

static chipd_status pin_shared(struct work_item *item) {
    struct buffer *buffer = buffer_of(item);
    struct device *device = buffer->table->context->device;
    return error_save(&buffer->error,
                      device->ops->memory_pin(device, buffer->host, buffer->size, &buffer->pinned));
}

static void finish_pinning_shared(struct work_item *item) {
    struct buffer *buffer = buffer_of(item);
    if (buffer->table->context->device->uses_host_memory)
        buffer->memory = buffer->pinned;
    buffer_set_state(buffer, BUFFER_READY);
    event_answer(buffer->command_id, error_restore(&buffer->error));
    error_clear(&buffer->error);
    buffer_unref(buffer);
}

chipd_status buffer_map_shared(struct buffer *buffer, int fd, uint64_t command_id) {
    assert(buffer->kind == BUFFER_SHARED || buffer->kind == BUFFER_WINDOW);
    TRY(memfd_map(fd, buffer->size, true, &buffer->host));
    buffer->settled = buffer->size;
    buffer->command_id = command_id;
    start_work(buffer, BUFFER_PINNING,
               (struct work_item){.work = pin_shared, .done = finish_pinning_shared});
    return CHIPD_OK;
}

/* ---- Durable tensors ---- */

chipd_status buffer_adopt_backing(struct buffer *buffer, int fd) {
    assert(buffer->kind == BUFFER_DURABLE && !buffer->backing);
    return memfd_map(fd, backing_bytes(buffer->size), true, &buffer->backing);
}

chipd_status buffer_create_backing(struct buffer *buffer, int *fd) {
    TRY(memfd_make("chipd-durable", backing_bytes(buffer->size), fd));
    return buffer_adopt_backing(buffer, *fd);
}

/* If the driver refuses, transfers are only slower, so this always succeeds. */
static chipd_status pin_backing(struct work_item *item) {
    struct buffer *buffer = buffer_of(item);
    struct device *device = buffer->table->context->device;
    if (!buffer->pinned && !device->uses_host_memory)
        device->ops->memory_pin(device, buffer->backing, backing_bytes(buffer->size),
                                &buffer->pinned);
    return CHIPD_OK;
}

static chipd_status upload_backing(struct buffer *buffer) {
    struct device_context *context = buffer->table->context;
    struct queue *queue;
    struct fence *fence = NULL;
    TRY(queue_take(&context->queues, QUEUE_PLAIN, &queue));
    chipd_status status =
        queue->ops->write(queue->own, buffer->memory, 0, buffer->backing, buffer->size, &fence);
    queue->ops->flush(queue->own);
    while (fence) {
        status = queue->ops->fence_poll(queue->own, fence);
        if (status != CHIPD_PENDING)
            break;
        nanosleep(&(struct timespec){.tv_nsec = UPLOAD_POLL_NS}, NULL);
    }
    queue->ops->fence_destroy(queue->own, fence);
    queue_give(queue);
    if (!status)
        journal_count(&context->journal->bytes_uploaded, buffer->size);
    return status;
}

static chipd_status restore_from_backing(struct work_item *item) {
    struct buffer *buffer = buffer_of(item);
    pin_backing(item);
    return buffer->size ? error_save(&buffer->error, upload_backing(buffer)) : CHIPD_OK;
}

static void finish_durable_work(struct work_item *item) {
    struct buffer *buffer = buffer_of(item);
    buffer_set_state(buffer, buffer->error.code ? BUFFER_ABSENT : BUFFER_READY);
    buffer_unref(buffer);
}

void buffer_pin_backing(struct buffer *buffer) {
    assert(buffer->backing);
    start_work(buffer, BUFFER_PINNING,
               (struct work_item){.work = pin_backing, .done = finish_durable_work});
}

/* ---- Any buffer ---- */

/* A tensor without a backing gets fresh memory, and its marks say that its content is lost. */
static chipd_status restore(struct buffer *buffer) {
    chipd_status earlier_failure = error_restore(&buffer->error);
    error_clear(&buffer->error);
    TRY(earlier_failure);
    if (!buffer->block)
        TRY(buffer_allocate(buffer));
    if (!buffer->backing) {
        buffer_set_state(buffer, BUFFER_READY);
        return CHIPD_OK;
    }
    buffer->settled = buffer->size;
    start_work(buffer, BUFFER_RESTORING,
               (struct work_item){.work = restore_from_backing, .done = finish_durable_work});
    return CHIPD_OK;
}

chipd_status buffer_await(struct buffer *buffer) {
    if (buffer->state == BUFFER_ABSENT)
        TRY_IN(restore(buffer), "cannot restore a resident tensor");
    return buffer->state == BUFFER_READY ? CHIPD_OK : CHIPD_PENDING;
}
