/* The request that lets marked bytes be read. It counts as writing them, so it keeps its place
 * among runs and copies. */
#include "daemon/executor/memory/marks.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/ordering.h"
#include "daemon/executor/scheduler/writes.h"

/* A failed run has changed the device's memory, and not a durable tensor's backing. What becomes
 * readable must get there too. Until a tensor has been restored, its backing is what counts. */
static bool backing_may_be_stale(const struct buffer *buffer, uint64_t start, uint64_t end) {
    return buffer->kind == BUFFER_DURABLE && buffer->state == BUFFER_READY &&
           ranges_touch(&buffer->metadata.marks, start, end);
}

static chipd_status clear_span(struct op *op, struct buffer *buffer) {
    const Chipd__Span *span = op->request->clear_mark;
    uint64_t start = span->place->offset, end = start + span->size;
    if (!backing_may_be_stale(buffer, start, end)) {
        buffer_clear_marks(buffer, start, end);
        return CHIPD_OK;
    }
    /* A write that succeeds goes on to the backing, and clears its marks. */
    op->has_commands = true;
    TRY(buffer_will_read(buffer, op->queue, start, span->size));
    return op_begin_writing(
        op, (struct write){.buffer = buffer, .start = start, .end = end, .is_whole = true});
}

static void enqueue(struct op *op, void *buffer) {
    op_submit(op, clear_span(op, buffer));
}

chipd_status handle_clear_mark(struct services *services, struct op *op) {
    (void)services;
    const Chipd__Span *span = op->request->clear_mark;
    struct buffer *buffer;
    TRY(session_find_place(op->session, span->place, &buffer));
    if (!buffer || !range_inside(span->place->offset, span->size, buffer->size))
        return FAIL(CHIPD_ERR_ARGUMENT, "a mark lies inside a shared buffer or a resident tensor");
    TRY(op_declare_access(op, buffer, span->place->offset, span->size, true));
    op_schedule(op,
                &(struct placement){.needs_own_queue = true, .enqueue = enqueue, .plan = buffer});
    return CHIPD_OK;
}
