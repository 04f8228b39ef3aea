/* The requests that create, open and free device buffers, and that name them. A retry may find that
 * the first attempt has had its effect already. */
#include "core/tensor/record.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/memory/prepare.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/completion.h"
#include "proto/layout.h"

#include <inttypes.h>
#include <sys/random.h>

static bool first_attempt_has_opened(const struct op *op, uint64_t id) {
    return op->is_retry && map_get(&op->session->on_device, id);
}

static chipd_status check_room(const struct session *session) {
    if (session->on_device.count >= MAX_DEVICE_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "a connection has at most %d device buffers",
                    MAX_DEVICE_BUFFERS);
    return CHIPD_OK;
}

/* ---- Creating ---- */

static enum buffer_kind kind_of(const Chipd__Buffer *message) {
    if (message->is_temporary)
        return BUFFER_TEMPORARY;
    return message->is_durable ? BUFFER_DURABLE : BUFFER_RESIDENT;
}

/* `*backing` gets the memfd of a durable tensor. */
static chipd_status fill_in(struct buffer *buffer, int *backing) {
    TRY(buffer_allocate(buffer));
    buffer_set_state(buffer, BUFFER_READY);
    if (buffer->kind == BUFFER_TEMPORARY)
        return CHIPD_OK;
    uint64_t *serial = &buffer->metadata.serial;
    if (getrandom(serial, sizeof *serial, 0) < 0)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot number the tensor");
    *serial |= 1; /* 0 is for buffers that are no tensors */
    return buffer->kind == BUFFER_DURABLE ? buffer_create_backing(buffer, backing) : CHIPD_OK;
}

static chipd_status create_buffer(struct session *session, const Chipd__Buffer *message) {
    TRY(check_room(session));
    struct buffer *buffer;
    CLEANUP(close_fd) int backing = -1;
    TRY(buffer_create(session->scheduler->buffers, kind_of(message), message->size, &buffer));
    chipd_status status = fill_in(buffer, &backing);
    if (status) {
        buffer_unref(buffer);
        return status;
    }
    TRY(session_add_buffer(session, message->id, buffer));
    if (buffer->kind != BUFFER_TEMPORARY) {
        Chipd__Change change =
            change_of(CHIPD__CHANGE__KIND__CREATED, &buffer->metadata, session->id, message->id);
        change.size = buffer->size;
        event_send_change(change, backing);
    }
    return CHIPD_OK;
}

/* The supervisor has taken the tensor's backing, or has refused it for the user's quota. */
static chipd_status finish_handshake(struct session *session, uint64_t id) {
    struct durable_handshake *handshake = &session->durable;
    handshake->state = HANDSHAKE_IDLE;
    if (handshake->refusal.code)
        session_drop_buffer(session, CHIPD__SPACE__SPACE_DEVICE, id);
    else
        buffer_pin_backing(map_get(&session->on_device, id));
    chipd_status status = error_restore(&handshake->refusal);
    error_clear(&handshake->refusal);
    return status;
}

chipd_status handle_create_buffer(struct services *services, struct op *op) {
    const Chipd__Buffer *message = op->request->create_buffer;
    struct session *session = op->session;
    if (session->durable.state == HANDSHAKE_ASKED)
        return CHIPD_PENDING;
    if (session->durable.state == HANDSHAKE_ANSWERED)
        return finish_handshake(session, message->id);
    op->reply.knows_addresses = message->is_temporary && services->scheduler->buffers->with_address;
    if (first_attempt_has_opened(op, message->id))
        return CHIPD_OK;
    TRY(create_buffer(session, message));
    if (kind_of(message) != BUFFER_DURABLE)
        return CHIPD_OK;
    session->durable.state = HANDSHAKE_ASKED;
    return CHIPD_PENDING;
}

/* ---- Freeing ---- */

static void report_closed(const struct op *op) {
    event_send_change(
        change_of(CHIPD__CHANGE__KIND__CLOSED, NULL, op->session->id, op->request->free_buffer->id),
        -1);
}

chipd_status handle_free_buffer(struct services *services, struct op *op) {
    (void)services;
    struct session *session = op->session;
    uint64_t id = op->request->free_buffer->id;
    const struct buffer *buffer = map_get(&session->on_device, id);
    if (!buffer && op->is_retry)
        return CHIPD_OK;
    enum buffer_kind kind = buffer ? buffer->kind : BUFFER_TEMPORARY;
    TRY(session_drop_buffer(session, CHIPD__SPACE__SPACE_DEVICE, id));
    /* If the executor dies, earlier requests must still find a durable tensor when they are
     * retried. So the supervisor hears of this only when they have been answered. */
    if (kind == BUFFER_DURABLE && session->ops > 1) {
        op_set_state(op, OP_DEFERRED);
        list_append(&session->deferred, &op->link);
    } else if (kind != BUFFER_TEMPORARY) {
        report_closed(op);
    }
    return CHIPD_OK;
}

void complete_deferred_frees(struct session *session) {
    if (list_empty(&session->deferred))
        return;
    LIST_EACH(op, &session->scheduler->ops.by_age, struct op, age) {
        if (op->session != session)
            continue;
        if (op->state != OP_DEFERRED)
            return;
        report_closed(op);
        op_complete(op, CHIPD_OK);
    }
}

/* ---- Names ---- */

chipd_status handle_name_buffer(struct services *services, struct op *op) {
    Chipd__Resident message = *op->request->name_buffer;
    Chipd__Place place = place_in(CHIPD__SPACE__SPACE_DEVICE, message.id, 0);
    struct buffer *buffer;
    struct type type;
    uint64_t bytes;
    TRY(text_check_resident_name(message.name));
    TRY(session_find_place(op->session, &place, &buffer));
    TRY(type_from_message(&op->arena, message.dtype, message.record, &type));
    TRY(type_tensor_bytes(type, message.n_shape, message.shape, &bytes));
    if (bytes != buffer->size)
        return FAIL(CHIPD_ERR_ARGUMENT, "the tensor has %" PRIu64 " bytes, and the buffer %" PRIu64,
                    bytes, buffer->size);
    if (buffer->kind == BUFFER_TEMPORARY)
        return FAIL(CHIPD_ERR_ARGUMENT, "a temporary buffer takes no name");
    message.record = type_record_text(type);
    TRY(names_put(services->names, &message, &buffer->metadata));
    buffer_ref(buffer); /* for the name */
    Chipd__Change change = change_of(CHIPD__CHANGE__KIND__NAMED, &buffer->metadata, 0, 0);
    change.name = &message;
    event_send_change(change, -1);

    struct named *named = NULL;
    TRY(names_find(services->names, message.name, &named));
    return names_list_one(named, &op->arena, &op->reply.listing);
}

chipd_status handle_open_buffer(struct services *services, struct op *op) {
    const Chipd__Resident *message = op->request->open_buffer;
    struct named *named = NULL;
    TRY(names_find(services->names, message->name, &named));
    TRY(names_list_one(named, &op->arena, &op->reply.listing));
    if (first_attempt_has_opened(op, message->id))
        return CHIPD_OK;
    TRY(check_room(op->session));
    struct buffer *buffer = CONTAINER_OF(named->tensor, struct buffer, metadata);
    TRY(session_add_buffer(op->session, message->id, buffer_ref(buffer)));
    event_send_change(
        change_of(CHIPD__CHANGE__KIND__OPENED, named->tensor, op->session->id, message->id), -1);
    return CHIPD_OK;
}

chipd_status handle_remove_name(struct services *services, struct op *op) {
    Chipd__Resident name = CHIPD__RESIDENT__INIT;
    name.name = op->request->remove_name->name;
    chipd_status status = names_remove(services->names, name.name);
    if (status)
        return op->is_retry ? CHIPD_OK : status;
    Chipd__Change change = change_of(CHIPD__CHANGE__KIND__UNNAMED, NULL, 0, 0);
    change.name = &name;
    event_send_change(change, -1);
    return CHIPD_OK;
}

chipd_status handle_list_names(struct services *services, struct op *op) {
    return names_list_after(services->names, op->request->list_names->name, &op->arena,
                            &op->reply.listing);
}
