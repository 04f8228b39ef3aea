/* A small set of byte ranges. When it is full, the two closest ranges are merged. So it may come to
 * hold more than was added, and never less. A zeroed set is empty. */
#pragma once

#include "core/base/base.h"

#include <stdbool.h>

#define MAX_RANGES 16

struct ranges {
    size_t count;
    uint64_t bounds[2 * (MAX_RANGES + 1)]; /* a start and an end for each, rising */
};

/* ranges_add() adds the bytes [start, end). */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end);
/* ranges_remove() removes the bytes [start, end). */
void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end);
/* ranges_touch() says whether any of the bytes [start, end) is in the set. */
bool ranges_touch(const struct ranges *ranges, uint64_t start, uint64_t end);
/* ranges_set() replaces the set with pairs of a start and an end. The pairs may be in any order. */
void ranges_set(struct ranges *ranges, const uint64_t *bounds, size_t bound_count);
