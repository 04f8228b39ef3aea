#include "daemon/executor/scheduler/writes.h"

#include "daemon/executor/memory/marks.h"

chipd_status op_begin_writing(struct op *op, struct write write) {
    assert(write.start <= write.end && write.end <= write.buffer->size);
    if (buffer_stands_in(write.buffer) || write.start == write.end)
        return CHIPD_OK;
    write.earlier = op->writes;
    struct write *kept = arena_copy(&op->arena, &write, sizeof write);
    if (!kept)
        return FAIL_NO_MEMORY();
    op->writes = kept;
    struct journal *journal = op->queue->context->journal;
    uint32_t count = atomic_load_explicit(&op->entry->regions, memory_order_relaxed);
    journal->regions[count % CHIPD_MAX_TENSORS][op->entry - journal->entries] =
        (struct journal_region){.serial = write.buffer->metadata.serial,
                                .buffer = write.buffer->number,
                                .start = write.start,
                                .end = write.end};
    /* Doing a copy again would not clear the marks that a death leaves in its gaps. */
    if (!write.is_whole)
        op->entry->is_unrepeatable = true;
    atomic_store_explicit(&op->entry->regions, count + 1, memory_order_release);
    return CHIPD_OK;
}

void op_forget_writes(struct op *op, struct write *last) {
    for (; op->writes != last; op->writes = op->writes->earlier)
        op->entry->regions--;
}

/* The download becomes the op's last command, so the op gets its fence. */
static chipd_status write_to_backing(struct op *op, const struct write *write) {
    struct queue *queue = op->queue;
    uint64_t size = write->end - write->start;
    queue->ops->fence_destroy(queue->own, op->fence);
    op->fence = NULL;
    op->has_commands = true;
    op->shares_fence = false;
    journal_count(&queue->context->journal->bytes_downloaded, size);
    chipd_status status = queue->ops->read(queue->own, write->buffer->backing + write->start,
                                           write->buffer->memory, write->start, size, &op->fence);
    profile_note(op->profile, 0, NAME_DOWNLOAD, NO_TASK, size);
    return status;
}

chipd_status op_conclude_writes(struct op *op, chipd_status status) {
    for (const struct write *write = op->writes; write && !status; write = write->earlier)
        if (write->buffer->backing)
            status = write_to_backing(op, write);
    for (const struct write *write = op->writes; write; write = write->earlier) {
        if (status) {
            buffer_add_marks(write->buffer, write->start, write->end);
            op->reply.has_marked = true;
        } else if (write->is_whole) {
            buffer_clear_marks(write->buffer, write->start, write->end);
        }
    }
    return status;
}
