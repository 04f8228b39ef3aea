/* Moving jobs through their stages. Jobs begin, and their runs are sent, in the order submitted.
 * A step returns CHIPD_PENDING if it must wait for a reply; any other failure ends the connection.
 */
#include "client/lib/job.h"

#include "client/lib/host_copy.h"

#include <string.h>

/* A job's large tensors wait while those of earlier jobs hold this much of the device. */
#define MAX_BULK_AHEAD_BYTES (1024 * MIB)

/* ---- Sending ---- */

static chipd_status begin_call(chipd_worker *worker, struct call wanted, size_t head_size,
                               size_t payload_size, size_t reply_size, struct frame *frame) {
    struct call *call = LIST_HEAD_OF(&worker->free_calls, struct call, link);
    if (!call)
        return CHIPD_PENDING;
    TRY(worker->carrier->ops->begin(worker->carrier, head_size, payload_size, reply_size, call,
                                    frame));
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

static chipd_status send_chunk(chipd_job *job, const struct job_tensor *tensor) {
    chipd_worker *worker = job->worker;
    bool up = job->stage == JOB_UPLOADING;
    struct call call = {.job = job,
                        .kind = up ? CALL_UPLOAD : CALL_DOWNLOAD,
                        .tensor = tensor,
                        .offset = job->next_offset,
                        .size = min_u64(tensor->size - job->next_offset,
                                        worker->window ? CHUNK_BYTES : MAX_PAYLOAD_BYTES),
                        .chunk = worker->window ? __builtin_ctz(~worker->busy_chunks) : -1};
    if (call.chunk >= WINDOW_CHUNKS)
        return CHIPD_PENDING;
    Chipd__Place on_device = CHIPD__PLACE__INIT, in_window = CHIPD__PLACE__INIT;
    on_device.space = CHIPD__SPACE__SPACE_DEVICE;
    on_device.buffer = tensor->buffer;
    on_device.offset = job->next_offset;
    if (call.chunk >= 0) {
        in_window.space = CHIPD__SPACE__SPACE_SHARED;
        in_window.buffer = worker->window->id;
        in_window.offset = (size_t)call.chunk * CHUNK_BYTES;
    }
    Chipd__Copy copy = CHIPD__COPY__INIT;
    copy.source = up ? &in_window : &on_device;
    copy.destination = up ? &on_device : &in_window;
    copy.size = call.size;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_COPY, &copy);
    size_t payload = call.chunk < 0 ? call.size : 0;
    struct frame frame;
    TRY(begin_call(worker, call, chipd__request__get_packed_size(&request), up ? payload : 0,
                   up ? 0 : payload, &frame));
    chipd__request__pack(&request, frame.head);
    if (up)
        host_pack(call.chunk < 0 ? frame.payload : chunk_bytes(worker, call.chunk), tensor->dtype,
                  &tensor->view, call.offset, call.size);
    worker->carrier->ops->commit(worker->carrier);
    job->next_offset += call.size;
    return CHIPD_OK;
}

static chipd_status send_run(chipd_job *job) {
    chipd_worker *worker = job->worker;
    struct frame frame;
    TRY(begin_call(worker, (struct call){.job = job, .kind = CALL_RUN, .chunk = -1}, job->head_size,
                   job->inline_up, job->inline_down, &frame));
    memcpy(frame.head, job->head, job->head_size);
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_read(tensor->tag))
            continue;
        host_pack(frame.payload, tensor->dtype, &tensor->view, 0, tensor->size);
        frame.payload += tensor->size;
    }
    worker->carrier->ops->commit(worker->carrier);
    return CHIPD_OK;
}

static chipd_status send_buffer_requests(chipd_job *job) {
    for (; job->next_tensor < job->tensor_count; job->next_tensor++)
        if (job->tensors[job->next_tensor].route == ROUTE_BULK)
            TRY(send_buffer_request(job, &job->tensors[job->next_tensor]));
    return CHIPD_OK;
}

/* Done when every chunk has been answered. */
static chipd_status send_chunks(chipd_job *job, bool (*moves)(chipd_direction)) {
    for (; !job->error.code && job->next_tensor < job->tensor_count; job->next_tensor++) {
        const struct job_tensor *tensor = &job->tensors[job->next_tensor];
        while (tensor->route == ROUTE_BULK && moves(tensor->tag) && job->next_offset < tensor->size)
            TRY(send_chunk(job, tensor));
        job->next_offset = 0;
    }
    return job->calls ? CHIPD_PENDING : CHIPD_OK;
}

/* ---- Stages ---- */

static chipd_status begin_job(chipd_job *job) {
    chipd_worker *worker = job->worker;
    uint64_t room = min_u64(MAX_BULK_AHEAD_BYTES, worker->info.device->memory_bytes / 4);
    if ((job->bulk_bytes && worker->bulk_bytes && worker->bulk_bytes + job->bulk_bytes > room) ||
        job_must_wait_to_begin(job))
        return CHIPD_PENDING;
    worker->bulk_bytes += job->bulk_bytes;
    return CHIPD_OK;
}

static void deliver_inline(chipd_job *job, const uint8_t *bytes) {
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_written(tensor->tag))
            continue;
        host_unpack(&tensor->view, bytes, tensor->dtype, 0, tensor->size);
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
        return send_chunks(job, is_read);
    case JOB_SENDING:
        return send_run(job);
    case JOB_RUNNING:
        return job->calls ? CHIPD_PENDING : CHIPD_OK;
    case JOB_HELD:
        return stop_holding(job);
    case JOB_DOWNLOADING:
        return send_chunks(job, is_written);
    default:
        return send_buffer_requests(job);
    }
}

static void queue_to_finish(chipd_job *job) {
    list_remove(&job->queue);
    list_append(&job->worker->finishing, &job->queue);
}

/* Takes the job as far as it goes. CHIPD_OK once it has left the queue that it was in. */
static chipd_status step(chipd_job *job) {
    for (;;) {
        TRY(complete_stage(job));
        if (job->stage == JOB_FREEING) {
            job_end(job);
            return CHIPD_OK;
        }
        job->stage = job->error.code && !job->calls ? JOB_FREEING : job->stage + 1;
        job->next_tensor = job->next_offset = 0;
        if (job->stage == JOB_RUNNING) {
            list_remove(&job->queue);
            return CHIPD_OK;
        }
    }
}

/* ---- Receiving ---- */

static chipd_status read_status(chipd_worker *worker, const struct frame *frame) {
    if (!frame->head_size)
        return CHIPD_OK;
    struct arena *scratch = &worker->scratch;
    arena_reset(scratch);
    void *head = arena_copy(scratch, frame->head, frame->head_size);
    if (!head)
        return FAIL_NO_MEMORY();
    Chipd__Reply *reply = NULL;
    TRY(codec_decode(scratch, &chipd__reply__descriptor, head, frame->head_size, &reply));
    return codec_reply_status(reply);
}

static chipd_status take_outputs(const struct call *call, const struct frame *frame) {
    chipd_job *job = call->job;
    bool download = call->kind == CALL_DOWNLOAD;
    size_t expected = call->kind == CALL_RUN ? job->inline_down : 0;
    if (frame->payload_size != (download && call->chunk < 0 ? call->size : expected))
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a reply's payload has the wrong size");
    if (download) {
        host_unpack(&call->tensor->view,
                    call->chunk < 0 ? frame->payload : chunk_bytes(job->worker, call->chunk),
                    call->tensor->dtype, call->offset, call->size);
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

static void fail_job(chipd_job *job, chipd_status status, bool names_run) {
    if (status == CHIPD_ERR_DATA_LOST) {
        status = FAIL(CHIPD_ERR_EXECUTOR_DIED, "the executor died while it held the run's tensors");
        names_run = false;
    }
    if (job->delivered) {
        error_prepend("its outputs arrived only in part");
        status = CHIPD_ERR_DELIVERY;
    }
    if (!names_run)
        error_prepend("run of %s", job->registration->label);
    error_save(&job->error, status);
}

static void take_reply(chipd_worker *worker, const struct call *call, const struct frame *frame) {
    chipd_job *job = call->job;
    if (call->chunk >= 0)
        worker->busy_chunks &= ~(1U << call->chunk);
    if (!job)
        return;
    job->calls--;
    chipd_status status = read_status(worker, frame);
    if (!status && !job->error.code)
        status = take_outputs(call, frame);
    /* The copies into a buffer that was refused fail too, and their replies may come first. */
    if (status && call->kind == CALL_CREATE)
        error_clear(&job->error);
    if (status)
        fail_job(job, status, call->kind == CALL_RUN);
    if (call->kind == CALL_RUN)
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
        if (call->kind == CALL_RUN)
            TRY(step_finishing(worker));
    }
    if (status != CHIPD_PENDING)
        return status;
    TRY(step_finishing(worker));
    if (lost)
        return LINK_LOST();
    LIST_EACH(job, &worker->unsent, chipd_job, queue)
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
        if (job->stage < JOB_RUNNING)
            fail_job(job, FAIL(CHIPD_ERR_UNREACHABLE, "%s, and it did not run", chipd_error()),
                     false);
        else if (job->stage != JOB_FREEING)
            fail_job(job, FAIL(CHIPD_ERR_OUTCOME_UNKNOWN, "%s; it may have run", chipd_error()),
                     false);
        job_end(job);
    }
    worker->leaving = true;
    bell_ring(worker->carrier->replies->bell);
}
