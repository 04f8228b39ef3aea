#include "daemon/executor/memory/buffer.h"

#include "daemon/executor/base/events.h"
#include "proto/memfd.h"

#include <sys/mman.h>

chipd_status buffer_create(struct executor *executor, uint64_t size, struct buffer **out) {
    *out = LIST_POP(&executor->spare_buffers, struct buffer, spare);
    if (!*out && !(*out = malloc(sizeof **out)))
        return FAIL_NO_MEMORY();
    **out = (struct buffer){.size = size, .is_absent = true, .executor = executor, .references = 1};
    claims_init(&(*out)->claims);
    return CHIPD_OK;
}

chipd_status buffer_place(struct buffer *buffer) {
    TRY(pool_take(&buffer->executor->device_pool, buffer->size, NULL, &buffer->block));
    buffer->memory = buffer->block->memory;
    buffer->is_absent = false;
    buffer->executor->present_buffers++;
    buffer->executor->journal->temporary_buffers += buffer->is_temporary;
    return CHIPD_OK;
}

void buffer_prepare(struct buffer *buffer, void (*work)(struct errand *),
                    void (*done)(struct errand *)) {
    buffer->is_preparing = true;
    buffer->references++;
    buffer->errand = (struct errand){.work = work, .done = done};
    threads_start(&buffer->executor->loaders, &buffer->errand);
}

chipd_status buffer_await(struct buffer *buffer) {
    if (buffer->is_preparing || !buffer->is_absent)
        return buffer->is_preparing ? CHIPD_PENDING : CHIPD_OK;
    chipd_status status = error_restore(&buffer->error);
    error_clear(&buffer->error);
    if (!status && !buffer->memory)
        status = buffer_place(buffer);
    if (status)
        error_prepend("cannot restore a resident tensor");
    else if (buffer->backing)
        durable_restore(buffer);
    return status ? status : buffer->backing ? CHIPD_PENDING : CHIPD_OK;
}

static void pin_on_thread(struct errand *errand) {
    struct buffer *buffer = CONTAINER_OF(errand, struct buffer, errand);
    struct device *device = buffer->executor->device;
    error_save(&buffer->error,
               device->ops->memory_pin(device, buffer->host, buffer->size, &buffer->pinned));
}

static void finish_pinning(struct errand *errand) {
    struct buffer *buffer = CONTAINER_OF(errand, struct buffer, errand);
    if (buffer->executor->device->uses_host_memory)
        buffer->memory = buffer->pinned;
    exit_if_device_has_failed(buffer->executor, buffer->error.code, 0);
    buffer->is_preparing = false;
    report_outcome(buffer->ticket, error_restore(&buffer->error));
    error_clear(&buffer->error);
    buffer_release(buffer);
}

chipd_status buffer_create_shared(struct executor *executor, int fd, uint64_t size, uint64_t ticket,
                                  struct buffer **out) {
    struct buffer *buffer;
    TRY(buffer_create(executor, size, &buffer));
    chipd_status status = memfd_map(fd, size, true, &buffer->host);
    if (status) {
        free(buffer);
        return status;
    }
    buffer->settled = size;
    buffer->ticket = ticket;
    buffer->is_absent = false;
    buffer_prepare(buffer, pin_on_thread, finish_pinning);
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
    executor->present_buffers -= buffer->block != NULL;
    executor->journal->temporary_buffers -= buffer->block && buffer->is_temporary;
    executor->located_buffers -= buffer->is_located;
    executor->device->ops->memory_destroy(executor->device, buffer->pinned);
    if (buffer->host)
        munmap(buffer->host, buffer->size);
    durable_release(buffer);
    error_clear(&buffer->error);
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
