/* Jobs that are one plain request. */
#include "client/lib/api/request.h"

#include "client/lib/api/worker.h"
#include "client/lib/job/submit.h"

#include <string.h>

struct request_spec {
    Chipd__Request request;
    struct reply_copy *reply;
};

/* note_effects() tells the plan what the request changes on the worker. Freeing or naming a handle
 * counts as writing it, since an earlier job that is retried must find its handles as they were. */
static void note_effects(struct job_plan *plan, const Chipd__Request *request) {
    switch (request->body_case) {
    case CHIPD__REQUEST__BODY_FREE_BUFFER:
        plan_use_resident(plan, request->free_buffer->id, 0, true);
        break;
    case CHIPD__REQUEST__BODY_NAME_BUFFER:
        plan_use_resident(plan, request->name_buffer->id, 0, true);
        break;
    case CHIPD__REQUEST__BODY_REMOVE_NAME:
        plan->changes_worker = true;
        break;
    default:
        break;
    }
}

static chipd_status plan_request(chipd_job *job, const void *data) {
    const struct request_spec *spec = data;
    note_effects(&job->plan, &spec->request);
    job->plan.reply_copy = spec->reply;
    TRY(codec_reply_payload(&spec->request, &job->plan.inline_down));
    return plan_set_request(&job->plan, &spec->request);
}

chipd_status executor_ask(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                          struct reply_copy *reply) {
    TRY(worker_check(worker));
    struct request_spec spec = {.request = codec_request(kind, body), .reply = reply};
    return job_perform(&worker->jobs, plan_request, &spec);
}

chipd_status executor_ask_in_parts(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                                   uint64_t *offset, uint8_t **bytes, size_t *size) {
    for (;;) {
        if (*size > CHIPD_MAX_CALLABLE_BYTES)
            return FAIL(CHIPD_ERR_LIMIT, "the worker's answer is over the limit of %zu bytes",
                        CHIPD_MAX_CALLABLE_BYTES);
        CLEANUP(arena_release) struct arena scratch = {0};
        struct reply_copy reply = {.arena = &scratch};
        *offset = *size;
        TRY(executor_ask(worker, kind, body, &reply));
        size_t part_size = reply.frame.payload_size;
        uint8_t *larger = realloc(*bytes, *size + part_size + 1);
        if (!larger)
            return FAIL_NO_MEMORY();
        *bytes = larger;
        memcpy(larger + *size, reply.frame.payload, part_size);
        *size += part_size;
        if (part_size != MAX_PAYLOAD_BYTES)
            return CHIPD_OK;
    }
}

void executor_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body) {
    if (worker_check(worker))
        return;
    struct request_spec spec = {.request = codec_request(kind, body)};
    chipd_job *detached;
    job_submit(&worker->jobs, plan_request, &spec, JOB_DETACHED, &detached);
}
