/* Planning a copy-and-cast between two views: the simplest walk over the same elements, cut into
 * tiles that can be done in any order. Pure. */
#pragma once

#include "core/tensor/cast.h"
#include "core/tensor/view.h"

struct copy_axis {
    int64_t size;
    int64_t to, from; /* the strides, in bytes */
};

/* A plan is a plain value. It points to the two views' elements, and not to the views. */
struct copy_plan {
    uint8_t *to;
    const uint8_t *from;
    chipd_dtype to_type, from_type;
    struct cast cast;
    size_t to_swap, from_swap; /* the size of the units whose bytes are reversed, or 0 */
    /* The last axis is the destination's fastest. It gives a tile's columns, and the axis before it
     * gives the rows. */
    struct copy_axis axes[MAX_VIEW_RANK];
    uint32_t rank;                   /* 2 or more, unless the copy is empty */
    bool transposed;                 /* the rows are the source's fastest axis */
    int64_t tile_rows, tile_columns; /* a tile at an edge may have fewer */
    uint64_t tile_count;
};

/* A tile that has to be gathered or scattered has at most this many bytes. */
#define COPY_TILE_BYTES 32768

/* copy_plan_make() plans a copy with the loops of this instruction set. The views must be of plain
 * types and one shape, and have passed view_measure(). `to` must overlap neither itself nor
 * `from`. */
chipd_status copy_plan_make(struct copy_plan *plan, const struct view *to, const struct view *from,
                            enum isa isa);

/* copy_reads_rows() says whether the source's rows can be read where they lie. */
static inline bool copy_reads_rows(const struct copy_plan *plan) {
    return plan->axes[plan->rank - 1].from == (int64_t)plan->cast.from_size && !plan->from_swap;
}

/* copy_writes_rows() says whether the destination's rows can be written where they lie. */
static inline bool copy_writes_rows(const struct copy_plan *plan) {
    return plan->axes[plan->rank - 1].to == (int64_t)plan->cast.to_size && !plan->to_swap;
}
