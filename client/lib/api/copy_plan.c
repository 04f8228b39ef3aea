/* A copy is one request if the executor can reach both tensors. Otherwise it is all chunks. */
#include "client/lib/api/copy_plan.h"

#include "client/lib/job/copy_message.h"
#include "proto/layout.h"

static Chipd__Place place_of(const struct operand *resident) {
    return place_in(CHIPD__SPACE__SPACE_DEVICE, resident->buffer, resident_offset(&resident->view));
}

static void use_if_resident(struct job_plan *plan, const struct operand *operand, bool writes) {
    if (operand->worker)
        plan_use_resident(plan, operand->buffer, operand->serial, writes);
}

static chipd_status plan_one_request(struct job_plan *plan, Chipd__Place destination,
                                     const struct view *to, Chipd__Place source,
                                     const struct view *from) {
    struct copy_message message;
    copy_message_init(&message, destination, to, source, from);
    return plan_set_request(plan, &message.request);
}

/* plan_with_host() plans a copy of which one side is in the caller's memory. */
static chipd_status plan_with_host(struct job_plan *plan, const struct shared_memory *memory,
                                   const struct copy_spec *spec) {
    bool is_upload = spec->to->worker != NULL;
    const struct operand *host = is_upload ? spec->from : spec->to;
    const struct operand *resident = is_upload ? spec->to : spec->from;
    TRY(plan_reserve_tensors(plan, 1));
    struct view remote = resident->view;
    TRY(view_keep(plan->arena, &remote));
    struct job_tensor *tensor = NULL;
    Chipd__Place place;
    TRY(plan_add_tensor(plan, memory, host, is_upload ? CHIPD_IN : CHIPD_OUT, &remote, &tensor,
                        &place));
    if (tensor->route != ROUTE_SHARED) {
        tensor->route = ROUTE_RESIDENT;
        tensor->buffer = resident->buffer;
        plan->wants_window = tensor->size > MAX_INLINE_BYTES;
        return CHIPD_OK;
    }
    if (is_upload)
        return plan_one_request(plan, place_of(resident), &remote, place, &host->view);
    return plan_one_request(plan, place, &host->view, place_of(resident), &remote);
}

chipd_status plan_copy(chipd_job *job, const void *data) {
    const struct copy_spec *spec = data;
    struct job_plan *plan = &job->plan;
    job->owner.user_data = spec->user_data;
    use_if_resident(plan, spec->to, true);
    use_if_resident(plan, spec->from, false);
    if (!view_count(&spec->to->view))
        return CHIPD_OK;
    if (!spec->to->worker || !spec->from->worker)
        return plan_with_host(plan, job->queue->shared, spec);
    return plan_one_request(plan, place_of(spec->to), &spec->to->view, place_of(spec->from),
                            &spec->from->view);
}

chipd_status plan_fill(chipd_job *job, const void *data) {
    const struct copy_spec *spec = data;
    struct job_plan *plan = &job->plan;
    const struct view *from = &spec->from->view;
    use_if_resident(plan, spec->to, true);
    /* Only the one element travels, inline. The executor repeats it. */
    struct view element = {.data = from->data, .type = from->type};
    plan->inline_up = type_size(element.type);
    TRY(plan_reserve_tensors(plan, 1));
    plan->tensors[plan->tensor_count++] = (struct job_tensor){.view = element,
                                                              .remote = element,
                                                              .size = plan->inline_up,
                                                              .tag = CHIPD_IN,
                                                              .route = ROUTE_INLINE};
    struct copy_message message;
    copy_message_init(&message, place_of(spec->to), &spec->to->view,
                      place_in(CHIPD__SPACE__SPACE_PAYLOAD, 0, 0), from);
    message.copy.size = plan->inline_up;
    return plan_set_request(plan, &message.request);
}
