#include "daemon/executor/graph/views.h"

#include "core/tensor/view_overlap.h"

#include <inttypes.h>
#include <string.h>

#define MAX_RESHAPE_DEPTH 16

static void count_elements(chipd_orch_tensor *tensor) {
    tensor->element_size = type_size(tensor_type(tensor));
    tensor->count = view_count(&(struct view){.rank = tensor->rank, .shape = tensor->shape});
}

/* begin_view() copies all but the axes, which are most of the struct. */
static void begin_view(chipd_orch_tensor *out, const chipd_orch_tensor *of) {
    memcpy(out, of, offsetof(chipd_orch_tensor, shape));
}

void tensor_make_dense(const struct storage_table *table, storage *of, struct type type,
                       uint32_t rank, const int64_t *shape, chipd_orch_tensor *out) {
    out->dtype = type.dtype;
    out->record = type.record;
    out->rank = rank;
    out->offset = 0;
    out->memory = of;
    out->run = table->run_number;
    out->serial = of->serial;
    for (uint32_t i = 0; i < rank; i++)
        out->shape[i] = shape[i];
    view_strides(&(struct view){NULL, type, false, rank, shape}, out->strides);
    count_elements(out);
}

static bool has_dense_strides(const chipd_orch_tensor *tensor, uint64_t element_size) {
    uint64_t dense = element_size;
    for (uint32_t i = tensor->rank; i--;) {
        if (tensor->shape[i] != 1 && (uint64_t)tensor->strides[i] != dense)
            return false;
        dense *= (uint64_t)tensor->shape[i];
    }
    return true;
}

chipd_status operand_from_tensor(const struct storage_table *table, const chipd_orch_tensor *tensor,
                                 bool writes, struct operand *out) {
    if (!tensor || tensor->run != table->run_number)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is not a tensor of this run");
    storage *in = tensor->memory;
    if (tensor->serial != in->serial)
        return FAIL(CHIPD_ERR_ARGUMENT, "its scope has ended");
    if (writes && in->is_input && !in->is_null)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is an input of the run, so no task may write it");
    *out = (struct operand){.storage = in,
                            .view = {.data = VIEW_ORIGIN,
                                     .type = tensor_type(tensor),
                                     .rank = tensor->rank,
                                     .shape = tensor->shape},
                            .writes = writes,
                            .is_dense = true};
    TRY(type_tensor_bytes(out->view.type, tensor->rank, tensor->shape, &out->bytes));
    if (!out->bytes)
        return CHIPD_OK;
    uint64_t offset = (uint64_t)tensor->offset;
    out->is_dense = has_dense_strides(tensor, type_size(out->view.type));
    if (out->is_dense && range_inside(offset, out->bytes, in->size)) {
        out->view.data += offset;
        return CHIPD_OK;
    }
    out->view.strides = tensor->strides;
    TRY(view_place(&out->view, offset, in->size, &(struct extent){0}));
    return writes ? view_check_writable(&out->view) : CHIPD_OK;
}

static chipd_status check(const struct storage_table *table, const chipd_orch_tensor *tensor) {
    struct operand operand;
    return operand_from_tensor(table, tensor, false, &operand);
}

/* stepped() wraps around. Only an empty tensor's strides can overflow, and those mean nothing. */
static int64_t stepped(int64_t offset, int64_t stride, int64_t steps) {
    return (int64_t)((uint64_t)offset + (uint64_t)stride * (uint64_t)steps);
}

/* count_range() checks a range against an axis of `size`, and counts its indices. */
static chipd_status count_range(chipd_orch_range range, int64_t size, int64_t *count) {
    bool backwards = range.step < 0;
    int64_t stop = range.stop;
    if (stop > size)
        stop = size;
    if (stop < -1)
        stop = -1;
    bool is_empty = range.step && (backwards ? range.start <= stop : range.start >= stop);
    /* An empty range may start just outside the axis. */
    int64_t lowest_start = is_empty && backwards ? -1 : 0;
    int64_t highest_start = is_empty ? size : size - 1;
    if (range.start < lowest_start || range.start > highest_start)
        return FAIL(CHIPD_ERR_ARGUMENT, "the index %" PRId64 " lies outside a size of %" PRId64,
                    range.start, size);
    int64_t lowest_stop = backwards ? -1 : 0;
    if (range.step && range.stop < lowest_stop)
        return FAIL(CHIPD_ERR_ARGUMENT, "the stop is %" PRId64 ", and nothing counts from the end",
                    range.stop);
    if (is_empty)
        *count = 0;
    else if (!range.step)
        *count = 1;
    else if (range.step == 1) /* this is the usual step, and needs no division */
        *count = stop - range.start;
    else
        *count = (stop - range.start + (backwards ? 1 : -1)) / range.step + 1;
    return CHIPD_OK;
}

chipd_status tensor_slice(const struct storage_table *table, const chipd_orch_tensor *of,
                          const chipd_orch_range *ranges, size_t count, chipd_orch_tensor *out) {
    TRY(check(table, of));
    if (count > of->rank)
        return FAIL(CHIPD_ERR_ARGUMENT, "got %zu ranges for a rank of %u", count, of->rank);
    begin_view(out, of);
    out->rank = 0;
    for (uint32_t i = 0; i < of->rank; i++) {
        chipd_orch_range range = i < count ? ranges[i] : chipd_all();
        int64_t size = 0;
        TRY_IN(count_range(range, of->shape[i], &size), "axis %u", i);
        out->offset = stepped(out->offset, of->strides[i], range.start);
        out->shape[out->rank] = size;
        out->strides[out->rank] = stepped(0, of->strides[i], size > 1 ? range.step : 1);
        if (range.step)
            out->rank++;
    }
    count_elements(out);
    return CHIPD_OK;
}

chipd_status tensor_transpose(const struct storage_table *table, const chipd_orch_tensor *of,
                              const uint32_t *axes, chipd_orch_tensor *out) {
    TRY(check(table, of));
    begin_view(out, of);
    uint64_t taken = 0;
    for (uint32_t i = 0; i < of->rank; i++) {
        uint32_t axis = axes ? axes[i] : of->rank - 1 - i;
        if (axis >= of->rank || (taken & UINT64_C(1) << axis))
            return FAIL(CHIPD_ERR_ARGUMENT, "the axes are not 0 to %u, once each", of->rank - 1);
        taken |= UINT64_C(1) << axis;
        out->shape[i] = of->shape[axis];
        out->strides[i] = of->strides[axis];
    }
    count_elements(out);
    return CHIPD_OK;
}

chipd_status tensor_element(const struct storage_table *table, const chipd_orch_tensor *of,
                            int64_t index, chipd_orch_tensor *out) {
    TRY(check(table, of));
    *out = *of;
    count_elements(out);
    if ((uint64_t)index >= out->count)
        return FAIL(CHIPD_ERR_ARGUMENT, "the index %" PRId64 " lies outside a count of %" PRIu64,
                    index, out->count);
    while (out->rank) {
        out->rank--;
        out->offset += of->strides[out->rank] * (index % of->shape[out->rank]);
        index /= of->shape[out->rank];
    }
    out->count = 1;
    return CHIPD_OK;
}

/* ---- Reshaping ---- */

/* resolve_shape() checks the shape that was asked for, and works out a size of -1. */
static chipd_status resolve_shape(const struct view *from, uint32_t rank, const int64_t *asked,
                                  int64_t *shape) {
    uint64_t count = view_count(from), bytes;
    if (rank > CHIPD_MAX_RANK || (rank && !asked))
        return type_tensor_bytes(from->type, rank, asked, &bytes);
    int64_t *open = NULL;
    for (uint32_t i = 0; i < rank; i++) {
        shape[i] = asked[i];
        if (asked[i] == -1 && !open) {
            open = &shape[i];
            *open = 1;
        }
    }
    TRY(type_tensor_bytes(from->type, rank, shape, &bytes));
    uint64_t known = bytes / type_size(from->type);
    if (open && known && count % known == 0) {
        *open = (int64_t)(count / known);
    } else if (open || known != count) {
        struct text shapes = TEXT_ON_STACK(1024);
        text_add_tensor(&shapes, from->type, from->rank, from->shape);
        text_add(&shapes, " cannot become ");
        text_add_tensor(&shapes, from->type, rank, asked);
        return FAIL(CHIPD_ERR_ARGUMENT, "%s", shapes.buffer);
    }
    return CHIPD_OK;
}

/* find_strides() says whether strides can express the reshape, and then has set them. From the last
 * axis on, each new axis is cut from a stretch of old ones that has a single stride. */
static bool find_strides(const chipd_orch_tensor *of, chipd_orch_tensor *out) {
    int64_t left = 1, stride = 0;
    uint32_t old = of->rank;
    for (uint32_t i = out->rank; i--;) {
        while (left % out->shape[i]) {
            old--;
            if (of->shape[old] == 1)
                continue;
            if (left > 1 && of->strides[old] != stride * left)
                return false;
            if (left == 1)
                stride = of->strides[old];
            left *= of->shape[old];
        }
        out->strides[i] = stride;
        stride *= out->shape[i];
        left /= out->shape[i];
    }
    return true;
}

static chipd_status create_reshaped_storage(struct storage_table *table,
                                            const chipd_orch_tensor *source, uint64_t bytes,
                                            storage **out) {
    if (source->memory->reshape_depth == MAX_RESHAPE_DEPTH)
        return FAIL(
            CHIPD_ERR_LIMIT,
            "the view is %d reshapes that need a copy away from its memory, which is the limit",
            MAX_RESHAPE_DEPTH);
    storage *made = storage_create(table, STORAGE_RESHAPED);
    if (made && !made->source)
        made->source = arena_alloc(table->arena, sizeof *made->source);
    if (!made || !made->source)
        return FAIL_NO_MEMORY();
    *made->source = *source;
    made->size = bytes;
    made->reshape_depth = source->memory->reshape_depth + 1;
    made->is_input = source->memory->is_input;
    made->argument = source->memory->argument;
    storage_add_to_scope(table, made);
    *out = made;
    return CHIPD_OK;
}

chipd_status tensor_reshape(struct storage_table *table, const chipd_orch_tensor *of, uint32_t rank,
                            const int64_t *shape, chipd_orch_tensor *out) {
    struct operand whole;
    int64_t settled[CHIPD_MAX_RANK] = {0};
    TRY(operand_from_tensor(table, of, false, &whole));
    TRY(resolve_shape(&whole.view, rank, shape, settled));
    tensor_make_dense(table, whole.storage, whole.view.type, rank, settled, out);
    out->offset = of->offset;
    if (whole.is_dense || find_strides(of, out))
        return CHIPD_OK;
    storage *made;
    TRY(create_reshaped_storage(table, of, whole.bytes, &made));
    tensor_make_dense(table, made, whole.view.type, rank, settled, out);
    return CHIPD_OK;
}
