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
    /* Copy first: the client can rewrite the ring while we decode it. */
    op->arena.limit = MAX_DECODED_BYTES;
    void *head = arena_copy(&op->arena, op->frame.head, op->frame.head_size);
    if (!head)
        return FAIL_NO_MEMORY();
    Chipd__Request *request;
    TRY(codec_decode_request(&op->arena, head, op->frame.head_size, &request));
    op->arena.limit = 0;
    op->request = request;
    if ((size_t)request->body_case >= COUNT_OF(starters) || !starters[request->body_case])
        return FAIL(CHIPD_ERR_PROTOCOL, "a channel carries only runs, copies and device buffers");
    size_t reply_size;
    return codec_reply_payload(request, &reply_size);
}

bool request_start(struct op *op) {
    chipd_status status = op->request ? CHIPD_OK : decode(op);
    if (!status)
        return starters[op->request->body_case](op);
    op_end(op, status);
    return true;
}
