/* Taking over the resident tensors, names and marks that earlier executors have left. */
#include "daemon/executor/requests/requests.h"

static chipd_status add_tensor(struct executor *executor, const Chipd__Change *change, int fd) {
    struct buffer *buffer;
    TRY(buffer_create(executor, change->size, &buffer));
    buffer->metadata.serial = change->serial;
    metadata_read_marks(&buffer->metadata, change);
    chipd_status status = change->is_durable ? durable_adopt(buffer, fd) : CHIPD_OK;
    buffer->metadata.is_durable = change->is_durable;
    if (!status)
        status = map_put(&executor->inherited, change->serial, buffer);
    if (status)
        buffer_release(buffer);
    return status;
}

chipd_status inherit_change(struct executor *executor, const Chipd__Change *change, int fd) {
    if (change->kind == CHIPD__CHANGE__KIND__CREATED)
        return add_tensor(executor, change, fd);
    struct session *session = NULL;
    if (change->channel)
        TRY(session_get(executor, change->channel, &session));
    struct buffer *buffer = change->serial ? map_get(&executor->inherited, change->serial)
                            : session      ? map_get(&session->shared, change->buffer)
                                           : NULL;
    if (!buffer)
        return CHIPD_OK;
    if (change->kind == CHIPD__CHANGE__KIND__MARKED) {
        metadata_read_marks(&buffer->metadata, change);
        return CHIPD_OK;
    }
    buffer->references++;
    return session ? session_add_buffer(session, change->buffer, buffer)
                   : names_put(&executor->names, change->name, &buffer->metadata);
}

void inherit_finish(struct executor *executor) {
    struct buffer *buffer;
    MAP_EACH(buffer, &executor->inherited)
        buffer_release(buffer);
    map_release(&executor->inherited);
}
