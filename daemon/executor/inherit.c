#include "daemon/executor/inherit.h"

#include "daemon/executor/memory/prepare.h"

/* The tensor stays absent until a request needs it. */
static chipd_status add_tensor(struct inheritance *inheritance, const Chipd__Change *change,
                               int backing) {
    struct buffer *buffer;
    TRY(buffer_create(inheritance->scheduler->buffers,
                      change->is_durable ? BUFFER_DURABLE : BUFFER_RESIDENT, change->size,
                      &buffer));
    buffer->metadata.serial = change->serial;
    metadata_read_marks(&buffer->metadata, change);
    chipd_status status = change->is_durable ? buffer_adopt_backing(buffer, backing) : CHIPD_OK;
    if (!status)
        status = map_put(&inheritance->tensors, change->serial, buffer);
    if (status)
        buffer_unref(buffer);
    return status;
}

chipd_status inheritance_apply(struct inheritance *inheritance, const Chipd__Change *change,
                               int backing) {
    if (change->kind == CHIPD__CHANGE__KIND__CREATED)
        return add_tensor(inheritance, change, backing);
    struct session *session = NULL;
    if (change->channel)
        TRY(session_get(inheritance->scheduler, change->channel, &session));
    struct buffer *buffer = NULL;
    if (change->serial)
        buffer = map_get(&inheritance->tensors, change->serial);
    else if (session)
        buffer = map_get(&session->shared, change->buffer);
    if (!buffer)
        return CHIPD_OK;
    if (change->kind == CHIPD__CHANGE__KIND__MARKED) {
        metadata_read_marks(&buffer->metadata, change);
        return CHIPD_OK;
    }
    /* The tensor was open in the session, or else it had a name. */
    buffer_ref(buffer);
    if (session)
        return session_add_buffer(session, change->buffer, buffer);
    return names_put(inheritance->names, change->name, &buffer->metadata);
}

void inheritance_finish(struct inheritance *inheritance) {
    struct buffer *buffer;
    MAP_EACH(buffer, &inheritance->tensors)
        buffer_unref(buffer);
    map_release(&inheritance->tensors);
}
