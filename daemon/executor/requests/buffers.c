/* The requests about device buffers: making and freeing them, their names, addresses and marks. One
 * that is replayed may find that it has had its effect already. */
#include "core/record.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/requests/requests.h"
#include "proto/layout.h"

#include <inttypes.h>
#include <sys/random.h>

static chipd_status find_buffer(struct session *session, uint64_t id, struct buffer **out) {
    Chipd__Place place = place_in(CHIPD__SPACE__SPACE_DEVICE, id, 0);
    return session_find_place(session, &place, out);
}

static bool was_opened(const struct op *op, uint64_t id) {
    return op->is_replayed && map_get(&op->session->on_device, id);
}

static chipd_status make_resident(struct buffer *buffer, bool is_durable, int *fd) {
    struct buffer_metadata *metadata = &buffer->metadata;
    if (getrandom(&metadata->serial, sizeof metadata->serial, 0) < 0)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot number the tensor");
    metadata->serial |= 1;
    metadata->is_durable = is_durable;
    return is_durable ? durable_create(buffer, fd) : CHIPD_OK;
}

static chipd_status check_room(const struct session *session) {
    if (session->on_device.count >= MAX_DEVICE_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "a connection has at most %d device buffers",
                    MAX_DEVICE_BUFFERS);
    return CHIPD_OK;
}

static chipd_status create_buffer(struct session *session, const Chipd__Buffer *message) {
    TRY(check_room(session));
    struct buffer *buffer;
    CLEANUP(close_fd) int fd = -1;
    TRY(buffer_create(session->executor, message->size, &buffer));
    buffer->is_temporary = message->is_temporary;
    chipd_status status = buffer_place(buffer);
    if (!status && !buffer->is_temporary)
        status = make_resident(buffer, message->is_durable, &fd);
    if (status) {
        buffer_release(buffer);
        return status;
    }
    TRY(session_add_buffer(session, message->id, buffer));
    Chipd__Change change =
        change_of(CHIPD__CHANGE__KIND__CREATED, &buffer->metadata, session->id, message->id);
    change.size = buffer->size;
    if (!buffer->is_temporary)
        report_change(change, fd);
    return CHIPD_OK;
}

/* It is durable only once the supervisor holds its backing, within the user's quota. */
static chipd_status await_keeping(struct session *session, uint64_t id) {
    if (session->keeping != KEEPING_DECIDED) {
        session->keeping = KEEPING_ASKED;
        return CHIPD_PENDING;
    }
    session->keeping = KEEPING_UNASKED;
    if (session->refusal.code)
        session_drop_buffer(session, CHIPD__SPACE__SPACE_DEVICE, id);
    else
        durable_pin(map_get(&session->on_device, id));
    chipd_status status = error_restore(&session->refusal);
    error_clear(&session->refusal);
    return status;
}

static chipd_status create_once(struct op *op) {
    const Chipd__Buffer *message = op->request->create_buffer;
    op->knows_addresses = message->is_temporary && op->session->executor->located_buffers;
    if (!op->session->keeping) {
        if (was_opened(op, message->id))
            return CHIPD_OK;
        TRY(create_buffer(op->session, message));
    }
    return message->is_durable && !message->is_temporary ? await_keeping(op->session, message->id)
                                                         : CHIPD_OK;
}

bool create_buffer_start(struct op *op) {
    return op_end_unless_pending(op, create_once(op));
}

static void report_closed(const struct op *op) {
    report_change(
        change_of(CHIPD__CHANGE__KIND__CLOSED, NULL, op->session->id, op->request->free_buffer->id),
        -1);
}

bool free_buffer_start(struct op *op) {
    struct session *session = op->session;
    uint64_t id = op->request->free_buffer->id;
    const struct buffer *buffer = map_get(&session->on_device, id);
    bool is_resident = buffer && !buffer->is_temporary;
    /* Earlier requests that are replayed must still find it, so the supervisor hears of this only
     * when they have been answered. */
    bool waits = is_resident && buffer->backing && session->ops > 1;
    chipd_status status = session_drop_buffer(session, CHIPD__SPACE__SPACE_DEVICE, id);
    if (waits) {
        list_append(&session->closing, &op->link);
        return true;
    }
    if (is_resident)
        report_closed(op);
    return op_end_unless_pending(op, op->is_replayed ? CHIPD_OK : status);
}

void residents_conclude_frees(struct session *session) {
    if (list_empty(&session->closing))
        return;
    LIST_EACH(op, &session->executor->admitted_ops, struct op, age) {
        if (op->session != session)
            continue;
        if (op != LIST_HEAD_OF(&session->closing, struct op, link))
            return;
        list_remove(&op->link);
        report_closed(op);
        op_end(op, CHIPD_OK);
    }
}

static chipd_status reply_listing(struct op *op, const char *name) {
    struct named *named = NULL;
    TRY(names_find(&op->session->executor->names, name, &named));
    return names_list_one(named, &op->arena, &op->listing);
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
    if (buffer->is_temporary)
        return FAIL(CHIPD_ERR_ARGUMENT, "a temporary buffer takes no name");
    message.record = type_record_text(type);
    TRY(names_put(&op->session->executor->names, &message, &buffer->metadata));
    buffer->references++;
    Chipd__Change change = change_of(CHIPD__CHANGE__KIND__NAMED, &buffer->metadata, 0, 0);
    change.name = &message;
    report_change(change, -1);
    return reply_listing(op, message.name);
}

bool name_buffer_start(struct op *op) {
    return op_end_unless_pending(op, name_buffer(op));
}

static chipd_status open_buffer(struct op *op) {
    const Chipd__Resident *message = op->request->open_buffer;
    struct named *named = NULL;
    TRY(names_find(&op->session->executor->names, message->name, &named));
    TRY(names_list_one(named, &op->arena, &op->listing));
    if (was_opened(op, message->id))
        return CHIPD_OK;
    TRY(check_room(op->session));
    struct buffer *buffer = CONTAINER_OF(named->tensor, struct buffer, metadata);
    buffer->references++;
    TRY(session_add_buffer(op->session, message->id, buffer));
    report_change(
        change_of(CHIPD__CHANGE__KIND__OPENED, named->tensor, op->session->id, message->id), -1);
    return CHIPD_OK;
}

bool open_buffer_start(struct op *op) {
    return op_end_unless_pending(op, open_buffer(op));
}

static chipd_status remove_name(struct op *op) {
    Chipd__Resident name = CHIPD__RESIDENT__INIT;
    name.name = op->request->remove_name->name;
    chipd_status status = names_remove(&op->session->executor->names, name.name);
    if (status)
        return op->is_replayed ? CHIPD_OK : status;
    Chipd__Change change = change_of(CHIPD__CHANGE__KIND__UNNAMED, NULL, 0, 0);
    change.name = &name;
    report_change(change, -1);
    return CHIPD_OK;
}

bool remove_name_start(struct op *op) {
    return op_end_unless_pending(op, remove_name(op));
}

bool list_names_start(struct op *op) {
    return op_end_unless_pending(op, names_list_after(&op->session->executor->names,
                                                      op->request->list_names->name, &op->arena,
                                                      &op->listing));
}

/* A failed run has changed the device's memory and not a durable tensor's backing. What becomes
 * readable must get there too, so clearing such marks counts as writing the bytes. */
static chipd_status clear_span(struct op *op, struct buffer *buffer, const Chipd__Span *span) {
    uint64_t start = span->place->offset, end = start + span->size;
    if (!buffer->backing || buffer->is_absent ||
        !ranges_touch(&buffer->metadata.marks, start, end)) {
        buffer_clear_marks(buffer, start, end);
        return CHIPD_OK;
    }
    op->queued = true;
    TRY(buffer_will_read(buffer, op->queue, start, span->size));
    return op_begin_writing(op, (struct write){buffer, start, end, true});
}

static void proceed_to_clear(struct op *op, chipd_status status) {
    op_end(op, status ? status : clear_span(op, op->turn.placement.plan, op->request->clear_mark));
}

static chipd_status clear_mark(struct op *op) {
    const Chipd__Span *span = op->request->clear_mark;
    struct buffer *buffer;
    TRY(session_find_place(op->session, span->place, &buffer));
    if (!buffer || !range_inside(span->place->offset, span->size, buffer->size))
        return FAIL(CHIPD_ERR_ARGUMENT, "a mark lies inside a shared buffer or a resident tensor");
    TRY(op_claim(op, buffer, span->place->offset, span->size, true));
    op_take_turn(op,
                 &(struct placement){.alone = true, .proceed = proceed_to_clear, .plan = buffer});
    return CHIPD_OK;
}

bool clear_mark_start(struct op *op) {
    chipd_status status = clear_mark(op);
    return !status || op_end_unless_pending(op, status);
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
    if (buffer->backing)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "a durable tensor has no lasting address, since it moves when it is restored");
    TRY(buffer_await(buffer));
    TRY(builtins_require(executor, BUILTIN_COPIES));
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
