/* Moving jobs through their stages. Jobs begin, and their runs are sent, in the order submitted.
 * A step returns CHIPD_PENDING if it must wait for a reply; any other failure ends the connection.
 */
#include "client/lib/job/job.h"

#include "core/base/clock.h"
#include "proto/layout.h"

#include <string.h>

/* A job's large tensors wait while those of earlier jobs hold this much of the device. */
#define MAX_BULK_AHEAD_BYTES (1024 * MIB)

/* ---- Sending ---- */

static chipd_status begin_call(chipd_worker *worker, struct call wanted, size_t head_size,
                               size_t payload_size, size_t reply_size, struct frame *frame) {
    struct call *call = LIST_HEAD_OF(&worker->free_calls, struct call, link);
    if (!call)
        return CHIPD_PENDING;
    TRY(worker->carrier->ops->begin(worker->carrier, head_size, payload_size, reply_size,
                                    wanted.kind == CALL_MAIN ? wanted.job->since : 0, call, frame));
    list_remove(&call->link);
    *call = wanted;
    if (call->job)
        call->job->calls++;
    if (call->chunk >= 0)
        worker->busy_chunks |= 1U << call->chunk;
    return CHIPD_OK;
}

static chipd_status send_buffer_request(chipd_job *job, const struct job_tensor *tensor) {
    chipd_worker *worker = job->worker;
    bool creating = job->stage == JOB_CREATING;
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = tensor->buffer;
    body.size = creating ? tensor->size : 0;
    body.is_temporary = creating;
    Chipd__Request request = codec_request(
        creating ? CHIPD__REQUEST__BODY_CREATE_BUFFER : CHIPD__REQUEST__BODY_FREE_BUFFER, &body);
    struct call call = {
        .job = creating ? job : NULL, .kind = creating ? CALL_CREATE : CALL_FREE, .chunk = -1};
    struct frame frame;
    TRY(begin_call(worker, call, chipd__request__get_packed_size(&request), 0, 0, &frame));
    chipd__request__pack(&request, frame.head);
    worker->carrier->ops->commit(worker->carrier);
    return CHIPD_OK;
}

static uint8_t *chunk_bytes(const chipd_worker *worker, int chunk) {
    return worker->window->start + (size_t)chunk * CHUNK_BYTES;
}

static enum copy_outlook outlook_after(const struct call *chunk) {
    /* The very last may be too small to wake the threads, and so to send them to sleep. */
    uint64_t left = view_count(&chunk->tensor->view) - chunk->first - chunk->count;
    return left >= chunk->count ? COPY_HAS_SEQUEL : COPY_IS_LAST;
}

static chipd_status send_chunk(chipd_job *job, const struct job_tensor *tensor, bool up) {
    chipd_worker *worker = job->worker;
    bool in_window = worker->window && job->wants_window;
    struct call call = {.job = job,
                        .kind = up ? CALL_UPLOAD : CALL_DOWNLOAD,
                        .tensor = tensor,
                        .first = job->next_element,
                        .chunk = in_window ? __builtin_ctz(~worker->busy_chunks) : -1};
    if (call.chunk >= WINDOW_CHUNKS)
        return CHIPD_PENDING;
    struct type type = tensor->remote.type;
    struct box box;
    call.count = view_cut(&tensor->remote, call.first,
                          (in_window ? CHUNK_BYTES : MAX_PAYLOAD_BYTES) / type_size(type), &box);
    struct view dense = {NULL, type, false, box.view.rank, box.shape};
    Chipd__Place there = place_in(tensor->route == ROUTE_BULK ? CHIPD__SPACE__SPACE_TEMPORARY
                                                              : CHIPD__SPACE__SPACE_DEVICE,
                                  tensor->buffer, resident_offset(&box.view));
    Chipd__Place here = in_window ? place_in(CHIPD__SPACE__SPACE_SHARED, worker->window->id,
                                             (size_t)call.chunk * CHUNK_BYTES)
                                  : place_in(CHIPD__SPACE__SPACE_PAYLOAD, 0, 0);
    struct copy_message message;
    if (up)
        copy_message_init(&message, there, &box.view, here, &dense);
    else
        copy_message_init(&message, here, &dense, there, &box.view);
    size_t payload = in_window ? 0 : message.copy.size;
    struct frame frame;
    TRY(begin_call(worker, call, chipd__request__get_packed_size(&message.request),
                   up ? payload : 0, up ? 0 : payload, &frame));
    chipd__request__pack(&message.request, frame.head);
    if (up) {
        view_cut(&tensor->view, call.first, call.count, &box);
        host_pack(in_window ? chunk_bytes(worker, call.chunk) : frame.payload, type, &box.view,
                  outlook_after(&call));
    }
    worker->carrier->ops->commit(worker->carrier);
    job->next_element += call.count;
    return CHIPD_OK;
}

static chipd_status send_request(chipd_job *job) {
    chipd_worker *worker = job->worker;
    if (job_must_wait_to_send(job))
        return CHIPD_PENDING;
    bool prints = job->registration && job->registration->prints;
    struct frame frame;
    TRY(begin_call(worker, (struct call){.job = job, .kind = CALL_MAIN, .chunk = -1},
                   job->head_size, job->inline_up,
                   job->inline_down + (prints ? PRINTED_ROOM_BYTES : 0), &frame));
    memcpy(frame.head, job->head, job->head_size);
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_read(tensor->tag))
            continue;
        host_pack(frame.payload, tensor->remote.type, &tensor->view, COPY_IS_LAST);
        frame.payload += tensor->size;
    }
    job->tag = worker->carrier->ops->commit(worker->carrier);
    return CHIPD_OK;
}

static chipd_status send_buffer_requests(chipd_job *job) {
    for (; job->next_tensor < job->tensor_count; job->next_tensor++)
        if (job->tensors[job->next_tensor].route == ROUTE_BULK)
            TRY(send_buffer_request(job, &job->tensors[job->next_tensor]));
    return CHIPD_OK;
}

static bool has_chunks_now(const chipd_job *job, const struct job_tensor *tensor) {
    if (job->stage == JOB_DOWNLOADING)
        return tensor->route == ROUTE_BULK && is_written(tensor->tag);
    return tensor->route == ROUTE_RESIDENT || (tensor->route == ROUTE_BULK && is_read(tensor->tag));
}

/* A run goes on when every chunk has been answered. A copy lets later jobs go when all are sent. */
static chipd_status send_chunks(chipd_job *job) {
    for (; !job->error.code && job->next_tensor < job->tensor_count; job->next_tensor++) {
        const struct job_tensor *tensor = &job->tensors[job->next_tensor];
        while (has_chunks_now(job, tensor) && job->next_element < view_count(&tensor->view))
            TRY(send_chunk(job, tensor, job->stage == JOB_UPLOADING && is_read(tensor->tag)));
        job->next_element = 0;
    }
    return job->calls && job->head ? CHIPD_PENDING : CHIPD_OK;
}

/* ---- Stages ---- */

static chipd_status begin_job(chipd_job *job) {
    chipd_worker *worker = job->worker;
    uint64_t room = min_u64(MAX_BULK_AHEAD_BYTES, worker->info.device_quota / 4);
    if ((job->bulk_bytes && worker->bulk_bytes && worker->bulk_bytes + job->bulk_bytes > room) ||
        job_must_wait_to_begin(job))
        return CHIPD_PENDING;
    worker->bulk_bytes += job->bulk_bytes;
    chipd_status status = job_check_marks(job);
    if (status)
        job_fail(job, status, false);
    return CHIPD_OK;
}

static void deliver_inline(chipd_job *job, const uint8_t *bytes) {
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_written(tensor->tag))
            continue;
        host_unpack(&tensor->view, bytes, tensor->remote.type, COPY_IS_LAST);
        bytes += tensor->size;
        job->delivered = true;
    }
}

static chipd_status stop_holding(chipd_job *job) {
    if (job_must_wait_to_deliver(job))
        return CHIPD_PENDING;
    if (job->held_outputs)
        deliver_inline(job, job->held_outputs);
    return CHIPD_OK;
}

static chipd_status complete_stage(chipd_job *job) {
    switch (job->stage) {
    case JOB_WAITING:
        return begin_job(job);
    case JOB_UPLOADING:
    case JOB_DOWNLOADING:
        return send_chunks(job);
    case JOB_SENDING:
        return job->head && !job->error.code ? send_request(job) : CHIPD_OK;
    case JOB_RUNNING:
        return job->calls ? CHIPD_PENDING : CHIPD_OK;
    case JOB_HELD:
        return stop_holding(job);
    default:
        return send_buffer_requests(job);
    }
}

static void queue_to_finish(chipd_job *job) {
    list_remove(&job->queue);
    list_append(&job->worker->finishing, &job->queue);
}

static void time_stage(chipd_job *job) {
    uint64_t now = clock_now(), bytes = 0;
    for (size_t i = 0; i < job->tensor_count; i++)
        bytes += has_chunks_now(job, &job->tensors[i]) ? job->tensors[i].size : 0;
    if (bytes && job->stage == JOB_UPLOADING) {
        job->report.upload_ns = now - job->stage_began;
        job->report.upload_bytes = bytes;
    } else if (bytes && job->stage == JOB_DOWNLOADING) {
        job->report.download_ns = now - job->stage_began;
        job->report.download_bytes = bytes;
    }
    job->stage_began = now;
}

/* Takes the job as far as it goes. CHIPD_OK once it has left the queue that it was in. */
static chipd_status step(chipd_job *job) {
    for (;;) {
        TRY(complete_stage(job));
        if (job->is_profiled)
            time_stage(job);
        if (job->stage == JOB_FREEING) {
            (job->must_start_over ? job_start_over : job_end)(job);
            return CHIPD_OK;
        }
        job->stage = job->error.code && !job->calls ? JOB_FREEING : job->stage + 1;
        job->next_tensor = job->next_element = 0;
        if (job->stage == JOB_RUNNING && job->calls) {
            list_remove(&job->queue);
            return CHIPD_OK;
        }
    }
}

/* ---- Receiving ---- */

static chipd_status keep_report(chipd_job *job, const Chipd__RunReport *report) {
    const char *printed =
        report->printed.len
            ? arena_substring(&job->arena, (const char *)report->printed.data, report->printed.len)
            : "";
    if (!printed)
        return FAIL_NO_MEMORY();
    job->report.printed = printed;
    job->report.printed_size = report->printed.len;
    job->report.printed_more = report->printed_more;
    job->report.device_ns = report->device_ns;
    job->report.profile_id = report->profile_id;
    return CHIPD_OK;
}

/* Sets `*error` if the reply has one. */
static chipd_status read_head(chipd_job *job, const struct frame *frame,
                              const Chipd__Error **error) {
    if (!frame->head_size)
        return CHIPD_OK;
    struct arena *scratch = &job->worker->scratch;
    arena_reset(scratch);
    void *head = arena_copy(scratch, frame->head, frame->head_size);
    if (!head)
        return FAIL_NO_MEMORY();
    Chipd__Reply *reply = NULL;
    TRY(codec_decode(scratch, &chipd__reply__descriptor, head, frame->head_size, &reply));
    job->worker_knows_addresses |= reply->knows_addresses;
    if (reply->report)
        TRY(keep_report(job, reply->report));
    *error = reply->body_case == CHIPD__REPLY__BODY_ERROR ? reply->error : NULL;
    return CHIPD_OK;
}

static chipd_status keep_answer(struct answer *answer, const struct frame *frame) {
    answer->frame = *frame;
    answer->frame.head = arena_copy(answer->arena, frame->head, frame->head_size);
    answer->frame.payload = arena_copy(answer->arena, frame->payload, frame->payload_size);
    return answer->frame.head && answer->frame.payload ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status take_outputs(const struct call *call, const struct frame *frame) {
    chipd_job *job = call->job;
    if (job->answer)
        return keep_answer(job->answer, frame);
    if (call->kind == CALL_MAIN) {
        job->has_run = true;
        job_set_marks(job, false);
    }
    bool download = call->kind == CALL_DOWNLOAD;
    size_t expected = call->kind == CALL_MAIN ? job->inline_down : 0;
    if (download && call->chunk < 0)
        expected = call->count * type_size(call->tensor->remote.type);
    if (frame->payload_size != expected)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a reply's payload has the wrong size");
    if (download) {
        struct box box;
        view_cut(&call->tensor->view, call->first, call->count, &box);
        host_unpack(&box.view,
                    call->chunk < 0 ? frame->payload : chunk_bytes(job->worker, call->chunk),
                    call->tensor->remote.type, outlook_after(call));
        job->delivered = true;
    } else if (expected && job_must_wait_to_deliver(job)) {
        job->held_outputs = arena_copy(&job->arena, frame->payload, expected);
        if (!job->held_outputs)
            return FAIL_NO_MEMORY();
    } else if (expected) {
        deliver_inline(job, frame->payload);
    }
    return CHIPD_OK;
}

static void take_reply(chipd_worker *worker, const struct call *call, const struct frame *frame) {
    chipd_job *job = call->job;
    if (call->chunk >= 0)
        worker->busy_chunks &= ~(1U << call->chunk);
    if (!job)
        return;
    job->calls--;
    const Chipd__Error *error = NULL;
    chipd_status status = read_head(job, frame, &error);
    if (error)
        job_take_error(job, call, error);
    else if (status || (!job->error.code && (status = take_outputs(call, frame))))
        job_fail(job, status, false);
    if (job->stage == JOB_RUNNING && !job->calls)
        queue_to_finish(job);
}

static chipd_status step_finishing(chipd_worker *worker) {
    /* A job that ends can release one that was looked at before it. */
    for (bool again = true; again;) {
        bool held = again = false;
        LIST_EACH(job, &worker->finishing, chipd_job, queue) {
            chipd_status status = step(job);
            if (status && status != CHIPD_PENDING)
                return status;
            again |= held && !status;
            held |= status && job->stage == JOB_HELD;
        }
    }
    return CHIPD_OK;
}

static chipd_status advance(chipd_worker *worker) {
    struct carrier *carrier = worker->carrier;
    bool lost = worker->link.lost;
    chipd_status status;
    struct frame frame;
    void *cookie;
    while ((status = carrier->ops->peek(carrier, &frame, &cookie)) == CHIPD_OK) {
        struct call *call = cookie;
        take_reply(worker, call, &frame);
        carrier->ops->consume(carrier);
        list_prepend(&worker->free_calls, &call->link);
        /* At once, so that the next reply does not find this job still writing. */
        if (call->kind == CALL_MAIN)
            TRY(step_finishing(worker));
    }
    if (status != CHIPD_PENDING)
        return status;
    TRY(step_finishing(worker));
    if (lost)
        return LINK_LOST(&worker->link);
    for (chipd_job *job;
         jobs_stop_due(worker), (job = LIST_HEAD_OF(&worker->unsent, chipd_job, queue));)
        TRY(step(job));
    return CHIPD_OK;
}

void jobs_advance(chipd_worker *worker) {
    chipd_status status = worker->loss.code ? CHIPD_OK : advance(worker);
    if (status && status != CHIPD_PENDING)
        jobs_lose_connection(worker, status);
}

void jobs_lose_connection(chipd_worker *worker, chipd_status status) {
    error_save(&worker->loss, status);
    LIST_EACH(job, &worker->active, chipd_job, member) {
        error_restore(&worker->loss);
        job_fail_with_connection(job, status);
        job_end(job);
    }
    worker->next_stop = NEVER;
    worker->leaving = true;
    bell_ring(worker->carrier->replies->bell);
}
