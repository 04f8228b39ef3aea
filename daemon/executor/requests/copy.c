/* The Copy request: between a device buffer and the payload, a shared buffer or another. */
#include "core/tensor/view_overlap.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/ordering.h"
#include "daemon/executor/staging/transfer.h"
#include "proto/layout.h"

#include <inttypes.h>
#include <string.h>

/* The loop itself copies up to this much, and does nothing else meanwhile. */
#define MAX_BYPASS_BYTES (4 * MIB)

static bool on_device(const struct side *side) {
    return side->buffer && !side->buffer->host;
}

/* Where the device's memory is the host's and nothing else is going on, one memcpy does it all. */
static bool can_bypass_device(const struct op *op, const struct side *to, const struct side *from,
                              uint64_t size) {
    const struct device_context *context = op->scheduler->context;
    if (!context->device->uses_host_memory || op->scheduler->ops.in_use > 1 ||
        size > MAX_BYPASS_BYTES)
        return false;
    if (on_device(to))
        return !on_device(from) && side_offset(to) <= to->buffer->settled;
    return on_device(from) && side_offset(from) + size <= from->buffer->settled;
}

static chipd_status bypass_device(struct op *op, const struct side *to, const struct side *from,
                                  uint64_t size) {
    struct journal *journal = op->scheduler->context->journal;
    TRY(side_begin_writing(op, to, true));
    if (on_device(to)) {
        journal_count(&journal->bytes_uploaded, size);
        memcpy(to->buffer->block->host + side_offset(to), from->host + side_offset(from), size);
        return buffer_will_overwrite(to->buffer, op->queue, side_offset(to), size);
    }
    journal_count(&journal->bytes_downloaded, size);
    const uint8_t *bytes = from->buffer->block->host + side_offset(from);
    if (!to->buffer)
        return op_reply_with(op, bytes, size);
    memcpy(to->host + side_offset(to), bytes, size);
    return CHIPD_OK;
}

/* From memory that is not pinned, a GPU's driver would make the loop wait. */
static chipd_status pin_payload(struct op *op, struct side *side, bool is_source) {
    struct device_context *context = op->scheduler->context;
    uint64_t size = op->request->copy->size;
    TRY(pool_take(&context->pinned_pool, size, NULL, &op->slab));
    side->host = op->slab->host;
    side->memory = context->device->uses_host_memory ? op->slab->memory : NULL;
    if (!is_source)
        return op_reply_with(op, side->host, size);
    memcpy(side->host, op->frame.payload, size);
    return CHIPD_OK;
}

static chipd_status queue_copy(struct op *op, struct side *to, struct side *from) {
    bool flat = copy_is_flat(&to->view, &from->view);
    struct device_context *context = op->scheduler->context;
    uint64_t size = view_count(&to->view) * type_size(to->view.type);
    TRY_IN(side_check_readable(from), "the source");
    to->writer = op;
    if (flat && can_bypass_device(op, to, from, size))
        return bypass_device(op, to, from, size);
    if (!to->buffer)
        TRY(pin_payload(op, to, false));
    if (!from->buffer && !(flat && context->device->uses_host_memory))
        TRY(pin_payload(op, from, true));
    op->has_commands = true;
    return transfer(&(struct encoder){op->queue}, to, from, &op->fence);
}

static chipd_status read_side(struct op *op, const Chipd__Place *place, const Chipd__Layout *layout,
                              struct side *side) {
    const Chipd__Copy *copy = op->request->copy;
    struct buffer *buffer;
    TRY(session_find_place(op->session, place, &buffer));
    struct view view = {.type = {CHIPD_U8}, .rank = 1, .shape = (const int64_t *)&copy->size};
    if (layout)
        TRY(layout_from_message(&op->arena, layout, copy->n_shape, copy->shape, &view));
    struct extent extent;
    TRY(view_place(&view, place && (buffer || layout) ? place->offset : 0,
                   buffer ? buffer->size : copy->size, &extent));
    if (!buffer && extent.end - extent.start != copy->size)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: it does not fill the payload");
    *side = buffer ? side_in_buffer(buffer, view)
                   : (struct side){.host = op->frame.payload, .view = view};
    return CHIPD_OK;
}

static chipd_status read_copy(struct op *op, struct side *to, struct side *from) {
    const Chipd__Copy *copy = op->request->copy;
    if (!copy->source_layout != !copy->destination_layout)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: only one side has a layout");
    TRY_IN(read_side(op, copy->source, copy->source_layout, from), "the source");
    TRY_IN(read_side(op, copy->destination, copy->destination_layout, to), "the destination");
    if (!on_device(from) && !on_device(to))
        return FAIL(CHIPD_ERR_ARGUMENT, "one side of a copy must be a device buffer");
    if (op->frame.payload_size != (from->buffer ? 0 : copy->size))
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: a copy of %" PRIu64 " bytes has a payload of %zu",
                    copy->size, op->frame.payload_size);
    return transfer_check(to, from);
}

struct copy {
    struct side to, from;
};

static void enqueue(struct op *op, void *plan) {
    struct copy *copy = plan;
    bool is_empty = !view_count(&copy->to.view);
    op_submit(op, is_empty ? CHIPD_OK : queue_copy(op, &copy->to, &copy->from));
}

/* The chunks of a tensor should arrive one after the other, and not all at the end. So a session's
 * uploads share a queue, and so do its downloads. */
static const void *similarity_key_of(const struct copy *copy) {
    static const char upload, download;
    if (!on_device(&copy->from))
        return &upload;
    return on_device(&copy->to) ? NULL : &download;
}

chipd_status handle_copy(struct services *services, struct op *op) {
    TRY(op_await_place(op, op->request->copy->source));
    TRY(op_await_place(op, op->request->copy->destination));
    /* The handler may have come this far before, and then waited for the built-in kernels. */
    arena_reset(&op->arena);
    struct copy *copy = arena_alloc(&op->arena, sizeof *copy);
    if (!copy)
        return FAIL_NO_MEMORY();
    struct side *to = &copy->to, *from = &copy->from;
    TRY(read_copy(op, to, from));
    if (view_count(&to->view) && !copy_is_flat(&to->view, &from->view))
        TRY(builtins_require(&services->programs->builtins, BUILTIN_COPIES));
    /* A copy within one buffer may go through a temporary one. */
    bool is_within_one_buffer = to->buffer == from->buffer;
    uint64_t bytes = view_count(&from->view) * type_size(from->view.type);
    op->entry->is_unrepeatable = is_within_one_buffer && views_overlap(&to->view, &from->view);
    TRY(side_declare_access(op, from, false));
    TRY(side_declare_access(op, to, true));
    op_schedule(op, &(struct placement){.similarity_key = similarity_key_of(copy),
                                        .staged_bytes = is_within_one_buffer ? bytes : 0,
                                        .enqueue = enqueue,
                                        .plan = copy});
    return CHIPD_OK;
}
