/* Measuring, placing and cutting views. */
#include "core/tensor/view.h"

#include "core/base/error.h"
#include "core/tensor/record.h"

#include <inttypes.h>

uint64_t view_count(const struct view *view) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < view->rank; i++)
        count *= (uint64_t)view->shape[i];
    return count;
}

void view_strides(const struct view *view, int64_t *strides) {
    uint64_t dense = type_size(view->type);
    for (uint32_t i = view->rank; i--;) {
        strides[i] = view->strides ? view->strides[i] : (int64_t)dense;
        dense *= (uint64_t)view->shape[i];
    }
}

chipd_status view_measure(const struct view *view, struct extent *out) {
    uint64_t bytes;
    *out = (struct extent){0};
    TRY(type_tensor_bytes(view->type, view->rank, view->shape, &bytes));
    if (!bytes)
        return CHIPD_OK;
    if (!view->data)
        return FAIL(CHIPD_ERR_ARGUMENT, "its data is NULL");
    int64_t start = (int64_t)(uintptr_t)view->data, end;
    bool overflow =
        __builtin_add_overflow(start, view->strides ? type_size(view->type) : bytes, &end);
    for (uint32_t i = 0; view->strides && i < view->rank; i++) {
        int64_t reach, *bound = view->strides[i] < 0 ? &start : &end;
        overflow |= __builtin_mul_overflow(view->strides[i], view->shape[i] - 1, &reach) ||
                    __builtin_add_overflow(*bound, reach, bound);
    }
    if (overflow || start <= 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "its shape and strides reach outside all memory");
    *out = (struct extent){(uintptr_t)start, (uintptr_t)end};
    return CHIPD_OK;
}

chipd_status view_place(struct view *view, uint64_t offset, uint64_t buffer_size,
                        struct extent *out) {
    uintptr_t origin = (uintptr_t)VIEW_ORIGIN;
    if (offset > buffer_size)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "the offset %" PRIu64 " lies outside a buffer of %" PRIu64 " bytes", offset,
                    buffer_size);
    view->data = VIEW_ORIGIN + offset;
    TRY(view_measure(view, out));
    if (out->end && (out->start < origin || out->end - origin > buffer_size))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "bytes %" PRId64 " to %" PRId64 " reach outside a buffer of %" PRIu64,
                    (int64_t)(out->start - origin), (int64_t)(out->end - origin), buffer_size);
    return CHIPD_OK;
}

bool view_is_plain(const struct view *view) {
    int64_t dense = (int64_t)type_size(view->type);
    if (!view_count(view))
        return true;
    if ((view->swapped && dense > 1) || (view->type.record && view->type.record->has_big_endian))
        return false;
    if (!view->strides)
        return true;
    for (uint32_t i = view->rank; i--;) {
        if (view->shape[i] > 1 && view->strides[i] != dense)
            return false;
        dense *= view->shape[i];
    }
    return true;
}

/* view_cut() grows the box from the last axis outwards, for as long as it covers each axis
 * whole. */
uint64_t view_cut(const struct view *whole, uint64_t first, uint64_t most, struct box *out) {
    assert(whole->rank <= CHIPD_MAX_RANK);
    out->view = *whole;
    out->view.shape = out->shape;
    out->view.strides = out->strides;
    view_strides(whole, out->strides);
    uint64_t count = 1;
    bool growing = true;
    for (uint32_t i = whole->rank; i--;) {
        int64_t index = (int64_t)(first % (uint64_t)whole->shape[i]);
        first /= (uint64_t)whole->shape[i];
        out->view.data += index * out->strides[i];
        out->shape[i] =
            growing ? (int64_t)min_u64((uint64_t)(whole->shape[i] - index), most / count) : 1;
        count *= (uint64_t)out->shape[i];
        growing &= out->shape[i] == whole->shape[i];
    }
    return count;
}
