/* The Copy request: bytes between a device buffer and the payload, a shared buffer or another. */
#include "daemon/executor/requests.h"

#include <inttypes.h>
#include <string.h>

struct side {
    struct buffer *buffer; /* NULL for the payload */
    uint64_t offset;
};

static bool on_device(const struct side *side) {
    return side->buffer && !side->buffer->host;
}

static chipd_status upload(struct op *op, struct side to, struct side from, uint64_t size) {
    struct executor *executor = op->session->executor;
    struct device *device = executor->device;
    const uint8_t *bytes = from.buffer ? from.buffer->host + from.offset : op->frame.payload;
    /* From memory that is not pinned, a GPU's driver would make the loop wait. */
    if (!from.buffer && !device->uses_host_memory) {
        TRY(pool_take(&executor->pinned_pool, size, &op->slab));
        bytes = memcpy(op->slab->host, bytes, size);
    }
    TRY(buffer_will_overwrite(to.buffer, to.offset, size));
    journal_count(&executor->journal->bytes_uploaded, size);
    return device->ops->write(device, to.buffer->memory, to.offset, bytes, size, &op->fence);
}

static chipd_status download(struct op *op, struct side to, struct side from, uint64_t size) {
    struct executor *executor = op->session->executor;
    if (!to.buffer) {
        TRY(pool_take(&executor->pinned_pool, size, &op->slab));
        op->reply = arena_copy(&op->arena, &(struct span){op->slab->host, size}, sizeof *op->reply);
        if (!op->reply)
            return FAIL_NO_MEMORY();
        op->reply_spans = 1;
    }
    uint8_t *bytes = to.buffer ? to.buffer->host + to.offset : op->slab->host;
    journal_count(&executor->journal->bytes_downloaded, size);
    return executor->device->ops->read(executor->device, bytes, from.buffer->memory, from.offset,
                                       size, &op->fence);
}

static chipd_status transfer(struct op *op, struct side to, struct side from, uint64_t size) {
    struct device *device = op->session->executor->device;
    op->queued = true;
    if (!on_device(&from))
        return upload(op, to, from, size);
    TRY(buffer_will_read(from.buffer, from.offset, size));
    if (!on_device(&to))
        return download(op, to, from, size);
    TRY(buffer_will_overwrite(to.buffer, to.offset, size));
    return device->ops->copy(device, to.buffer->memory, to.offset, from.buffer->memory, from.offset,
                             size, &op->fence);
}

static chipd_status find_side(struct op *op, const Chipd__Place *place, struct side *side) {
    side->offset = place ? place->offset : 0;
    return session_find_place(op->session, place, op->request->copy->size, &side->buffer);
}

static chipd_status copy(struct op *op) {
    uint64_t size = op->request->copy->size;
    struct side from, to;
    TRY(find_side(op, op->request->copy->source, &from));
    TRY(find_side(op, op->request->copy->destination, &to));
    if (!on_device(&from) && !on_device(&to))
        return FAIL(CHIPD_ERR_ARGUMENT, "one side of a copy must be a device buffer");
    if (op->frame.payload_size != (from.buffer ? 0 : size))
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: a copy of %" PRIu64 " bytes has a payload of %zu", size,
                    op->frame.payload_size);
    if (from.buffer == to.buffer && ranges_overlap(from.offset, size, to.offset, size))
        return FAIL(CHIPD_ERR_ARGUMENT, "the source and the destination of a copy overlap");
    if (!size)
        return CHIPD_OK;
    struct buffer *both[] = {from.buffer, to.buffer};
    struct buffer **held = arena_copy(&op->arena, both, sizeof both);
    if (!held)
        return FAIL_NO_MEMORY();
    op_hold_buffers(op, held, COUNT_OF(both));

    pthread_mutex_t *lock = &op->session->executor->device_lock;
    pthread_mutex_lock(lock);
    chipd_status status = transfer(op, to, from, size);
    pthread_mutex_unlock(lock);
    return status;
}

bool copy_start(struct op *op) {
    chipd_status status = copy(op);
    if (status != CHIPD_PENDING)
        op_end(op, status);
    return status != CHIPD_PENDING;
}
