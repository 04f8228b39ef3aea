/* What all planners have in common: adding tensors to a plan, and packing its request. */
#include "client/lib/job/plan.h"

#include "core/callable/signature.h"
#include "proto/layout.h"

/* Below this size, converting a tensor here is faster than a second command on the device. */
#define MIN_WORKER_CONVERTED_BYTES MIB
/* The gaps of a strided input cross the bus too, which is this many times faster than packing. */
#define MAX_SPREAD 4

static void widen(struct extent *extent, struct extent more) {
    extent->start = extent->end ? min_u64(extent->start, more.start) : more.start;
    extent->end = max_u64(extent->end, more.end);
}

static bool suits_shared_route(const struct job_tensor *tensor) {
    if (!tensor->shared || !tensor->shared->id)
        return false;
    if (copy_is_flat(&tensor->remote, &tensor->view))
        return true;
    uint64_t bytes = view_count(&tensor->view) * type_size(tensor->view.type);
    if (bytes < MIN_WORKER_CONVERTED_BYTES)
        return false;
    uint64_t span = tensor->extent.end - tensor->extent.start;
    return is_written(tensor->tag) ? span == bytes : span / MAX_SPREAD <= bytes;
}

chipd_status plan_reserve_tensors(struct job_plan *plan, size_t count) {
    plan->tensors = arena_alloc(plan->arena, count * sizeof *plan->tensors);
    return plan->tensors ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status plan_add_tensor(struct job_plan *plan, const struct shared_memory *memory,
                             const struct operand *operand, chipd_direction tag,
                             const struct view *remote, struct job_tensor **out,
                             Chipd__Place *place) {
    struct job_tensor *tensor = &plan->tensors[plan->tensor_count++];
    *out = tensor;
    *tensor = (struct job_tensor){.view = operand->view,
                                  .extent = operand->extent,
                                  .remote = *remote,
                                  .size = view_count(remote) * type_size(remote->type),
                                  .tag = tag,
                                  .route = ROUTE_INLINE};
    /* The caller may change its shape and strides as soon as the job is submitted. */
    TRY(view_keep(plan->arena, &tensor->view));
    tensor->remote.shape = tensor->view.shape;
    TRY(shared_memory_find(memory, tensor->extent.start, tensor->extent.end - tensor->extent.start,
                           &tensor->shared));
    if (suits_shared_route(tensor)) {
        tensor->route = ROUTE_SHARED;
        *place = place_in(CHIPD__SPACE__SPACE_SHARED, tensor->shared->id,
                          (uint64_t)(tensor->view.data - tensor->shared->start));
    }
    widen(&plan->footprint.touched, tensor->extent);
    if (is_written(tag) || tensor->route == ROUTE_SHARED)
        widen(&plan->footprint.contested, tensor->extent);
    return CHIPD_OK;
}

void plan_use_resident(struct job_plan *plan, uint64_t buffer, uint64_t serial, bool writes) {
    /* The low bit stands for the handle. The high one is the same for all handles of a tensor. */
    uint64_t bits = UINT64_C(1) << (buffer % 32);
    if (serial)
        bits |= UINT64_C(1) << (32 + (serial >> 8) % 32);
    plan->footprint.residents_used |= bits;
    if (writes)
        plan->footprint.residents_written |= bits;
}

chipd_status plan_set_request(struct job_plan *plan, const Chipd__Request *request) {
    plan->head_size = chipd__request__get_packed_size(request);
    /* A retry may add one trailer to the head, and the transport another. */
    TRY(codec_check_size(plan->head_size + 2 * MAX_TRAILER_BYTES, plan->inline_up));
    plan->head = arena_alloc(plan->arena, plan->head_size);
    if (!plan->head)
        return FAIL_NO_MEMORY();
    chipd__request__pack(request, plan->head);
    return CHIPD_OK;
}

bool plan_writes_in_place(const struct job_plan *plan) {
    for (size_t i = 0; i < plan->tensor_count; i++)
        if (plan->tensors[i].route == ROUTE_SHARED && is_written(plan->tensors[i].tag))
            return true;
    return plan->footprint.residents_written != 0;
}

bool plan_overwrites_inputs(const struct job_plan *plan) {
    const struct job_tensor *end = plan->tensors + plan->tensor_count;
    for (const struct job_tensor *input = plan->tensors; input < end; input++)
        for (const struct job_tensor *output = plan->tensors; output < end; output++)
            if (is_read(input->tag) && is_written(output->tag) &&
                extents_overlap(input->extent, output->extent))
                return true;
    return false;
}
