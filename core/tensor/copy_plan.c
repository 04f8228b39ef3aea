/* Planning has four steps: collect the axes, merge those that continue each other, pair the two
 * fastest, and cut the tiles. */
#include "core/tensor/copy_plan.h"

#include "core/base/error.h"
#include "core/tensor/dtype.h"

#include <string.h>

/* A tile that needs no buffer has this size, at which the cost of a call vanishes. */
#define DIRECT_TILE_BYTES (256 * KIB)
/* A transposed tile takes this much of each source row: a few whole cache lines. */
#define TRANSPOSED_RUN_BYTES 256

/* swap_unit() returns the size of the units whose bytes must be reversed, or 0 if none must. */
static size_t swap_unit(const struct view *view) {
    const struct dtype *type = dtype_of(view->type.dtype);
    size_t unit = type->part ? type->size / 2U : type->size;
    return view->swapped && unit > 1 ? unit : 0;
}

/* collect_axes() drops axes of size 1, turns the others so that the destination is walked forwards,
 * and sorts them by the destination's strides. */
static void collect_axes(struct copy_plan *plan, const struct view *to, const struct view *from) {
    int64_t to_strides[MAX_VIEW_RANK], from_strides[MAX_VIEW_RANK];
    view_strides(to, to_strides);
    view_strides(from, from_strides);
    for (uint32_t i = 0; i < to->rank; i++) {
        struct copy_axis axis = {to->shape[i], to_strides[i], from_strides[i]};
        if (axis.size == 1)
            continue;
        if (axis.to < 0) {
            plan->to += axis.to * (axis.size - 1);
            plan->from += axis.from * (axis.size - 1);
            axis = (struct copy_axis){axis.size, -axis.to, -axis.from};
        }
        uint32_t at = plan->rank++;
        for (; at && plan->axes[at - 1].to < axis.to; at--)
            plan->axes[at] = plan->axes[at - 1];
        plan->axes[at] = axis;
    }
}

/* merge_axes() joins two axes if the outer one continues the inner one on both sides. It then pads
 * the plan to two axes. */
static void merge_axes(struct copy_plan *plan) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->rank; i++) {
        struct copy_axis axis = plan->axes[i];
        const struct copy_axis *outer = kept ? &plan->axes[kept - 1] : NULL;
        if (outer && outer->to == (__int128)axis.to * axis.size &&
            outer->from == (__int128)axis.from * axis.size)
            axis.size *= plan->axes[--kept].size;
        plan->axes[kept++] = axis;
    }
    for (plan->rank = kept; plan->rank < 2; plan->rank++) {
        plan->axes[1] = plan->axes[0];
        plan->axes[0] =
            (struct copy_axis){1, (int64_t)plan->cast.to_size, (int64_t)plan->cast.from_size};
    }
}

/* pair_axes() moves the source's fastest axis next to the destination's. It returns whether those
 * are different axes. */
static bool pair_axes(struct copy_plan *plan) {
    uint32_t last = plan->rank - 1, fastest = last;
    for (uint32_t i = 0; i < last; i++)
        if (plan->axes[i].size > 1 && plan->axes[i].from &&
            llabs(plan->axes[i].from) < llabs(plan->axes[fastest].from))
            fastest = i;
    if (fastest == last)
        return false;
    struct copy_axis axis = plan->axes[fastest];
    memmove(&plan->axes[fastest], &plan->axes[fastest + 1], (last - 1 - fastest) * sizeof axis);
    plan->axes[last - 1] = axis;
    return true;
}

static uint64_t divide_up(int64_t size, int64_t part) {
    return (uint64_t)(size + part - 1) / (uint64_t)part;
}

static void cut_tiles(struct copy_plan *plan) {
    const struct copy_axis *rows = &plan->axes[plan->rank - 2], *columns = rows + 1;
    bool direct = copy_reads_rows(plan) && copy_writes_rows(plan);
    uint64_t element = max_u64(plan->cast.to_size, plan->cast.from_size);
    uint64_t room = (direct ? DIRECT_TILE_BYTES : COPY_TILE_BYTES) / element;
    uint64_t least_rows = 1;
    if (plan->transposed) {
        uint64_t run = min_u64(TRANSPOSED_RUN_BYTES / plan->cast.from_size, 128);
        least_rows = min_u64((uint64_t)rows->size, run);
    }
    plan->tile_columns = (int64_t)min_u64((uint64_t)columns->size, room / least_rows);
    plan->tile_rows = (int64_t)min_u64((uint64_t)rows->size, room / (uint64_t)plan->tile_columns);
    plan->tile_count =
        divide_up(rows->size, plan->tile_rows) * divide_up(columns->size, plan->tile_columns);
    for (const struct copy_axis *axis = plan->axes; axis < rows; axis++)
        plan->tile_count *= (uint64_t)axis->size;
}

chipd_status copy_plan_make(struct copy_plan *plan, const struct view *to, const struct view *from,
                            enum isa isa) {
    assert(to->rank == from->rank);
    *plan = (struct copy_plan){.to = to->data,
                               .from = from->data,
                               .to_type = to->type.dtype,
                               .from_type = from->type.dtype,
                               .to_swap = swap_unit(to),
                               .from_swap = swap_unit(from)};
    TRY(cast_choose(&plan->cast, to->type.dtype, from->type.dtype, isa));
    if (!view_count(to))
        return CHIPD_OK;
    if (!plan->cast.step_count && plan->to_swap == plan->from_swap)
        plan->to_swap = plan->from_swap = 0;
    collect_axes(plan, to, from);
    merge_axes(plan);
    plan->transposed = pair_axes(plan);
    cut_tiles(plan);
    return CHIPD_OK;
}
