#include "daemon/executor/requests.h"

static bool (*const starters[])(struct op *) = {
    [CHIPD__REQUEST__BODY_RUN] = run_start,
    [CHIPD__REQUEST__BODY_COPY] = copy_start,
    [CHIPD__REQUEST__BODY_CREATE_BUFFER] = create_buffer_start,
    [CHIPD__REQUEST__BODY_FREE_BUFFER] = free_buffer_start,
    [CHIPD__REQUEST__BODY_NAME_BUFFER] = name_buffer_start,
    [CHIPD__REQUEST__BODY_OPEN_BUFFER] = open_buffer_start,
    [CHIPD__REQUEST__BODY_REMOVE_NAME] = remove_name_start,
    [CHIPD__REQUEST__BODY_LIST_NAMES] = list_names_start,
    [CHIPD__REQUEST__BODY_LOCATE_BUFFER] = locate_buffer_start,
    [CHIPD__REQUEST__BODY_EXPORT_KERNEL] = export_kernel_start,
    [CHIPD__REQUEST__BODY_FETCH_PROFILE] = fetch_profile_start,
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
