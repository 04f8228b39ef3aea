/* The Copy request: bytes between a device buffer and the payload, a shared buffer or another. */
#include "daemon/executor/requests.h"

#include <inttypes.h>
#include <string.h>

/* The loop does nothing else meanwhile. */
#define MAX_BYPASS_BYTES (4 * MIB)

struct side {
    struct buffer *buffer; /* NULL for the payload */
    uint64_t offset;
};

static bool on_device(const struct side *side) {
    return side->buffer && !side->buffer->host;
}

static chipd_status reply_with(struct op *op, const uint8_t *bytes, uint64_t size) {
    op->reply = arena_copy(&op->arena, &(struct span){bytes, size}, sizeof *op->reply);
    op->reply_spans = 1;
    return op->reply ? CHIPD_OK : FAIL_NO_MEMORY();
}

/* Where the device's memory is the host's and nothing else is going on, one memcpy does it all. */
static bool can_bypass_device(const struct op *op, struct side to, struct side from,
                              uint64_t size) {
    const struct executor *executor = op->session->executor;
    if (!executor->device->uses_host_memory || executor->ops_in_use > 1 || size > MAX_BYPASS_BYTES)
        return false;
    return on_device(&from) ? !on_device(&to) && from.offset + size <= from.buffer->settled
                            : to.offset <= to.buffer->settled;
}

static chipd_status bypass_device(struct op *op, struct side to, struct side from, uint64_t size) {
    struct journal *journal = op->session->executor->journal;
    if (on_device(&to)) {
        journal_count(&journal->bytes_uploaded, size);
        memcpy(to.buffer->block->host + to.offset,
               from.buffer ? from.buffer->host + from.offset : op->frame.payload, size);
        return buffer_will_overwrite(to.buffer, to.offset, size);
    }
    journal_count(&journal->bytes_downloaded, size);
    const uint8_t *bytes = from.buffer->block->host + from.offset;
    if (!to.buffer)
        return reply_with(op, bytes, size);
    memcpy(to.buffer->host + to.offset, bytes, size);
    return CHIPD_OK;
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
        TRY(reply_with(op, op->slab->host, size));
    }
    uint8_t *bytes = to.buffer ? to.buffer->host + to.offset : op->slab->host;
    journal_count(&executor->journal->bytes_downloaded, size);
    return executor->device->ops->read(executor->device, bytes, from.buffer->memory, from.offset,
                                       size, &op->fence);
}

static chipd_status transfer(struct op *op, struct side to, struct side from, uint64_t size) {
    struct device *device = op->session->executor->device;
    if (can_bypass_device(op, to, from, size))
        return bypass_device(op, to, from, size);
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
