/* The public calls that copy, wherever the two tensors are. */
#include "core/tensor/copy.h"

#include "core/tensor/view_overlap.h"
#include "client/lib/job/job.h"

#include <inttypes.h>
#include <string.h>

/* Between two workers, one part of this size comes down while the one before goes up. */
#define RELAYED_BYTES (16 * MIB)

static chipd_status read_both(const chipd_tensor *destination, const chipd_tensor *source,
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
    void *between = malloc(size);
    if (!between)
        return FAIL_NO_MEMORY();
    host_pack(between, from->type, from, COPY_IS_LAST);
    host_unpack(to, between, from->type, COPY_IS_LAST);
    free(between);
    return CHIPD_OK;
}

/* ---- Between two workers ---- */

static chipd_status finish_part(chipd_job **job) {
    chipd_status status = *job ? chipd_job_wait(*job, CHIPD_FOREVER) : CHIPD_OK;
    chipd_job_destroy(*job);
    *job = NULL;
    return status;
}

static chipd_status relay_parts(const struct operand *to, const struct operand *from, uint8_t *room,
                                uint64_t most, chipd_job **upload) {
    uint64_t total = view_count(&to->view);
    for (uint64_t first = 0, turn = 0, count; first < total; first += count, turn ^= 1) {
        struct box to_box, from_box;
        struct operand to_part = *to, from_part = *from, between = {.flags = 0};
        count = view_cut(&to->view, first, most, &to_box);
        view_cut(&from->view, first, most, &from_box);
        to_part.view = to_box.view;
        from_part.view = from_box.view;
        between.view = (struct view){room + turn * most * type_size(from->view.type),
                                     from->view.type, false, to->view.rank, to_box.shape};
        TRY(view_measure(&between.view, &between.extent));
        TRY(job_perform(from->worker, job_plan_copy, &(struct copy_order){&between, &from_part}));
        TRY(finish_part(upload));
        TRY(job_submit(to->worker, job_plan_copy, &(struct copy_order){&to_part, &between},
                       JOB_HIDDEN, upload));
    }
    return finish_part(upload);
}

static chipd_status copy_between_workers(const struct operand *to, const struct operand *from) {
    uint64_t total = view_count(&to->view), element = type_size(from->view.type);
    /* Two connections can have one tensor open, and then all of the source is read first. */
    bool overlapping =
        to->serial && to->serial == from->serial && views_overlap(&to->view, &from->view);
    uint64_t most = overlapping ? total : min_u64(total, RELAYED_BYTES / element);
    if (!total)
        return CHIPD_OK;
    uint8_t *room = malloc((most < total ? 2 : 1) * most * element);
    if (!room)
        return FAIL_NO_MEMORY();
    chipd_job *upload = NULL;
    chipd_status status = relay_parts(to, from, room, most, &upload);
    chipd_job_destroy(upload);
    free(room);
    /* None of the caller's memory has changed. */
    return status == CHIPD_ERR_DELIVERY ? CHIPD_ERR_DATA_LOST : status;
}

/* ---- The calls ---- */

static bool on_two_workers(const struct operand *to, const struct operand *from) {
    return to->worker && from->worker && to->worker != from->worker;
}

chipd_status chipd_copy(const chipd_tensor *destination, const chipd_tensor *source) {
    struct operand to, from;
    TRY(read_both(destination, source, &to, &from));
    if (!to.worker && !from.worker)
        return copy_on_host(&to.view, &from.view);
    if (on_two_workers(&to, &from))
        return copy_between_workers(&to, &from);
    return job_perform(to.worker ? to.worker : from.worker, job_plan_copy,
                       &(struct copy_order){&to, &from, NULL});
}

chipd_status chipd_copy_submit(const chipd_tensor *destination, const chipd_tensor *source,
                               void *user_data, chipd_job **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the job");
    *out = NULL;
    struct operand to, from;
    TRY(read_both(destination, source, &to, &from));
    if ((!to.worker && !from.worker) || on_two_workers(&to, &from))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "a job belongs to one worker, and this copy has %s; use chipd_copy()",
                    to.worker ? "two" : "none");
    return job_submit(to.worker ? to.worker : from.worker, job_plan_copy,
                      &(struct copy_order){&to, &from, user_data}, JOB_REPORTED, out);
}

static chipd_status take_elements(chipd_resident *resident, uint64_t offset, const int64_t *count,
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
    TRY_IN(take_elements(destination, destination_offset, &shape, &to), "the destination");
    TRY_IN(take_elements(source, source_offset, &shape, &from), "the source");
    return chipd_copy(&to, &from);
}

chipd_status chipd_fill(const chipd_tensor *destination, const chipd_tensor *value) {
    static const int64_t standing_still[CHIPD_MAX_RANK];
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
    from.view =
        (struct view){element, to.view.type, false, to.view.rank, to.view.shape, standing_still};
    if (to.worker)
        return job_perform(to.worker, job_plan_fill, &(struct copy_order){&to, &from, NULL});
    copy_views(&to.view, &from.view, COPY_IS_LAST);
    return CHIPD_OK;
}
