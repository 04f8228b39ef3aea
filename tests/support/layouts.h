/* Random shapes and strides: permuted, reversed, gapped, misaligned and broadcast. */
#pragma once

#include <chipd/chipd.h>

struct layout {
    chipd_tensor tensor;
    int64_t shape[5], strides[5];
    size_t count;
    size_t first, bytes; /* the offset of element 0 in memory of this size */
};

/* layout_choose_shape() starts a layout anew, with a random shape. */
void layout_choose_shape(struct layout *layout, size_t most_elements);
/* layout_choose() gives a layout that has its shape a type and random strides. */
void layout_choose(struct layout *layout, chipd_dtype dtype, bool may_broadcast);
/* layout_offset() returns the offset, in bytes, of the element at this place in C order. */
size_t layout_offset(const struct layout *layout, size_t position);
/* layout_in() puts the layout's tensor into the memory, and returns it. */
chipd_tensor *layout_in(struct layout *layout, void *memory);

/* layout_choose_pair() chooses two layouts of one shape, with random types and byte orders. */
void layout_choose_pair(struct layout *to, struct layout *from, size_t most_elements);
/* layout_copy_naively() copies one element at a time. The two memories must not overlap. */
void layout_copy_naively(const struct layout *to, uint8_t *to_memory, const struct layout *from,
                         const uint8_t *from_memory);
