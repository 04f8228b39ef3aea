#include "tests/support/layouts.h"

#include "tests/support/check.h"
#include "tests/support/values.h"

void layout_choose_shape(struct layout *layout, size_t most_elements) {
    bool large = most_elements > 1000;
    *layout = (struct layout){.tensor.size = sizeof layout->tensor, .count = 1};
    layout->tensor.rank = (uint32_t)(large + random_below(COUNT_OF(layout->shape) + !large));
    for (uint32_t i = 0; i < layout->tensor.rank; i++) {
        size_t room = most_elements / layout->count;
        bool last = i + 1 == layout->tensor.rank;
        size_t size =
            last && large ? room : 1 + random_below(min_u64(room, random_below(2) ? 6 : 300));
        uint64_t other = random_below(i + 1);
        layout->shape[i] = layout->shape[other];
        layout->shape[other] = (int64_t)size;
        layout->count *= size;
    }
}

void layout_choose(struct layout *layout, chipd_dtype dtype, bool may_broadcast) {
    uint32_t rank = layout->tensor.rank, order[COUNT_OF(layout->shape)] = {0};
    bool permuted = random_below(2);
    for (uint32_t i = 0; i < rank; i++) {
        uint64_t other = permuted ? random_below(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    layout->tensor.dtype = dtype;
    layout->first = random_below(2) ? 0 : random_below(16);
    layout->bytes = layout->first;
    int64_t span = (int64_t)chipd_dtype_size(dtype);
    for (uint32_t i = rank; i--;) {
        int64_t size = layout->shape[order[i]];
        uint64_t kind = random_below(12);
        int64_t stride = kind == 0                    ? 2 * span
                         : kind == 1                  ? span + 3
                         : kind == 2 && may_broadcast ? 0
                                                      : span;
        span += stride * (size - 1);
        layout->strides[order[i]] = random_below(5) ? stride : -stride;
        layout->first += layout->strides[order[i]] < 0 ? (size_t)(stride * (size - 1)) : 0;
    }
    layout->bytes += (size_t)span;
}

size_t layout_offset(const struct layout *layout, size_t position) {
    int64_t offset = (int64_t)layout->first;
    for (uint32_t axis = layout->tensor.rank; axis--; position /= (size_t)layout->shape[axis])
        offset += (int64_t)(position % (size_t)layout->shape[axis]) * layout->strides[axis];
    return (size_t)offset;
}

chipd_tensor *layout_in(struct layout *layout, void *memory) {
    layout->tensor.data = (char *)memory + layout->first;
    layout->tensor.shape = layout->shape;
    layout->tensor.strides = layout->strides;
    return &layout->tensor;
}

void layout_choose_pair(struct layout *to, struct layout *from, size_t most_elements) {
    chipd_dtype to_type, from_type;
    random_types(&to_type, &from_type);
    layout_choose_shape(to, most_elements);
    *from = *to;
    layout_choose(to, to_type, false);
    layout_choose(from, from_type, true);
    to->tensor.flags = random_below(4) ? 0 : CHIPD_BIG_ENDIAN;
    from->tensor.flags = random_below(4) ? 0 : CHIPD_BIG_ENDIAN;
}

static void move_element(const chipd_tensor *tensor, uint8_t *to, const uint8_t *from) {
    size_t size = chipd_dtype_size(tensor->dtype),
           unit = is_complex(tensor->dtype) ? size / 2 : size;
    for (size_t i = 0; i < size; i++)
        to[i] = from[tensor->flags & CHIPD_BIG_ENDIAN ? i ^ (unit - 1) : i];
}

/* The cast itself is that of one plain row, which test_cast.c holds to the rule. */
void layout_copy_naively(const struct layout *to, uint8_t *to_memory, const struct layout *from,
                         const uint8_t *from_memory) {
    size_t to_size = chipd_dtype_size(to->tensor.dtype),
           from_size = chipd_dtype_size(from->tensor.dtype);
    uint8_t *before = zeros(to->count * from_size), *after = zeros(to->count * to_size);
    for (size_t i = 0; i < to->count; i++)
        move_element(&from->tensor, before + i * from_size, from_memory + layout_offset(from, i));
    ok(chipd_copy(CHIPD_TENSOR(after, to->tensor.dtype, (int64_t)to->count),
                  CHIPD_TENSOR(before, from->tensor.dtype, (int64_t)to->count)));
    for (size_t i = 0; i < to->count; i++)
        move_element(&to->tensor, to_memory + layout_offset(to, i), after + i * to_size);
    free(before);
    free(after);
}
