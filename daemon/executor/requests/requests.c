#include "daemon/executor/requests/requests.h"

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
    [CHIPD__REQUEST__BODY_CLEAR_MARK] = clear_mark_start,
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

static bool start(struct op *op) {
    return starters[op->request->body_case](op);
}

/* What has begun may need copies, and its buffers freed. */
static bool is_refused(const struct op *op) {
    return op->session->executor->refusal.code && !op->is_replayed &&
           (op->entry->is_run || op->request->body_case == CHIPD__REQUEST__BODY_CREATE_BUFFER);
}

void request_begin(struct op *op, uint64_t since) {
    chipd_status status = decode(op);
    if (status) {
        op_end(op, status);
        return;
    }
    struct journal_entry *entry = op->entry;
    const Chipd__Suspicion *suspicion = op->is_replayed ? NULL : op->request->suspicion;
    entry->is_run = op->request->body_case == CHIPD__REQUEST__BODY_RUN;
    entry->is_copy = op->request->body_case == CHIPD__REQUEST__BODY_COPY;
    if (is_refused(op)) {
        op_end(op, error_restore(&op->session->executor->refusal));
        return;
    }
    measure_add(&op->session->executor->journal->requests_begun, 1);
    if (suspicion)
        entry->suspicion =
            (struct suspicion){suspicion->strikes, suspicion->first_task, suspicion->end_task};
    op_watch_for_stop(op, since);
    struct list *backlog = &op->session->backlog;
    if (list_empty(backlog) && start(op))
        return;
    if (op->stop)
        op_end(op, op_check_stopped(op));
    else
        list_append(backlog, &op->link);
}

bool requests_resume(struct session *session) {
    bool any = false;
    for (struct op *op; (op = LIST_POP(&session->backlog, struct op, link)); any = true) {
        if (!start(op)) {
            list_prepend(&session->backlog, &op->link);
            break;
        }
    }
    return any;
}

void requests_replay(struct executor *executor) {
    size_t count = journal_entries_used(executor->journal);
    for (size_t i = 0; i < count; i++) {
        struct journal_entry *entry = &executor->journal->entries[i];
        struct session *session = map_get(&executor->sessions, entry->channel);
        struct record record;
        if (session && session->channel.mapping && !session->broken) {
            chipd_status status =
                ring_find(&session->channel.requests, entry->cursor, entry->request, &record);
            if (!status) {
                request_begin(op_inherit(session, &record, i), 0);
                continue;
            }
            session_break(session, status);
        }
        entry->state = JOURNAL_FREE;
    }
    executor->admissions = count;
}
