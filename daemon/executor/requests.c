#include "daemon/executor/requests.h"

static chipd_status create_buffer(struct session *session, const Chipd__Buffer *message) {
    struct buffer *buffer;
    TRY(buffer_create_on_device(session->executor, message->size, &buffer));
    return session_add_buffer(session, message->id, buffer);
}

static bool create_buffer_start(struct op *op) {
    op_end(op, create_buffer(op->session, op->request->create_buffer));
    return true;
}

static bool free_buffer_start(struct op *op) {
    op_end(op, session_drop_buffer(op->session, CHIPD__SPACE__SPACE_DEVICE,
                                   op->request->free_buffer->id));
    return true;
}

static bool (*const starters[])(struct op *) = {
    [CHIPD__REQUEST__BODY_RUN] = run_start,
    [CHIPD__REQUEST__BODY_COPY] = copy_start,
    [CHIPD__REQUEST__BODY_CREATE_BUFFER] = create_buffer_start,
    [CHIPD__REQUEST__BODY_FREE_BUFFER] = free_buffer_start,
};

static chipd_status decode(struct op *op) {
    struct session *session = op->session;
    struct list *spares = &session->executor->spare_decoded;
    if (!decoded_matches(session->latest, &op->frame)) {
        decoded_release(spares, session->latest);
        session->latest = NULL;
        TRY(decoded_create(spares, &op->frame, &session->latest));
    }
    op->decoded = session->latest;
    op->decoded->references++;
    op->request = op->decoded->request;
    if ((size_t)op->request->body_case >= COUNT_OF(starters) || !starters[op->request->body_case])
        return FAIL(CHIPD_ERR_PROTOCOL, "a channel carries only runs, copies and device buffers");
    return CHIPD_OK;
}

bool request_start(struct op *op) {
    chipd_status status = op->request ? CHIPD_OK : decode(op);
    if (!status)
        return starters[op->request->body_case](op);
    op_end(op, status);
    return true;
}
