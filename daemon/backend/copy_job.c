/* Describing a copy's two sides, its axes and its tiles. */
#include "daemon/backend/copy_job.h"

#include "core/base/error.h"

/* `addresses` has the bits of the first address and of every stride, so it shows whether every
 * element is aligned. */
static struct copy_side describe_side(chipd_dtype dtype, bool swapped, int64_t addresses) {
    static const unsigned char kinds[] = {[DTYPE_BOOL] = COPY_BOOL,
                                          [DTYPE_SIGNED] = COPY_SIGNED,
                                          [DTYPE_UNSIGNED] = COPY_UNSIGNED,
                                          [DTYPE_FLOAT] = COPY_FLOAT};
    const struct dtype *whole = dtype_of(dtype);
    const struct dtype *part = whole->part ? dtype_of(whole->part) : whole;
    return (struct copy_side){.parts = whole->part ? 2 : 1,
                              .kind = kinds[part->kind],
                              .bytes = part->size,
                              .exponent_bits = part->exponent_bits,
                              .fraction_bits = part->fraction_bits,
                              .swapped = swapped,
                              .aligned = addresses % part->size == 0};
}

/* Returns the exponent of the smallest power of two that is at least `size`. */
static unsigned bits_to_count(int64_t size) {
    return size > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)size - 1) : 0;
}

/* Returns where the job keeps an axis. `index` counts from the innermost one. */
static struct copy_step *step_at(struct copy_job *job, uint32_t index) {
    if (index == 0)
        return &job->columns;
    if (index == 1)
        return &job->rows;
    return &job->outer[index - 2];
}

chipd_status copy_job_describe(const struct copy_plan *plan, struct copy_job *job) {
    if (plan->rank > COPY_OUTER_AXES + 2)
        return FAIL(CHIPD_ERR_LIMIT, "cannot convert over %u axes on the device", plan->rank);
    *job = (struct copy_job){.to_offset = plan->to - VIEW_ORIGIN,
                             .from_offset = plan->from - VIEW_ORIGIN,
                             .tiles = 1,
                             .outer_count = (unsigned char)(plan->rank - 2)};
    int64_t to_addresses = job->to_offset, from_addresses = job->from_offset;
    for (uint32_t i = 0; i < plan->rank; i++) {
        struct copy_axis axis = plan->axes[plan->rank - 1 - i];
        *step_at(job, i) = (struct copy_step){.size = axis.size, .to = axis.to, .from = axis.from};
        if (i >= 2)
            job->tiles *= axis.size;
        to_addresses |= axis.to;
        from_addresses |= axis.from;
    }
    job->to = describe_side(plan->to_type, plan->to_swap, to_addresses);
    job->from = describe_side(plan->from_type, plan->from_swap, from_addresses);
    job->casts = job->to.kind != job->from.kind || job->to.bytes != job->from.bytes ||
                 job->to.fraction_bits != job->from.fraction_bits;

    /* A tile is as wide as it can be. If it is to be transposed, the rows get up to half its bits.
     */
    uint64_t least_row_bits =
        plan->transposed ? min_u64(bits_to_count(job->rows.size), COPY_TILE_BITS / 2) : 0;
    job->column_bits =
        (unsigned char)min_u64(bits_to_count(job->columns.size), COPY_TILE_BITS - least_row_bits);
    job->row_bits = COPY_TILE_BITS - job->column_bits;
    job->tiles *= (((job->rows.size - 1) >> job->row_bits) + 1) *
                  (((job->columns.size - 1) >> job->column_bits) + 1);
    return CHIPD_OK;
}
