#include "daemon/executor/requests/requests.h"

#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/stopping.h"

static request_handler *const handlers[] = {
    [CHIPD__REQUEST__BODY_RUN] = handle_run,
    [CHIPD__REQUEST__BODY_COPY] = handle_copy,
    [CHIPD__REQUEST__BODY_CREATE_BUFFER] = handle_create_buffer,
    [CHIPD__REQUEST__BODY_FREE_BUFFER] = handle_free_buffer,
    [CHIPD__REQUEST__BODY_NAME_BUFFER] = handle_name_buffer,
    [CHIPD__REQUEST__BODY_OPEN_BUFFER] = handle_open_buffer,
    [CHIPD__REQUEST__BODY_REMOVE_NAME] = handle_remove_name,
    [CHIPD__REQUEST__BODY_LIST_NAMES] = handle_list_names,
    [CHIPD__REQUEST__BODY_LOCATE_BUFFER] = handle_locate_buffer,
    [CHIPD__REQUEST__BODY_EXPORT_KERNEL] = handle_export_kernel,
    [CHIPD__REQUEST__BODY_FETCH_PROFILE] = handle_fetch_profile,
    [CHIPD__REQUEST__BODY_CLEAR_MARK] = handle_clear_mark,
};

static chipd_status decode(struct op *op) {
    struct session *session = op->session;
    struct list *spares = &op->scheduler->spare_requests;
    if (!decoded_matches(session->latest_request, &op->frame)) {
        decoded_unref(spares, session->latest_request);
        session->latest_request = NULL;
        TRY(decoded_create(spares, &op->frame, &session->latest_request));
    }
    op->decoded = decoded_ref(session->latest_request);
    op->request = op->decoded->request;
    size_t kind = op->request->body_case;
    if (kind >= COUNT_OF(handlers) || !handlers[kind])
        return FAIL(CHIPD_ERR_PROTOCOL, "this request does not travel over a channel");
    op->entry->is_run = kind == CHIPD__REQUEST__BODY_RUN;
    op->entry->is_copy = kind == CHIPD__REQUEST__BODY_COPY;
    return CHIPD_OK;
}

/* While the worker drains, the jobs that have begun may still copy, and free their buffers. */
static chipd_status check_refusal(const struct services *services, const struct op *op) {
    bool begins_work =
        op->entry->is_run || op->request->body_case == CHIPD__REQUEST__BODY_CREATE_BUFFER;
    return services->refusal.code && begins_work && !op->is_retry
               ? error_restore(&services->refusal)
               : CHIPD_OK;
}

/* A client that sends a run again says what earlier executors' deaths have shown of it. */
static void journal_suspicion(struct op *op) {
    const Chipd__Suspicion *suspicion = op->request->suspicion;
    if (suspicion && !op->is_retry)
        op->entry->suspicion = (struct suspicion){.strikes = suspicion->strikes,
                                                  .first_task = suspicion->first_task,
                                                  .end_task = suspicion->end_task};
}

/* This returns false if the op cannot start yet. It is then still in OP_STARTING. */
static bool call_handler(struct services *services, struct op *op) {
    chipd_status status = handlers[op->request->body_case](services, op);
    bool was_passed_on = op->state != OP_STARTING;
    assert(!was_passed_on || status == CHIPD_OK);
    if (status == CHIPD_PENDING)
        return false;
    if (!was_passed_on)
        op_complete(op, status);
    return true;
}

void request_begin(struct services *services, struct op *op, uint64_t since) {
    chipd_status status = decode(op);
    if (!status)
        status = check_refusal(services, op);
    if (status) {
        op_complete(op, status);
        return;
    }
    measure_add(&op->scheduler->context->journal->requests_begun, 1);
    journal_suspicion(op);
    op_watch_for_stop(op, since);
    struct list *backlog = &op->session->backlog;
    if (list_empty(backlog) && call_handler(services, op))
        return;
    if (op->stop) {
        op_complete(op, op_check_stopped(op));
        return;
    }
    op_set_state(op, OP_BACKLOGGED);
    list_append(backlog, &op->link);
}

bool requests_resume(struct services *services, struct session *session) {
    bool any = false;
    while (!list_empty(&session->backlog)) {
        struct op *op = LIST_HEAD_OF(&session->backlog, struct op, link);
        op_set_state(op, OP_STARTING);
        if (!call_handler(services, op)) {
            op_set_state(op, OP_BACKLOGGED);
            list_prepend(&session->backlog, &op->link);
            break;
        }
        any = true;
    }
    return any;
}

/* This returns false if the request's channel has gone, or does not have the request any more. */
static bool take_up_retry(struct services *services, const struct journal_entry *entry,
                          size_t index) {
    struct session *session = map_get(&services->scheduler->sessions, entry->channel);
    if (!session || session->state != SESSION_OPEN)
        return false;
    struct record record;
    chipd_status status =
        ring_find(&session->channel.requests, entry->cursor, entry->request, &record);
    if (status) {
        session_break(session, status);
        return false;
    }
    request_begin(services, op_take_up_retry(session, &record, index), 0);
    return true;
}

void requests_take_up_retries(struct services *services) {
    struct journal *journal = services->scheduler->context->journal;
    size_t count = journal_entries_used(journal);
    for (size_t i = 0; i < count; i++)
        if (!take_up_retry(services, &journal->entries[i], i))
            journal->entries[i].state = JOURNAL_FREE;
    services->scheduler->ops.latest_number = count;
}
