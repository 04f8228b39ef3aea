/* Whether elements of views share bytes. Pure.
 *
 * The answers are exact, so views may interleave without overlapping. Slices and transposes are
 * decided at once. Strides that take too long to decide count as overlapping. */
#pragma once

#include "core/tensor/view.h"

/* views_overlap() says whether the two views share a byte. */
bool views_overlap(const struct view *a, const struct view *b);
/* view_overlaps_itself() says whether two elements of a measured view share a byte. */
bool view_overlaps_itself(const struct view *view);
/* view_check_writable() refuses a view that overlaps itself, since writes to it would collide. */
chipd_status view_check_writable(const struct view *view);
