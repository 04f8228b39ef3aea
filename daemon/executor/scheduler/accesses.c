#include "daemon/executor/scheduler/accesses.h"

static chipd_status add_access(struct op *op, struct buffer *buffer, struct access_range range) {
    assert(op->state == OP_STARTING);
    struct op_access *access = arena_alloc(&op->arena, sizeof *access);
    if (!access)
        return FAIL_NO_MEMORY();
    *access = (struct op_access){
        .range = range, .buffer = buffer ? buffer_ref(buffer) : NULL, .next = op->order.accesses};
    access->range.accessor = &op->order.accessor;
    access_range_add(&access->range);
    op->order.accesses = access;
    return CHIPD_OK;
}

/* All memory whose address is out counts as one byte. An op that names such a buffer reads that
 * byte, and an op that may follow addresses writes it. */
static chipd_status add_addressed_access(struct op *op, bool writes) {
    struct access_set *addressed = &op->scheduler->buffers->addressed;
    return add_access(op, NULL,
                      (struct access_range){.set = addressed, .end = 1, .writes = writes});
}

chipd_status op_declare_access(struct op *op, struct buffer *buffer, uint64_t offset, uint64_t size,
                               bool writes) {
    if (buffer->address != ADDRESS_PRIVATE)
        TRY(add_addressed_access(op, false));
    struct access_range range = {
        .set = &buffer->accesses, .start = offset, .end = offset + size, .writes = writes};
    /* The op also clears what has never been written, up to the end of its range. */
    if (size && range.end > buffer->settled) {
        range.start = min_u64(offset, buffer->settled);
        range.writes = true;
    }
    return add_access(op, buffer, range);
}

chipd_status op_declare_following_addresses(struct op *op) {
    return add_addressed_access(op, true);
}

bool op_writes_shared_buffer(const struct op *op, bool only_in_place) {
    for (const struct op_access *access = op->order.accesses; access; access = access->next) {
        const struct buffer *buffer = access->buffer;
        if (access->range.writes && buffer && buffer->host && (buffer->memory || !only_in_place))
            return true;
    }
    return false;
}

void op_wake_waiters(struct op *op) {
    LIST_EACH(waiter, &op->order.waiters, struct op, link) {
        op_set_state(waiter, OP_WOKEN);
        list_append(&op->scheduler->woken, &waiter->link);
    }
}

void op_drop_accesses(struct op *op) {
    for (struct op_access *access = op->order.accesses; access; access = access->next) {
        access_range_remove(&access->range);
        buffer_unref(access->buffer);
    }
    op->order.accesses = NULL;
    op_wake_waiters(op);
}
