/* A view describes elements anywhere in memory, at any strides. It borrows its shape and its
 * strides. The functions here never touch the elements.
 *
 * Every function but view_measure() and view_place() needs a view that has passed one of those
 * two. */
#pragma once

#include "core/tensor/dtype.h"

/* A view of a field has an axis more for each sub-array around it, and one for its lanes. */
#define MAX_VIEW_RANK (CHIPD_MAX_RANK + CHIPD_MAX_RECORD_DEPTH + 1)

struct view {
    uint8_t *data; /* the element at index 0 on every axis */
    struct type type;
    bool swapped; /* the elements are big-endian; of records, every field is */
    uint32_t rank;
    const int64_t *shape;
    const int64_t *strides; /* bytes; NULL for dense C order */
};

/* An extent runs from a view's first byte to one past its last. A zeroed one is empty. */
struct extent {
    uintptr_t start, end;
};

/* extents_overlap() says whether two extents share a byte. view_overlap.h has the exact test for
 * views. */
static inline bool extents_overlap(struct extent a, struct extent b) {
    return a.start < b.end && b.start < a.end;
}

/* Device memory has no address on the host. So its views count from this address, which is never
 * dereferenced. */
#define VIEW_ORIGIN ((uint8_t *)(UINT64_C(1) << 62)) // NOLINT(performance-no-int-to-ptr)

/* view_measure() checks the type and the shape, and that no address overflows. It gives the view's
 * extent. */
chipd_status view_measure(const struct view *view, struct extent *out);
/* view_place() points a view at an offset from VIEW_ORIGIN, and measures it. It refuses a view that
 * leaves a buffer of `buffer_size` there. */
chipd_status view_place(struct view *view, uint64_t offset, uint64_t buffer_size,
                        struct extent *out);
/* view_count() returns the number of elements. */
uint64_t view_count(const struct view *view);
/* view_strides() fills in `rank` strides: the view's own, or those of dense C order. */
void view_strides(const struct view *view, int64_t *strides);
/* view_is_plain() says whether the view is dense, C-ordered and native-endian, as a kernel wants
 * it. */
bool view_is_plain(const struct view *view);

/* A box is a rectangular part of a view. It points into itself, so it must not be copied. */
struct box {
    struct view view;
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
};

/* view_cut() cuts the largest box of at most `most` elements that continues C order from element
 * `first`. It returns the box's count. Views of one shape are cut alike. */
uint64_t view_cut(const struct view *whole, uint64_t first, uint64_t most, struct box *out);
