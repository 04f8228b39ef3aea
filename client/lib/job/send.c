/* Writing a job's calls into the transport. */
#include "client/lib/job/send.h"

#include "client/lib/job/copy_message.h"
#include "core/callable/signature.h"
#include "proto/layout.h"

#include <string.h>

/* begin_call() takes a free call and room in the transport. The caller fills the frame, and must
 * then call commit_call(). */
static chipd_status begin_call(struct job_queue *queue, const struct call *wanted,
                               struct transport_request *request, struct frame *frame) {
    struct transport *transport = queue->connection->transport;
    struct call *call = LIST_HEAD_OF(&queue->free_calls, struct call, link);
    if (!call)
        return CHIPD_PENDING;
    request->cookie = call;
    TRY(transport->ops->begin(transport, request, frame));
    list_remove(&call->link);
    *call = *wanted;
    if (call->job)
        call->job->progress.call_count++;
    if (call->window_chunk != NO_CHUNK)
        window_take_chunk(queue->shared, call->window_chunk);
    return CHIPD_OK;
}

/* commit_call() returns the request's tag. */
static uint64_t commit_call(struct job_queue *queue) {
    struct transport *transport = queue->connection->transport;
    return transport->ops->commit(transport);
}

/* ---- Temporary buffers ---- */

static chipd_status send_buffer_call(struct job_queue *queue, const struct call *call,
                                     Chipd__Request__BodyCase kind, Chipd__Buffer *body) {
    Chipd__Request message = codec_request(kind, body);
    struct transport_request request = {.head_size = chipd__request__get_packed_size(&message)};
    struct frame frame;
    TRY(begin_call(queue, call, &request, &frame));
    chipd__request__pack(&message, frame.head);
    commit_call(queue);
    return CHIPD_OK;
}

/* next_bulk_tensor() moves the job's progress on to a tensor with ROUTE_BULK, or returns NULL. */
static const struct job_tensor *next_bulk_tensor(chipd_job *job) {
    for (; job->progress.next_tensor < job->plan.tensor_count; job->progress.next_tensor++)
        if (job->plan.tensors[job->progress.next_tensor].route == ROUTE_BULK)
            return &job->plan.tensors[job->progress.next_tensor];
    return NULL;
}

chipd_status job_send_creates(chipd_job *job) {
    for (const struct job_tensor *tensor = next_bulk_tensor(job); tensor;
         tensor = next_bulk_tensor(job)) {
        Chipd__Buffer body = CHIPD__BUFFER__INIT;
        body.id = tensor->buffer;
        body.size = tensor->size;
        body.is_temporary = true;
        struct call call = {.kind = CALL_CREATE, .job = job, .window_chunk = NO_CHUNK};
        TRY(send_buffer_call(job->queue, &call, CHIPD__REQUEST__BODY_CREATE_BUFFER, &body));
        job->progress.next_tensor++;
    }
    return CHIPD_OK;
}

chipd_status job_send_frees(chipd_job *job) {
    for (const struct job_tensor *tensor = next_bulk_tensor(job); tensor;
         tensor = next_bulk_tensor(job)) {
        Chipd__Buffer body = CHIPD__BUFFER__INIT;
        body.id = tensor->buffer;
        struct call call = {.kind = CALL_FREE, .window_chunk = NO_CHUNK};
        TRY(send_buffer_call(job->queue, &call, CHIPD__REQUEST__BODY_FREE_BUFFER, &body));
        job->progress.next_tensor++;
    }
    return CHIPD_OK;
}

/* ---- Chunks ---- */

/* describe_chunk() builds the copy between a part of the device buffer and its dense form, which
 * lies in the window or in the payload. */
static void describe_chunk(struct copy_message *message, const struct shared_memory *memory,
                           const struct call *call, const struct view *remote,
                           const struct view *dense) {
    Chipd__Space space = call->tensor->route == ROUTE_BULK ? CHIPD__SPACE__SPACE_TEMPORARY
                                                           : CHIPD__SPACE__SPACE_DEVICE;
    Chipd__Place on_device = place_in(space, call->tensor->buffer, resident_offset(remote));
    Chipd__Place on_host = place_in(CHIPD__SPACE__SPACE_PAYLOAD, 0, 0);
    if (call->window_chunk != NO_CHUNK)
        on_host = place_in(CHIPD__SPACE__SPACE_SHARED, memory->window->id,
                           (size_t)call->window_chunk * CHUNK_BYTES);
    if (call->kind == CALL_UPLOAD)
        copy_message_init(message, on_device, remote, on_host, dense);
    else
        copy_message_init(message, on_host, dense, on_device, remote);
}

static void pack_chunk(const struct call *call, uint8_t *bytes) {
    struct box part;
    view_cut(&call->tensor->view, call->first, call->count, &part);
    host_pack(bytes, call->tensor->remote.type, &part.view, call_outlook(call));
}

static chipd_status send_next_chunk(chipd_job *job, const struct job_tensor *tensor) {
    struct job_queue *queue = job->queue;
    bool is_upload = job->state == JOB_UPLOADING && is_read(tensor->tag);
    bool in_window = queue->shared->window && job->plan.wants_window;
    struct call call = {.kind = is_upload ? CALL_UPLOAD : CALL_DOWNLOAD,
                        .job = job,
                        .tensor = tensor,
                        .first = job->progress.next_element,
                        .window_chunk = NO_CHUNK};
    if (in_window) {
        call.window_chunk = window_find_free_chunk(queue->shared);
        if (call.window_chunk < 0)
            return CHIPD_PENDING;
    }
    struct type type = tensor->remote.type;
    uint64_t max_count = (in_window ? CHUNK_BYTES : MAX_PAYLOAD_BYTES) / type_size(type);
    struct box part;
    call.count = view_cut(&tensor->remote, call.first, max_count, &part);
    struct view dense = {.type = type, .rank = part.view.rank, .shape = part.shape};
    struct copy_message message;
    describe_chunk(&message, queue->shared, &call, &part.view, &dense);

    struct transport_request request = {.head_size =
                                            chipd__request__get_packed_size(&message.request)};
    if (!in_window && is_upload)
        request.payload_size = message.copy.size;
    else if (!in_window)
        request.reply_payload_size = message.copy.size;
    struct frame frame;
    TRY(begin_call(queue, &call, &request, &frame));
    chipd__request__pack(&message.request, frame.head);
    if (is_upload)
        pack_chunk(&call, in_window ? window_chunk_bytes(queue->shared, call.window_chunk)
                                    : frame.payload);
    commit_call(queue);
    job->progress.next_element += call.count;
    return CHIPD_OK;
}

/* has_chunks_now() says whether the tensor moves in chunks in the job's present state. */
static bool has_chunks_now(const chipd_job *job, const struct job_tensor *tensor) {
    if (job->state == JOB_DOWNLOADING)
        return tensor->route == ROUTE_BULK && is_written(tensor->tag);
    return tensor->route == ROUTE_RESIDENT || (tensor->route == ROUTE_BULK && is_read(tensor->tag));
}

chipd_status job_send_chunks(chipd_job *job) {
    struct job_progress *progress = &job->progress;
    while (!job->error.code && progress->next_tensor < job->plan.tensor_count) {
        const struct job_tensor *tensor = &job->plan.tensors[progress->next_tensor];
        while (has_chunks_now(job, tensor) && progress->next_element < view_count(&tensor->view))
            TRY(send_next_chunk(job, tensor));
        progress->next_tensor++;
        progress->next_element = 0;
    }
    return CHIPD_OK;
}

uint64_t job_chunk_bytes(const chipd_job *job) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < job->plan.tensor_count; i++)
        if (has_chunks_now(job, &job->plan.tensors[i]))
            bytes += job->plan.tensors[i].size;
    return bytes;
}

/* ---- The main request ---- */

static void pack_inline_inputs(const struct job_plan *plan, uint8_t *payload) {
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct job_tensor *tensor = &plan->tensors[i];
        if (tensor->route != ROUTE_INLINE || !is_read(tensor->tag))
            continue;
        host_pack(payload, tensor->remote.type, &tensor->view, COPY_IS_LAST);
        payload += tensor->size;
    }
}

chipd_status job_send_main(chipd_job *job) {
    const struct job_plan *plan = &job->plan;
    struct transport_request request = {.head_size = plan->head_size + job->retry.trailer_size,
                                        .payload_size = plan->inline_up,
                                        .reply_payload_size = plan->inline_down,
                                        .since = plan->since};
    if (plan->registration && plan->registration->prints)
        request.reply_payload_size += PRINTED_ROOM_BYTES;
    struct call call = {.kind = CALL_MAIN, .job = job, .window_chunk = NO_CHUNK};
    struct frame frame;
    TRY(begin_call(job->queue, &call, &request, &frame));
    memcpy(frame.head, plan->head, plan->head_size);
    if (job->retry.trailer_size)
        memcpy(frame.head + plan->head_size, job->retry.trailer, job->retry.trailer_size);
    pack_inline_inputs(plan, frame.payload);
    job->progress.tag = commit_call(job->queue);
    return CHIPD_OK;
}
