/* The public calls that copy, wherever the two tensors are. */
#include "core/tensor/copy.h"

#include "client/lib/api/copy_plan.h"
#include "client/lib/api/worker.h"
#include "core/tensor/view_overlap.h"

#include <inttypes.h>
#include <string.h>

/* Between two workers, one part of this size comes down while the one before goes up. */
#define RELAYED_BYTES (16 * MIB)

static chipd_status read_operands(const chipd_tensor *destination, const chipd_tensor *source,
                                  struct operand *to, struct operand *from) {
    TRY_IN(operand_read(destination, true, to), "the destination");
    TRY_IN(operand_read(source, false, from), "the source");
    return copy_check(&to->view, &from->view);
}

static chipd_status copy_on_host(const struct view *to, const struct view *from) {
    if (!views_overlap(to, from)) {
        copy_views(to, from, COPY_IS_LAST);
        return CHIPD_OK;
    }
    size_t size = view_count(from) * type_size(from->type);
    if (copy_is_flat(to, from)) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): views that overlap have data
        memmove(to->data, from->data, size);
        return CHIPD_OK;
    }
    void *staging = malloc(size);
    if (!staging)
        return FAIL_NO_MEMORY();
    host_pack(staging, from->type, from, COPY_IS_LAST);
    host_unpack(to, staging, from->type, COPY_IS_LAST);
    free(staging);
    return CHIPD_OK;
}

/* ---- Between two workers ---- */

/* finish_upload() waits for the job, if there is one, and destroys it. */
static chipd_status finish_upload(chipd_job **job) {
    chipd_status status = *job ? chipd_job_wait(*job, CHIPD_FOREVER) : CHIPD_OK;
    chipd_job_destroy(*job);
    *job = NULL;
    return status;
}

/* relay_parts() moves up to `part_count` elements at a time through the two halves of `staging` in
 * turn. After a failure, the caller destroys `*upload`. */
static chipd_status relay_parts(const struct operand *to, const struct operand *from,
                                uint8_t *staging, uint64_t part_count, chipd_job **upload) {
    uint64_t total = view_count(&to->view);
    size_t half_size = part_count * type_size(from->view.type);
    uint64_t first = 0;
    for (size_t part = 0; first < total; part++) {
        struct box to_box, from_box;
        uint64_t count = view_cut(&to->view, first, part_count, &to_box);
        view_cut(&from->view, first, part_count, &from_box);
        struct operand to_part = *to;
        to_part.view = to_box.view;
        struct operand from_part = *from;
        from_part.view = from_box.view;
        struct operand staged = {.view = {.data = staging + (part % 2) * half_size,
                                          .type = from->view.type,
                                          .rank = to->view.rank,
                                          .shape = to_box.shape}};
        TRY(view_measure(&staged.view, &staged.extent));

        struct copy_spec down = {.to = &staged, .from = &from_part};
        TRY(job_perform(&from->worker->jobs, plan_copy, &down));
        TRY(finish_upload(upload));
        struct copy_spec up = {.to = &to_part, .from = &staged};
        TRY(job_submit(&to->worker->jobs, plan_copy, &up, JOB_INTERNAL, upload));
        first += count;
    }
    return finish_upload(upload);
}

static chipd_status copy_between_workers(const struct operand *to, const struct operand *from) {
    uint64_t total = view_count(&to->view);
    if (!total)
        return CHIPD_OK;
    TRY(fork_check());
    /* Two connections can have one tensor open, and then all of the source is read first. */
    bool is_overlapping =
        to->serial && to->serial == from->serial && views_overlap(&to->view, &from->view);
    uint64_t element_size = type_size(from->view.type);
    uint64_t part_count = is_overlapping ? total : min_u64(total, RELAYED_BYTES / element_size);
    size_t halves = part_count < total ? 2 : 1;
    uint8_t *staging = malloc(halves * part_count * element_size);
    if (!staging)
        return FAIL_NO_MEMORY();
    chipd_job *upload = NULL;
    chipd_status status = relay_parts(to, from, staging, part_count, &upload);
    chipd_job_destroy(upload);
    free(staging);
    /* What was delivered in part went to the staging buffer, not to the caller's memory. */
    return status == CHIPD_ERR_DELIVERY ? CHIPD_ERR_DATA_LOST : status;
}

/* ---- The calls ---- */

static bool on_two_workers(const struct operand *to, const struct operand *from) {
    return to->worker && from->worker && to->worker != from->worker;
}

/* worker_of() returns the worker of a copy that has just one. */
static chipd_worker *worker_of(const struct operand *to, const struct operand *from) {
    return to->worker ? to->worker : from->worker;
}

chipd_status chipd_copy(const chipd_tensor *destination, const chipd_tensor *source) {
    struct operand to, from;
    TRY(read_operands(destination, source, &to, &from));
    if (!to.worker && !from.worker)
        return copy_on_host(&to.view, &from.view);
    if (on_two_workers(&to, &from))
        return copy_between_workers(&to, &from);
    TRY(fork_check());
    struct copy_spec spec = {.to = &to, .from = &from};
    return job_perform(&worker_of(&to, &from)->jobs, plan_copy, &spec);
}

chipd_status chipd_copy_submit(const chipd_tensor *destination, const chipd_tensor *source,
                               void *user_data, chipd_job **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the job");
    *out = NULL;
    struct operand to, from;
    TRY(read_operands(destination, source, &to, &from));
    if ((!to.worker && !from.worker) || on_two_workers(&to, &from))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "a job belongs to one worker, and this copy has %s; use chipd_copy()",
                    to.worker ? "two" : "none");
    TRY(fork_check());
    struct copy_spec spec = {.to = &to, .from = &from, .user_data = user_data};
    return job_submit(&worker_of(&to, &from)->jobs, plan_copy, &spec, JOB_REPORTED, out);
}

/* select_elements() describes `*count` of the resident's elements as a vector, which borrows
 * `count`. */
static chipd_status select_elements(chipd_resident *resident, uint64_t offset, const int64_t *count,
                                    chipd_tensor *out) {
    if (!resident)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is NULL");
    *out = resident->tensor;
    uint64_t element = type_size((struct type){out->dtype, out->record});
    if (!range_inside(offset, (uint64_t)*count, resident->info.bytes / element))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "%" PRIu64 " elements from %" PRIu64 " on reach outside its %" PRIu64,
                    (uint64_t)*count, offset, resident->info.bytes / element);
    out->rank = 1;
    out->shape = count;
    out->offset = offset * element;
    return CHIPD_OK;
}

chipd_status chipd_copy_elements(chipd_resident *destination, uint64_t destination_offset,
                                 chipd_resident *source, uint64_t source_offset, uint64_t count) {
    chipd_tensor to, from;
    int64_t shape = (int64_t)count;
    TRY_IN(select_elements(destination, destination_offset, &shape, &to), "the destination");
    TRY_IN(select_elements(source, source_offset, &shape, &from), "the source");
    return chipd_copy(&to, &from);
}

chipd_status chipd_fill(const chipd_tensor *destination, const chipd_tensor *value) {
    static const int64_t zero_strides[CHIPD_MAX_RANK];
    struct operand to, from;
    TRY_IN(operand_read(destination, true, &to), "the destination");
    TRY_IN(operand_read(value, false, &from), "the value");
    if (from.worker || view_count(&from.view) != 1)
        return FAIL(CHIPD_ERR_ARGUMENT, "the value must be one element in the caller's memory");
    TRY(copy_check_types(to.view.type, from.view.type));
    if (!view_count(&to.view))
        return CHIPD_OK;
    CLEANUP(arena_release) struct arena scratch = {0};
    uint8_t *element = arena_alloc(&scratch, type_size(to.view.type));
    if (!element)
        return FAIL_NO_MEMORY();
    host_pack(element, to.view.type, &from.view, COPY_IS_LAST);
    from.view = (struct view){.data = element,
                              .type = to.view.type,
                              .rank = to.view.rank,
                              .shape = to.view.shape,
                              .strides = zero_strides};
    if (!to.worker) {
        copy_views(&to.view, &from.view, COPY_IS_LAST);
        return CHIPD_OK;
    }
    TRY(fork_check());
    struct copy_spec spec = {.to = &to, .from = &from};
    return job_perform(&to.worker->jobs, plan_fill, &spec);
}
