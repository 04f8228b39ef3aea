/* The set is a sorted array of bounds. A byte is in it if an odd number of bounds lie at or before
 * the byte. */
#include "core/base/ranges.h"

#include <string.h>

/* close_smallest_gap() merges the two ranges that are closest to each other. */
static void close_smallest_gap(struct ranges *ranges) {
    uint64_t *gap = &ranges->bounds[1], *last = &ranges->bounds[2 * ranges->count - 1];
    for (uint64_t *other = gap; other < last; other += 2)
        if (other[1] - other[0] < gap[1] - gap[0])
            gap = other;
    memmove(gap, gap + 2, (size_t)(last - gap - 1) * sizeof *gap);
    ranges->count--;
}

/* assign_range() puts [start, end) inside or outside the set. It drops the bounds in between, and
 * adds one at either end where the neighbouring bytes are on the other side. */
static void assign_range(struct ranges *ranges, uint64_t start, uint64_t end, bool inside) {
    assert(ranges->count <= MAX_RANGES);
    if (start >= end)
        return;
    size_t total = 2 * ranges->count, before = 0;
    while (before < total && ranges->bounds[before] < start)
        before++;
    size_t through = before;
    while (through < total && ranges->bounds[through] <= end)
        through++;
    bool is_inside_before = before % 2 == 1, is_inside_after = through % 2 == 1;
    uint64_t added[2] = {0};
    size_t added_count = 0;
    if (is_inside_before != inside)
        added[added_count++] = start;
    if (is_inside_after != inside)
        added[added_count++] = end;
    size_t rest = before + added_count;
    memmove(&ranges->bounds[rest], &ranges->bounds[through], (total - through) * sizeof start);
    memcpy(&ranges->bounds[before], added, added_count * sizeof start);
    ranges->count = (rest + total - through) / 2;
    if (ranges->count > MAX_RANGES)
        close_smallest_gap(ranges);
}

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end) {
    assign_range(ranges, start, end, true);
}

void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end) {
    assign_range(ranges, start, end, false);
}

bool ranges_touch(const struct ranges *ranges, uint64_t start, uint64_t end) {
    for (size_t i = 0; start < end && i < ranges->count; i++)
        if (ranges->bounds[2 * i] < end && start < ranges->bounds[2 * i + 1])
            return true;
    return false;
}

void ranges_set(struct ranges *ranges, const uint64_t *bounds, size_t bound_count) {
    ranges->count = 0;
    for (size_t i = 0; i + 1 < bound_count; i += 2)
        ranges_add(ranges, bounds[i], bounds[i + 1]);
}
