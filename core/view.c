#include "core/view.h"

#include "core/dtype.h"
#include "core/error.h"

uint64_t view_count(const struct view *view) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < view->rank; i++)
        count *= (uint64_t)view->shape[i];
    return count;
}

void view_strides(const struct view *view, int64_t *strides) {
    uint64_t dense = chipd_dtype_size(view->dtype);
    for (uint32_t i = view->rank; i--; dense *= (uint64_t)view->shape[i])
        strides[i] = view->strides ? view->strides[i] : (int64_t)dense;
}

chipd_status view_measure(const struct view *view, struct extent *out) {
    uint64_t bytes;
    *out = (struct extent){0};
    TRY(dtype_tensor_bytes(view->dtype, view->rank, view->shape, &bytes));
    if (!bytes)
        return CHIPD_OK;
    if (!view->data)
        return FAIL(CHIPD_ERR_ARGUMENT, "its data is NULL");
    int64_t start = (int64_t)(uintptr_t)view->data, end;
    bool overflow =
        __builtin_add_overflow(start, view->strides ? chipd_dtype_size(view->dtype) : bytes, &end);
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

bool view_is_plain(const struct view *view) {
    int64_t dense = (int64_t)chipd_dtype_size(view->dtype);
    if (!view_count(view))
        return true;
    if (view->swapped && dense > 1)
        return false;
    for (uint32_t i = view->rank; view->strides && i--; dense *= view->shape[i])
        if (view->shape[i] > 1 && view->strides[i] != dense)
            return false;
    return true;
}
