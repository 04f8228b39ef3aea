/* Reading replies. A worker is not trusted: sizes are checked, and a head is copied before it is
 * decoded. */
#include "client/lib/job/receive.h"

#include "client/lib/job/marks.h"
#include "client/lib/job/ordering.h"
#include "client/lib/job/retry.h"
#include "core/callable/signature.h"

/* ---- The head ---- */

static chipd_status keep_report(chipd_job *job, const Chipd__RunReport *report) {
    const char *printed = "";
    if (report->printed.len)
        printed =
            arena_substring(&job->arena, (const char *)report->printed.data, report->printed.len);
    if (!printed)
        return FAIL_NO_MEMORY();
    job->report.printed = printed;
    job->report.printed_size = report->printed.len;
    job->report.printed_more = report->printed_more;
    job->report.device_ns = report->device_ns;
    job->report.profile_id = report->profile_id;
    return CHIPD_OK;
}

/* read_head() sets `*error` if the reply is one. That lives in the queue's scratch arena. */
static chipd_status read_head(chipd_job *job, const struct frame *frame,
                              const Chipd__Error **error) {
    if (!frame->head_size)
        return CHIPD_OK;
    struct arena *scratch = &job->queue->scratch;
    arena_reset(scratch);
    void *head = arena_copy(scratch, frame->head, frame->head_size);
    if (!head)
        return FAIL_NO_MEMORY();
    Chipd__Reply *reply = NULL;
    TRY(codec_decode(scratch, &chipd__reply__descriptor, head, frame->head_size, &reply));
    if (reply->knows_addresses)
        job->retry.worker_knows_addresses = true;
    if (reply->report)
        TRY(keep_report(job, reply->report));
    if (reply->body_case == CHIPD__REPLY__BODY_ERROR)
        *error = reply->error;
    return CHIPD_OK;
}

static void take_error(chipd_job *job, const struct call *call, const Chipd__Error *error) {
    bool is_main = call->kind == CALL_MAIN;
    if (is_main && error->has_marked)
        marks_set_on_outputs(&job->plan);
    /* The copies into a buffer that was refused fail too, and their replies may come first. */
    if (call->kind == CALL_CREATE)
        error_clear(&job->error);
    if (error->resend && job->plan.bulk_bytes)
        job_prepare_retry(job, is_main ? error->resend : NULL);
    else
        job_fail(job, codec_raise(error));
}

/* ---- The payload ---- */

static chipd_status check_payload_size(const struct frame *frame, size_t expected) {
    if (frame->payload_size != expected)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a reply's payload has the wrong size");
    return CHIPD_OK;
}

static chipd_status copy_reply(struct reply_copy *copy, const struct frame *frame) {
    copy->frame = *frame;
    copy->frame.head = arena_copy(copy->arena, frame->head, frame->head_size);
    copy->frame.payload = arena_copy(copy->arena, frame->payload, frame->payload_size);
    return copy->frame.head && copy->frame.payload ? CHIPD_OK : FAIL_NO_MEMORY();
}

static void deliver_inline_outputs(chipd_job *job, const uint8_t *payload) {
    for (size_t i = 0; i < job->plan.tensor_count; i++) {
        const struct job_tensor *tensor = &job->plan.tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_written(tensor->tag))
            continue;
        host_unpack(&tensor->view, payload, tensor->remote.type, COPY_IS_LAST);
        payload += tensor->size;
        job->progress.has_delivered = true;
    }
}

void job_deliver_held_outputs(chipd_job *job) {
    if (job->progress.held_outputs)
        deliver_inline_outputs(job, job->progress.held_outputs);
}

static chipd_status take_main_payload(chipd_job *job, const struct frame *frame) {
    const struct job_plan *plan = &job->plan;
    if (plan->reply_copy)
        return copy_reply(plan->reply_copy, frame);
    job->progress.has_run = true;
    marks_clear_on_outputs(plan);
    TRY(check_payload_size(frame, plan->inline_down));
    if (!plan->inline_down)
        return CHIPD_OK;
    if (job_must_wait_to_deliver(job)) {
        job->progress.held_outputs = arena_copy(&job->arena, frame->payload, plan->inline_down);
        return job->progress.held_outputs ? CHIPD_OK : FAIL_NO_MEMORY();
    }
    deliver_inline_outputs(job, frame->payload);
    return CHIPD_OK;
}

static chipd_status deliver_chunk(chipd_job *job, const struct call *call,
                                  const struct frame *frame) {
    struct type type = call->tensor->remote.type;
    bool in_window = call->window_chunk != NO_CHUNK;
    TRY(check_payload_size(frame, in_window ? 0 : call->count * type_size(type)));
    const uint8_t *bytes =
        in_window ? window_chunk_bytes(job->queue->shared, call->window_chunk) : frame->payload;
    struct box part;
    view_cut(&call->tensor->view, call->first, call->count, &part);
    host_unpack(&part.view, bytes, type, call_outlook(call));
    job->progress.has_delivered = true;
    return CHIPD_OK;
}

static chipd_status take_payload(chipd_job *job, const struct call *call,
                                 const struct frame *frame) {
    if (call->kind == CALL_MAIN)
        return take_main_payload(job, frame);
    if (call->kind == CALL_DOWNLOAD)
        return deliver_chunk(job, call, frame);
    return check_payload_size(frame, 0);
}

void job_take_reply(chipd_job *job, const struct call *call, const struct frame *frame) {
    const Chipd__Error *error = NULL;
    chipd_status status = read_head(job, frame, &error);
    if (error) {
        take_error(job, call, error);
        return;
    }
    /* A job that has failed changes no more of the caller's memory. */
    if (!status && !job->error.code)
        status = take_payload(job, call, frame);
    if (status)
        job_fail(job, status);
}
