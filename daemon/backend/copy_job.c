#include "daemon/backend/copy_job.h"

#include "core/base/error.h"

/* `addresses` has the bits of the first address and of every stride. */
static struct copy_side describe_side(chipd_dtype dtype, bool swapped, int64_t addresses) {
    static const unsigned char kinds[] = {[DTYPE_BOOL] = COPY_BOOL,
                                          [DTYPE_SIGNED] = COPY_SIGNED,
                                          [DTYPE_UNSIGNED] = COPY_UNSIGNED,
                                          [DTYPE_FLOAT] = COPY_FLOAT};
    const struct dtype *whole = dtype_of(dtype),
                       *part = whole->part ? dtype_of(whole->part) : whole;
    return (struct copy_side){.parts = whole->part ? 2 : 1,
                              .kind = kinds[part->kind],
                              .bytes = part->size,
                              .exponent_bits = part->exponent_bits,
                              .fraction_bits = part->fraction_bits,
                              .swapped = swapped,
                              .aligned = addresses % part->size == 0};
}

static unsigned bits_to_count(int64_t size) {
    return size > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)size - 1) : 0;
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
        *(i == 0   ? &job->columns
          : i == 1 ? &job->rows
                   : &job->outer[i - 2]) = (struct copy_step){axis.size, axis.to, axis.from};
        job->tiles *= i < 2 ? 1 : axis.size;
        to_addresses |= axis.to;
        from_addresses |= axis.from;
    }
    job->to = describe_side(plan->to_type, plan->to_swap, to_addresses);
    job->from = describe_side(plan->from_type, plan->from_swap, from_addresses);
    job->casts = job->to.kind != job->from.kind || job->to.bytes != job->from.bytes ||
                 job->to.fraction_bits != job->from.fraction_bits;

    uint64_t least_row_bits =
        plan->transposed ? min_u64(bits_to_count(job->rows.size), COPY_TILE_BITS / 2) : 0;
    job->column_bits =
        (unsigned char)min_u64(bits_to_count(job->columns.size), COPY_TILE_BITS - least_row_bits);
    job->row_bits = COPY_TILE_BITS - job->column_bits;
    job->tiles *= (((job->rows.size - 1) >> job->row_bits) + 1) *
                  (((job->columns.size - 1) >> job->column_bits) + 1);
    return CHIPD_OK;
}
