#include "daemon/executor/scheduler/writes.h"

#include "daemon/executor/scheduler/op.h"
#include "daemon/executor/base/events.h"

chipd_status op_begin_writing(struct op *op, struct write write) {
    if (write.buffer->is_temporary || write.start == write.end)
        return CHIPD_OK;
    write.earlier = op->writes;
    struct write *kept = arena_copy(&op->arena, &write, sizeof write);
    if (!kept)
        return FAIL_NO_MEMORY();
    op->writes = kept;
    struct journal *journal = write.buffer->executor->journal;
    uint32_t count = atomic_load_explicit(&op->entry->regions, memory_order_relaxed);
    journal->regions[count % CHIPD_MAX_TENSORS][op->entry - journal->entries] =
        (struct journal_region){write.buffer->metadata.serial, write.buffer->number, write.start,
                                write.end};
    /* Doing a copy again would not clear the marks that a death leaves in its gaps. */
    op->entry->is_unrepeatable |= !write.is_whole;
    atomic_store_explicit(&op->entry->regions, count + 1, memory_order_release);
    return CHIPD_OK;
}

void op_forget_writes(struct op *op, struct write *last) {
    for (; op->writes != last; op->writes = op->writes->earlier)
        op->entry->regions--;
}

static void report_marks(const struct buffer *buffer) {
    report_change(
        change_of(CHIPD__CHANGE__KIND__MARKED, &buffer->metadata, buffer->channel, buffer->number),
        -1);
}

void buffer_clear_marks(struct buffer *buffer, uint64_t start, uint64_t end) {
    struct buffer_metadata *metadata = &buffer->metadata;
    if (!ranges_touch(&metadata->marks, start, end))
        return;
    ranges_remove(&metadata->marks, start, end);
    metadata->is_lost &= metadata->marks.count != 0;
    report_marks(buffer);
}

static chipd_status write_through(struct op *op, const struct write *write) {
    struct queue *queue = op->queue;
    uint64_t size = write->end - write->start;
    queue->ops->fence_destroy(queue->own, op->fence);
    op->fence = NULL;
    op->queued = true;
    op->shares_fence = false;
    journal_count(&queue->executor->journal->bytes_downloaded, size);
    chipd_status status = queue->ops->read(queue->own, write->buffer->backing + write->start,
                                           write->buffer->memory, write->start, size, &op->fence);
    profile_note(op->profile, 0, NAME_DOWNLOAD, NO_TASK, size);
    return status;
}

chipd_status op_conclude_writes(struct op *op, chipd_status status) {
    for (const struct write *write = op->writes; write && !status; write = write->earlier)
        status = write->buffer->backing ? write_through(op, write) : CHIPD_OK;
    for (const struct write *write = op->writes; write; write = write->earlier) {
        if (status) {
            ranges_add(&write->buffer->metadata.marks, write->start, write->end);
            report_marks(write->buffer);
            op->has_marked = true;
        } else if (write->is_whole) {
            buffer_clear_marks(write->buffer, write->start, write->end);
        }
    }
    return status;
}

chipd_status buffer_check_readable(const struct buffer *buffer, uint64_t start, uint64_t end) {
    if (!ranges_touch(&buffer->metadata.marks, start, end))
        return CHIPD_OK;
    if (buffer->metadata.is_lost)
        return FAIL(CHIPD_ERR_DATA_LOST, "the resident tensor was lost with an executor, since it "
                                         "is not durable; write it again");
    return FAIL(CHIPD_ERR_DATA_LOST,
                "the %s is marked, since a run failed while writing it; overwrite it or clear the "
                "mark",
                buffer->host ? "shared buffer" : "resident tensor");
}
