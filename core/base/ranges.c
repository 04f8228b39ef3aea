#include "core/base/ranges.h"

#include <string.h>

static void close_smallest_gap(struct ranges *ranges) {
    uint64_t *gap = &ranges->bounds[1], *last = &ranges->bounds[2 * ranges->count - 1];
    for (uint64_t *other = gap; other < last; other += 2)
        if (other[1] - other[0] < gap[1] - gap[0])
            gap = other;
    memmove(gap, gap + 2, (size_t)(last - gap - 1) * sizeof *gap);
    ranges->count--;
}

/* A place is inside the set if an odd number of bounds lie before it. */
static void paint(struct ranges *ranges, uint64_t start, uint64_t end, bool inside) {
    if (start >= end)
        return;
    size_t total = 2 * ranges->count, before = 0;
    while (before < total && ranges->bounds[before] < start)
        before++;
    size_t through = before;
    while (through < total && ranges->bounds[through] <= end)
        through++;
    bool has_start = before % 2 != inside, has_end = through % 2 != inside;
    size_t rest = before + has_start + has_end;
    memmove(&ranges->bounds[rest], &ranges->bounds[through], (total - through) * sizeof start);
    if (has_start)
        ranges->bounds[before] = start;
    if (has_end)
        ranges->bounds[rest - 1] = end;
    ranges->count = (rest + total - through) / 2;
    if (ranges->count > MAX_RANGES)
        close_smallest_gap(ranges);
}

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end) {
    paint(ranges, start, end, true);
}

void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end) {
    paint(ranges, start, end, false);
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
