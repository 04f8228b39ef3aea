#include "daemon/executor/memory/marks.h"

#include "daemon/executor/base/events.h"

static void report_marks(const struct buffer *buffer) {
    event_send_change(
        change_of(CHIPD__CHANGE__KIND__MARKED, &buffer->metadata, buffer->channel, buffer->number),
        -1);
}

void buffer_add_marks(struct buffer *buffer, uint64_t start, uint64_t end) {
    assert(!buffer_stands_in(buffer));
    ranges_add(&buffer->metadata.marks, start, end);
    report_marks(buffer);
}

void buffer_clear_marks(struct buffer *buffer, uint64_t start, uint64_t end) {
    struct buffer_metadata *metadata = &buffer->metadata;
    if (!ranges_touch(&metadata->marks, start, end))
        return;
    ranges_remove(&metadata->marks, start, end);
    if (!metadata->marks.count)
        metadata->is_lost = false;
    report_marks(buffer);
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
                buffer->kind == BUFFER_SHARED ? "shared buffer" : "resident tensor");
}
