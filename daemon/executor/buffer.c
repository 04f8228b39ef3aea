#include "daemon/executor/buffer.h"

#include "daemon/executor/report.h"
#include "proto/memfd.h"

#include <sys/mman.h>

static chipd_status create(struct executor *executor, uint64_t size, struct buffer **out) {
    *out = LIST_POP(&executor->spare_buffers, struct buffer, spare);
    if (!*out && !(*out = malloc(sizeof **out)))
        return FAIL_NO_MEMORY();
    **out = (struct buffer){.size = size, .executor = executor, .references = 1};
    claims_init(&(*out)->claims);
    return CHIPD_OK;
}

chipd_status buffer_create_on_device(struct executor *executor, uint64_t size,
                                     struct buffer **out) {
    struct buffer *buffer;
    TRY(create(executor, size, &buffer));
    chipd_status status = pool_take(&executor->device_pool, size, NULL, &buffer->block);
    if (status) {
        free(buffer);
        return status;
    }
    buffer->memory = buffer->block->memory;
    *out = buffer;
    return CHIPD_OK;
}

static void pin_on_thread(struct errand *errand) {
    struct buffer *buffer = CONTAINER_OF(errand, struct buffer, errand);
    struct device *device = buffer->executor->device;
    error_save(&buffer->pin_error,
               device->ops->memory_pin(device, buffer->host, buffer->size, &buffer->pinned));
}

static void finish_pinning(struct errand *errand) {
    struct buffer *buffer = CONTAINER_OF(errand, struct buffer, errand);
    if (buffer->executor->device->uses_host_memory)
        buffer->memory = buffer->pinned;
    buffer->is_being_pinned = false;
    report_outcome(buffer->ticket, error_restore(&buffer->pin_error));
    error_clear(&buffer->pin_error);
    buffer_release(buffer);
}

chipd_status buffer_create_shared(struct executor *executor, int fd, uint64_t size, uint64_t ticket,
                                  struct buffer **out) {
    struct buffer *buffer;
    TRY(create(executor, size, &buffer));
    chipd_status status = memfd_map(fd, size, true, &buffer->host);
    if (status) {
        free(buffer);
        return status;
    }
    buffer->settled = size;
    buffer->ticket = ticket;
    buffer->is_being_pinned = true;
    buffer->references++;
    buffer->errand = (struct errand){.work = pin_on_thread, .done = finish_pinning};
    threads_start(&executor->loaders, &buffer->errand);
    *out = buffer;
    return CHIPD_OK;
}

void buffer_release(struct buffer *buffer) {
    if (buffer && !--buffer->references)
        (buffer->is_located ? buffer_retire : buffer_destroy)(buffer);
}

void buffer_destroy(struct buffer *buffer) {
    struct executor *executor = buffer->executor;
    pool_give(&executor->device_pool, buffer->block, NULL);
    executor->located_buffers -= buffer->is_located;
    executor->device->ops->memory_destroy(executor->device, buffer->pinned);
    if (buffer->host)
        munmap(buffer->host, buffer->size);
    list_prepend(&executor->spare_buffers, &buffer->spare);
}

void buffers_free_spares(struct executor *executor) {
    for (struct buffer *spare; (spare = LIST_POP(&executor->spare_buffers, struct buffer, spare));)
        free(spare);
}

chipd_status buffer_will_read(struct buffer *buffer, struct queue *queue, uint64_t offset,
                              uint64_t size) {
    if (offset + size <= buffer->settled)
        return CHIPD_OK;
    TRY(queue_zero(queue, buffer->memory, buffer->settled, offset + size - buffer->settled));
    buffer->settled = offset + size;
    return CHIPD_OK;
}

chipd_status buffer_will_overwrite(struct buffer *buffer, struct queue *queue, uint64_t offset,
                                   uint64_t size) {
    TRY(buffer_will_read(buffer, queue, 0, offset));
    buffer->settled = max_u64(buffer->settled, offset + size);
    return CHIPD_OK;
}
