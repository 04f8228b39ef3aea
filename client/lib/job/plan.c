/* What plans have in common: adding the caller's tensors to a job, and packing its request. */
#include "client/lib/job/job.h"
#include "core/tensor/copy.h"
#include "proto/layout.h"

/* Below this, converting here is faster than a second command on the device. */
#define MIN_WORKER_CONVERTED_BYTES MIB
/* The gaps of an input cross the bus too, which is that much faster than packing. */
#define MAX_SPREAD 4

static void widen(struct extent *extent, struct extent more) {
    *extent = (struct extent){extent->end ? min_u64(extent->start, more.start) : more.start,
                              max_u64(extent->end, more.end)};
}

static bool worker_takes_it_in_place(const struct job_tensor *tensor) {
    if (!tensor->shared || !tensor->shared->id)
        return false;
    if (copy_is_flat(&tensor->remote, &tensor->view))
        return true;
    uint64_t bytes = view_count(&tensor->view) * type_size(tensor->view.type);
    uint64_t reach = tensor->extent.end - tensor->extent.start;
    return bytes >= MIN_WORKER_CONVERTED_BYTES &&
           (is_written(tensor->tag) ? reach == bytes : reach / MAX_SPREAD <= bytes);
}

chipd_status job_add_tensor(chipd_job *job, const struct operand *operand, chipd_direction tag,
                            const struct view *remote, struct job_tensor **out,
                            Chipd__Place *place) {
    struct job_tensor *tensor = *out = &job->tensors[job->tensor_count++];
    *tensor = (struct job_tensor){operand->view, operand->extent, *remote,
                                  view_count(remote) * type_size(remote->type), tag};
    /* The caller's may change as soon as the job is submitted. */
    TRY(view_keep(&job->arena, &tensor->view));
    tensor->remote.shape = tensor->view.shape;
    TRY(shared_find(job->worker, tensor->extent.start, tensor->extent.end - tensor->extent.start,
                    &tensor->shared));
    if (worker_takes_it_in_place(tensor)) {
        tensor->route = ROUTE_SHARED;
        *place = place_in(CHIPD__SPACE__SPACE_SHARED, tensor->shared->id,
                          (uint64_t)(tensor->view.data - tensor->shared->start));
    }
    widen(&job->touched, tensor->extent);
    if (is_written(tag) || tensor->route == ROUTE_SHARED)
        widen(&job->contested, tensor->extent);
    return CHIPD_OK;
}

chipd_status job_set_request(chipd_job *job, const Chipd__Request *request) {
    job->head_size = chipd__request__get_packed_size(request);
    TRY(codec_check_size(job->head_size + 2 * MAX_TRAILER_BYTES, job->inline_up));
    job->bare_head_size = job->head_size;
    job->head = arena_alloc(&job->arena, job->head_size);
    if (!job->head)
        return FAIL_NO_MEMORY();
    chipd__request__pack(request, job->head);
    return CHIPD_OK;
}

/* A request, and where its reply goes. */
struct question {
    Chipd__Request request;
    struct answer *answer;
};

static chipd_status plan_question(chipd_job *job, const void *data) {
    const struct question *question = data;
    const Chipd__Request *request = &question->request;
    /* A job that starts over must find its handles as they were. */
    if (request->body_case == CHIPD__REQUEST__BODY_FREE_BUFFER)
        job_use_resident(job, resident_bits(request->free_buffer->id, 0), true);
    if (request->body_case == CHIPD__REQUEST__BODY_NAME_BUFFER)
        job_use_resident(job, resident_bits(request->name_buffer->id, 0), true);
    job->changes_worker = request->body_case == CHIPD__REQUEST__BODY_REMOVE_NAME ||
                          request->body_case == CHIPD__REQUEST__BODY_CLEAR_MARK;
    job->answer = question->answer;
    TRY(codec_reply_payload(&question->request, &job->inline_down));
    return job_set_request(job, &question->request);
}

chipd_status job_ask(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                     struct answer *answer) {
    return job_perform(worker, plan_question,
                       &(struct question){codec_request(kind, body), answer});
}

chipd_status job_ask_in_parts(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                              uint64_t *offset, uint8_t **bytes, size_t *size) {
    for (size_t got = MAX_PAYLOAD_BYTES; got == MAX_PAYLOAD_BYTES; *size += got) {
        CLEANUP(arena_release) struct arena scratch = {0};
        struct answer answer = {.arena = &scratch};
        *offset = *size;
        if (*size > CHIPD_MAX_CALLABLE_BYTES)
            return FAIL(CHIPD_ERR_LIMIT, "the worker's answer is over the limit of %zu bytes",
                        CHIPD_MAX_CALLABLE_BYTES);
        TRY(job_ask(worker, kind, body, &answer));
        got = answer.frame.payload_size;
        uint8_t *larger = realloc(*bytes, *size + got + 1);
        if (!larger)
            return FAIL_NO_MEMORY();
        *bytes = larger;
        memcpy(larger + *size, answer.frame.payload, got);
    }
    return CHIPD_OK;
}

void job_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body) {
    job_submit(worker, plan_question, &(struct question){codec_request(kind, body)}, JOB_DETACHED,
               &(chipd_job *){NULL});
}
