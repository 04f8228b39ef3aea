#include "tests/support/layouts.h"

#include "tests/support/check.h"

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
