/* A small set of byte ranges. When it is full, the two that are closest grow together, so it may
 * come to hold more than was added, and never less. Zeroed, it is empty. */
#pragma once

#include "core/base/base.h"

#include <stdbool.h>

#define MAX_RANGES 16

struct ranges {
    size_t count;
    uint64_t bounds[2 * (MAX_RANGES + 1)]; /* a start and an end for each, rising */
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end);
void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end);
bool ranges_touch(const struct ranges *ranges, uint64_t start, uint64_t end);
/* From bounds that may be in any order. */
void ranges_set(struct ranges *ranges, const uint64_t *bounds, size_t bound_count);
