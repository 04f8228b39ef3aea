/* Views: elements anywhere in memory, at any strides. Pure; a view borrows its arrays. */
#pragma once

#include <chipd/types.h>

struct view {
    uint8_t *data; /* the element at index 0 on every axis */
    chipd_dtype dtype;
    bool swapped; /* big-endian */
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

/* Checks the type, the shape and that no address overflows. The rest need a view that has passed.
 */
chipd_status view_measure(const struct view *view, struct extent *out);
uint64_t view_count(const struct view *view);
/* Fills in `rank` of them, whether or not the view has its own. */
void view_strides(const struct view *view, int64_t *strides);
/* Dense, C-ordered and native-endian, as a kernel wants it. */
bool view_is_plain(const struct view *view);

/* These two are exact, so views may interleave, except that a tangle which takes too long to decide
 * counts as overlapping. Slices and transposes are decided at once. */
bool view_overlaps_itself(const struct view *view);
bool views_overlap(const struct view *a, const struct view *b);
