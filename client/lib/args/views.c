/* The public calls that make one tensor out of another. */
#include "client/lib/args/operand.h"
#include "core/base/sized.h"
#include "core/tensor/record.h"

#include <inttypes.h>

_Static_assert(sizeof(chipd_tensor) <= sizeof((chipd_view){0}.room), "a view's size is fixed");

/* begin_draft() checks the tensor `of`, and describes it in `draft`. The work is done on a draft,
 * so that a failure changes nothing. */
static chipd_status begin_draft(chipd_view *draft, const chipd_view *view, const chipd_tensor *of) {
    if (!view)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the view");
    struct operand operand;
    TRY(operand_read(of, false, &operand));
    TRY(SIZED_READ(chipd_tensor, &draft->tensor, of));
    view_strides(&operand.view, draft->strides);
    for (uint32_t i = 0; i < operand.view.rank; i++)
        draft->shape[i] = operand.view.shape[i];
    return CHIPD_OK;
}

/* commit_draft() copies the draft to the caller's view, and moves its start by `moved` bytes unless
 * it is empty. */
static chipd_status commit_draft(chipd_view *view, const chipd_view *draft, int64_t moved) {
    *view = *draft;
    chipd_tensor *tensor = &view->tensor;
    tensor->size = sizeof *tensor;
    tensor->shape = view->shape;
    tensor->strides = view->strides;
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (!view->shape[i])
            return CHIPD_OK;
    if (tensor->resident)
        tensor->offset += (uint64_t)moved;
    else
        tensor->data = (char *)tensor->data + moved;
    return CHIPD_OK;
}

chipd_status chipd_view_slice(chipd_view *view, const chipd_tensor *of, uint32_t axis,
                              int64_t start, int64_t count, int64_t step) {
    chipd_view draft = {.shape = {0}};
    TRY(begin_draft(&draft, view, of));
    if (axis >= draft.tensor.rank)
        return FAIL(CHIPD_ERR_ARGUMENT, "a tensor of rank %u has no axis %u", draft.tensor.rank,
                    axis);
    int64_t size = draft.shape[axis];
    __int128 last = start + (__int128)step * ((__int128)count - 1);
    if (count < 0 || (count && (start < 0 || start >= size || last < 0 || last >= size)))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "%" PRId64 " indices from %" PRId64 ", %" PRId64
                    " apart, reach outside an axis of %" PRId64,
                    count, start, step, size);
    /* Only the strides of an empty tensor can overflow, and those mean nothing. */
    uint64_t stride = (uint64_t)draft.strides[axis];
    draft.shape[axis] = count;
    draft.strides[axis] = (int64_t)(count > 1 ? stride * (uint64_t)step : stride);
    return commit_draft(view, &draft, (int64_t)(stride * (uint64_t)start));
}

chipd_status chipd_view_transpose(chipd_view *view, const chipd_tensor *of, const uint32_t *axes) {
    chipd_view before = {.shape = {0}};
    TRY(begin_draft(&before, view, of));
    chipd_view draft = before;
    uint32_t rank = draft.tensor.rank;
    uint64_t taken = 0;
    for (uint32_t i = 0; i < rank; i++) {
        uint32_t axis = axes ? axes[i] : rank - 1 - i;
        if (axis >= rank || (taken & (UINT64_C(1) << axis)))
            return FAIL(CHIPD_ERR_ARGUMENT, "the axes are not 0 to %u, once each", rank - 1);
        taken |= UINT64_C(1) << axis;
        draft.shape[i] = before.shape[axis];
        draft.strides[i] = before.strides[axis];
    }
    return commit_draft(view, &draft, 0);
}

chipd_status chipd_view_field(chipd_view *view, const chipd_tensor *of, const char *name) {
    chipd_view draft = {.shape = {0}};
    TRY(begin_draft(&draft, view, of));
    chipd_tensor *tensor = &draft.tensor;
    const chipd_field *field = tensor->record && name ? record_find(tensor->record, name, 0) : NULL;
    if (!field)
        return FAIL(CHIPD_ERR_NOT_FOUND, "there is no field '%s' in %s", name ? name : "",
                    type_label((struct type){tensor->dtype, tensor->record}));
    uint32_t rank = tensor->rank + field->rank;
    if (field->lanes > 1)
        rank++;
    if (rank > CHIPD_MAX_RANK)
        return FAIL(CHIPD_ERR_LIMIT, "rank %u is over the limit of %d", rank, CHIPD_MAX_RANK);
    /* The axes of a sub-array, and then the lanes of a vector, become axes of the view. */
    int64_t stride = (int64_t)field_bytes(field);
    for (uint32_t i = 0; i < field->rank; i++) {
        stride /= field->shape[i];
        draft.shape[tensor->rank] = field->shape[i];
        draft.strides[tensor->rank++] = stride;
    }
    if (field->lanes > 1) {
        draft.shape[tensor->rank] = field->lanes;
        draft.strides[tensor->rank++] = (int64_t)chipd_dtype_size(field->dtype);
    }
    tensor->dtype = field->dtype;
    tensor->record = field->record;
    tensor->cast_to = CHIPD_NO_DTYPE;
    tensor->cast_to_record = NULL;
    tensor->flags |= field->flags & CHIPD_BIG_ENDIAN;
    return commit_draft(view, &draft, (int64_t)field->offset);
}
