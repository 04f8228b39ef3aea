/* Views: elements anywhere in memory, at any strides. Pure; a view borrows its arrays. */
#pragma once

#include "core/tensor/dtype.h"

/* A view of a field has an axis more for each sub-array around it, and one for its lanes. */
#define MAX_VIEW_RANK (CHIPD_MAX_RANK + CHIPD_MAX_RECORD_DEPTH + 1)

struct view {
    uint8_t *data; /* the element at index 0 on every axis */
    struct type type;
    bool swapped; /* big-endian; of records, every field is */
    uint32_t rank;
    const int64_t *shape;
    const int64_t *strides; /* bytes; NULL for dense C order */
};

/* From the first byte to one past the last. Zeroed, it is empty. */
struct extent {
    uintptr_t start, end;
};

static inline bool extents_overlap(struct extent a, struct extent b) {
    return a.start < b.end && b.start < a.end;
}

/* Device memory has no address here, so its views count from this one, and are never followed. */
#define VIEW_ORIGIN ((uint8_t *)(UINT64_C(1) << 62)) // NOLINT(performance-no-int-to-ptr)

/* Checks the type, the shape and that no address overflows. The rest need a view that has passed.
 */
chipd_status view_measure(const struct view *view, struct extent *out);
/* Puts a view at an offset from VIEW_ORIGIN, and checks that it stays inside a buffer there. */
chipd_status view_place(struct view *view, uint64_t offset, uint64_t buffer_size,
                        struct extent *out);
uint64_t view_count(const struct view *view);
/* Fills in `rank` of them, whether or not the view has its own. */
void view_strides(const struct view *view, int64_t *strides);
/* Dense, C-ordered and native-endian, as a kernel wants it. */
bool view_is_plain(const struct view *view);
/* Refuses to write elements that share bytes. */
chipd_status view_check_writable(const struct view *view);

/* A part of a view. It points into itself. */
struct box {
    struct view view;
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
};

/* Cuts the largest box of at most `most` elements that continues C order from element `first`, and
 * returns its count. Views of one shape are cut alike. */
uint64_t view_cut(const struct view *whole, uint64_t first, uint64_t most, struct box *out);

/* These two are exact, so views may interleave, except that a tangle which takes too long to decide
 * counts as overlapping. Slices and transposes are decided at once. */
bool view_overlaps_itself(const struct view *view);
bool views_overlap(const struct view *a, const struct view *b);
