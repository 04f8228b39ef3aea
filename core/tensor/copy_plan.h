/* Planning a copy-and-cast between two views: the simplest walk over the same elements, cut into
 * tiles that can be done in any order. Pure. */
#pragma once

#include "core/tensor/cast.h"
#include "core/tensor/view.h"

struct copy_axis {
    int64_t size;
    int64_t to, from; /* strides */
};

struct copy_plan {
    uint8_t *to;
    const uint8_t *from;
    chipd_dtype to_type, from_type;
    struct cast cast;
    size_t to_swap, from_swap; /* the size of the units whose bytes are reversed, or 0 */
    /* The last is the destination's fastest. The one before is the source's, if that is another. */
    struct copy_axis axes[MAX_VIEW_RANK];
    uint32_t rank;   /* 2 or more, unless the copy is empty */
    bool transposed; /* it is another */
    int64_t tile_rows, tile_columns;
    uint64_t tile_count;
};

/* Bytes of a tile that has to be gathered or scattered, at most. */
#define COPY_TILE_BYTES 32768

/* The views are of plain types, have been measured and have one shape, and `to` overlaps neither
 * itself nor `from`. */
chipd_status copy_plan_make(struct copy_plan *plan, const struct view *to, const struct view *from,
                            enum isa isa);

/* copy_host.c. Any thread. */
void copy_tiles(const struct copy_plan *plan, uint64_t first, uint64_t count);

/* Whether a side's rows can be cast where they lie. */
static inline bool copy_reads_rows(const struct copy_plan *plan) {
    return plan->axes[plan->rank - 1].from == (int64_t)plan->cast.from_size && !plan->from_swap;
}

static inline bool copy_writes_rows(const struct copy_plan *plan) {
    return plan->axes[plan->rank - 1].to == (int64_t)plan->cast.to_size && !plan->to_swap;
}
