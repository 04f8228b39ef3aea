/* The public call that clears a mark. It is a job that counts as writing the tensor, so it keeps
 * its place among runs and copies. */
#include "client/lib/job/job.h"
#include "proto/layout.h"

static chipd_status plan_clearing(chipd_job *job, const void *data) {
    const struct operand *operand = data;
    uint64_t size = operand->extent.end - operand->extent.start;
    Chipd__Place place = place_in(CHIPD__SPACE__SPACE_DEVICE, operand->buffer,
                                  operand->extent.start - (uintptr_t)VIEW_ORIGIN);
    if (operand->worker) {
        job_use_resident(job, resident_bits(operand->buffer, operand->serial), true);
    } else {
        struct shared *shared = NULL;
        TRY(shared_find(job->worker, operand->extent.start, size, &shared));
        /* The caller's ordinary memory is never marked. */
        if (!shared || !shared->id)
            return CHIPD_OK;
        struct job_tensor tensor = {
            .extent = operand->extent, .tag = CHIPD_OUT, .route = ROUTE_SHARED, .shared = shared};
        if (!(job->tensors = arena_copy(&job->arena, &tensor, sizeof tensor)))
            return FAIL_NO_MEMORY();
        job->tensor_count = 1;
        job->touched = job->contested = operand->extent;
        place = place_in(CHIPD__SPACE__SPACE_SHARED, shared->id,
                         operand->extent.start - (uintptr_t)shared->start);
    }
    Chipd__Span span = CHIPD__SPAN__INIT;
    span.place = &place;
    span.size = size;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_CLEAR_MARK, &span);
    return job_set_request(job, &request);
}

chipd_status chipd_clear_mark(chipd_worker *worker, const chipd_tensor *tensor) {
    struct operand operand;
    TRY(worker_check(worker));
    TRY(operand_read(tensor, false, &operand));
    if (operand.worker && operand.worker != worker)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is a resident tensor of another connection");
    return view_count(&operand.view) ? job_perform(worker, plan_clearing, &operand) : CHIPD_OK;
}
