/* The public call that clears a mark. It is a job that counts as writing the tensor, so it keeps
 * its place among runs and copies. */
#include "client/lib/api/worker.h"
#include "client/lib/job/submit.h"
#include "proto/layout.h"

static chipd_status set_request(struct job_plan *plan, Chipd__Place place, uint64_t size) {
    Chipd__Span span = CHIPD__SPAN__INIT;
    span.place = &place;
    span.size = size;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_CLEAR_MARK, &span);
    return plan_set_request(plan, &request);
}

/* plan_clear_mark() is the job_planner for a struct operand. */
static chipd_status plan_clear_mark(chipd_job *job, const void *data) {
    const struct operand *operand = data;
    struct job_plan *plan = &job->plan;
    struct extent extent = operand->extent;
    uint64_t size = extent.end - extent.start;
    if (operand->worker) {
        plan_use_resident(plan, operand->buffer, operand->serial, true);
        uint64_t offset = extent.start - (uintptr_t)VIEW_ORIGIN;
        return set_request(plan, place_in(CHIPD__SPACE__SPACE_DEVICE, operand->buffer, offset),
                           size);
    }
    struct shared_buffer *shared = NULL;
    TRY(shared_memory_find(job->queue->shared, extent.start, size, &shared));
    /* Memory that the executor cannot reach is never marked, so the job has nothing to send. */
    if (!shared || !shared->id)
        return CHIPD_OK;
    TRY(plan_reserve_tensors(plan, 1));
    plan->tensors[plan->tensor_count++] = (struct job_tensor){
        .extent = extent, .tag = CHIPD_OUT, .route = ROUTE_SHARED, .shared = shared};
    plan->footprint.touched = extent;
    plan->footprint.contested = extent;
    uint64_t offset = extent.start - (uintptr_t)shared->start;
    return set_request(plan, place_in(CHIPD__SPACE__SPACE_SHARED, shared->id, offset), size);
}

chipd_status chipd_clear_mark(chipd_worker *worker, const chipd_tensor *tensor) {
    struct operand operand;
    TRY(worker_check(worker));
    TRY(operand_read(tensor, false, &operand));
    if (operand.worker && operand.worker != worker)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is a resident tensor of another connection");
    if (!view_count(&operand.view))
        return CHIPD_OK;
    return job_perform(&worker->jobs, plan_clear_mark, &operand);
}
