#include "daemon/executor/scheduler/reply.h"

#include <string.h>

/* This ends the run's printing and profiling. It says whether `report` has anything to tell. */
static bool make_report(struct op *op, Chipd__RunReport *report) {
    struct printed_text *printed = &op->printed;
    printing_end(&op->scheduler->printing, printed, &op->arena);
    if (!printed->size && !op->profile)
        return false;
    *report = (Chipd__RunReport)CHIPD__RUN_REPORT__INIT;
    if (op->request->run->wants_printed) {
        report->printed.len = min_u64(printed->size, CHIPD_MAX_PRINTED_BYTES);
        report->printed.data = (uint8_t *)printed->bytes;
        report->printed_more = printed->size > CHIPD_MAX_PRINTED_BYTES;
    } else {
        printed_text_to_log(printed);
    }
    struct profile *profile = op->profile;
    if (profile) {
        profile_collect(profile, 0, NO_TASK);
        report->device_ns = profile->last_end - min_u64(profile->first_start, profile->last_end);
        report->profile_id = profile_store_add(&op->session->profiles, profile, op->program);
    }
    return true;
}

static void write_reply(struct op *op, chipd_status status, Chipd__RunReport *report) {
    const struct op_reply *own = &op->reply;
    Chipd__Error error;
    char message[CHANNEL_ERROR_BYTES];
    Chipd__Reply reply = channel_reply_message(status, &error, message);
    Chipd__Suspicion suspicion = CHIPD__SUSPICION__INIT;
    suspicion.strikes = op->entry->suspicion.strikes;
    suspicion.first_task = op->entry->suspicion.first_task;
    suspicion.end_task = op->entry->suspicion.end_task;
    error.resend = own->must_be_resent ? &suspicion : NULL;
    error.has_marked = own->has_marked;
    reply.report = report;
    reply.knows_addresses = own->knows_addresses;
    if (own->listing && !status) {
        reply.body_case = CHIPD__REPLY__BODY_RESIDENTS;
        reply.residents = own->listing;
    }
    /* The reply to a run that succeeds is usually just its payload. */
    bool has_head = reply.body_case || report || reply.knows_addresses;
    size_t span_count = status ? 0 : own->span_count, payload_size = 0;
    for (size_t i = 0; i < span_count; i++)
        payload_size += own->spans[i].size;

    struct ring *replies = &op->session->channel.replies;
    ring_rewind(replies);
    struct record record = ring_begin(
        replies, op->id, has_head ? chipd__reply__get_packed_size(&reply) : 0, payload_size);
    if (has_head)
        chipd__reply__pack(&reply, record.frame.head);
    uint8_t *end = record.frame.payload;
    for (size_t i = 0; i < span_count; i++)
        end = mempcpy(end, own->spans[i].bytes, own->spans[i].size);
    atomic_store_explicit(&op->entry->reply_end, record.end, memory_order_release);
    ring_commit(replies, &record);
}

static void count_run(const struct op *op, chipd_status status) {
    struct journal *journal = op->scheduler->context->journal;
    journal_count(status ? &journal->runs_failed : &journal->runs_done, 1);
    measures_count_outcome(&journal->measures, status);
    if (op->order.admission.is_admitted)
        histogram_add(&journal->measures.running, op->scheduler->now - op->order.admitted_at);
}

/* A status other than CHIPD_OK comes with the thread's error. */
static void send_answer(struct op *op, chipd_status status, Chipd__RunReport *report) {
    /* The run is counted first, so that whoever has the reply finds it in the worker's status. */
    if (op->entry->is_run && !op->reply.must_be_resent)
        count_run(op, status);
    if (status && op->reply.has_marked)
        error_set("%s" MARKED_SUFFIX, chipd_error());
    if (status && op->entry->is_run && op->program)
        error_prepend("run of %s", op->program->label);
    write_reply(op, status, report);
}

void op_answer(struct op *op) {
    assert(op->state == OP_COMPLETING);
    Chipd__RunReport report;
    bool has_report = make_report(op, &report);
    if (!op->entry->is_abandoned)
        send_answer(op, error_restore(&op->reply.error), has_report ? &report : NULL);
}

void op_answer_early(struct op *op, chipd_status status) {
    assert(status && !op->entry->is_abandoned);
    op->entry->is_abandoned = true;
    send_answer(op, status, NULL);
}
