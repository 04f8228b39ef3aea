/* The requests about device buffers: making and freeing them, their names and their addresses. */
#include "core/record.h"
#include "daemon/executor/requests.h"
#include "proto/layout.h"

#include <inttypes.h>
#include <sys/random.h>

static chipd_status find_buffer(struct session *session, uint64_t id, struct buffer **out) {
    Chipd__Place place = place_in(CHIPD__SPACE__SPACE_DEVICE, id, 0);
    return session_find_place(session, &place, out);
}

static chipd_status create_buffer(struct session *session, const Chipd__Buffer *message) {
    struct buffer *buffer;
    TRY(buffer_create_on_device(session->executor, message->size, &buffer));
    return session_add_buffer(session, message->id, buffer);
}

bool create_buffer_start(struct op *op) {
    return op_end_unless_pending(op, create_buffer(op->session, op->request->create_buffer));
}

bool free_buffer_start(struct op *op) {
    return op_end_unless_pending(op, session_drop_buffer(op->session, CHIPD__SPACE__SPACE_DEVICE,
                                                         op->request->free_buffer->id));
}

/* The reply borrows from the names, so the op must end before they change. */
static chipd_status reply_listing(struct op *op, struct named *const *first, size_t count) {
    Chipd__Residents listing = CHIPD__RESIDENTS__INIT;
    size_t size = 64;
    for (; listing.n_some < count; listing.n_some++) {
        size += 8 + chipd__resident__get_packed_size(&first[listing.n_some]->description);
        if (size > MAX_LISTING_BYTES)
            break;
    }
    listing.more = listing.n_some < count;
    listing.some = arena_array(&op->arena, listing.n_some, sizeof(void *));
    for (size_t i = 0; listing.some && i < listing.n_some; i++)
        listing.some[i] = &first[i]->description;
    op->listing = listing.some ? arena_copy(&op->arena, &listing, sizeof listing) : NULL;
    return op->listing ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status name_buffer(struct op *op) {
    Chipd__Resident message = *op->request->name_buffer;
    struct buffer *buffer;
    struct type type;
    uint64_t bytes;
    TRY(text_check_resident_name(message.name));
    TRY(find_buffer(op->session, message.id, &buffer));
    TRY(type_from_message(&op->arena, message.dtype, message.record, &type));
    TRY(type_tensor_bytes(type, message.n_shape, message.shape, &bytes));
    if (bytes != buffer->size)
        return FAIL(CHIPD_ERR_ARGUMENT, "the tensor has %" PRIu64 " bytes, and the buffer %" PRIu64,
                    bytes, buffer->size);
    if (!buffer->serial && getrandom(&buffer->serial, sizeof buffer->serial, 0) < 0)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot number the tensor");
    message.record = type_record_text(type);
    struct named *named = NULL;
    TRY(names_put(&op->session->executor->names, &message, buffer, &named));
    return reply_listing(op, &named, 1);
}

bool name_buffer_start(struct op *op) {
    return op_end_unless_pending(op, name_buffer(op));
}

static chipd_status open_buffer(struct op *op) {
    const Chipd__Resident *message = op->request->open_buffer;
    struct named *named = NULL;
    TRY(names_find(&op->session->executor->names, message->name, &named));
    TRY(reply_listing(op, &named, 1));
    named->buffer->references++;
    return session_add_buffer(op->session, message->id, named->buffer);
}

bool open_buffer_start(struct op *op) {
    return op_end_unless_pending(op, open_buffer(op));
}

bool remove_name_start(struct op *op) {
    return op_end_unless_pending(
        op, names_remove(&op->session->executor->names, op->request->remove_name->name));
}

bool list_names_start(struct op *op) {
    const struct names *names = &op->session->executor->names;
    size_t first = names_after(names, op->request->list_names->name);
    return op_end_unless_pending(
        op, names->sorted ? reply_listing(op, &names->sorted[first], names->count - first)
                          : reply_listing(op, NULL, 0));
}

static chipd_status enqueue_locating(struct op *op, struct buffer *buffer) {
    TRY(pool_take(&buffer->executor->pinned_pool, sizeof(uint64_t), NULL, &op->slab));
    TRY(op_reply_with(op, op->slab->host, sizeof(uint64_t)));
    op->queued = buffer->address_is_out = true;
    TRY(buffer_will_read(buffer, op->queue, 0, buffer->size));
    return op->queue->ops->locate(op->queue->own, op->slab->host, buffer->memory);
}

static void proceed_to_locate(struct op *op, chipd_status status) {
    op_end(op, status ? status : enqueue_locating(op, op->turn.placement.plan));
}

static chipd_status locate_buffer(struct op *op) {
    struct executor *executor = op->session->executor;
    struct buffer *buffer;
    TRY(find_buffer(op->session, op->request->locate_buffer->id, &buffer));
    TRY(builtins_require(executor));
    /* From now on kernels may reach it without naming it, but only after all that has named it. */
    executor->located_buffers += !buffer->is_located;
    buffer->is_located = true;
    TRY(op_claim(op, buffer, 0, buffer->size, !buffer->address_is_out));
    op_take_turn(op, &(struct placement){.proceed = proceed_to_locate, .plan = buffer});
    return CHIPD_OK;
}

bool locate_buffer_start(struct op *op) {
    chipd_status status = locate_buffer(op);
    return !status || op_end_unless_pending(op, status);
}
