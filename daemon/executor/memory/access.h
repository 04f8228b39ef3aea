/* Which requests conflict. Each declares the ranges of bytes that it will read and write. Two
 * conflict if they share a byte that one of them writes. This module is pure. */
#pragma once

#include "core/base/list.h"

#include <stdint.h>

/* A request embeds this. */
struct accessor {
    uint64_t sequence; /* its place in the order of requests, from 1 */
};

/* The ranges that are declared on one buffer. Each list has the oldest first. */
struct access_set {
    struct list readers, writers;
};

struct access_range {
    struct accessor *accessor;
    struct access_set *set;
    uint64_t start, end;
    bool writes;
    struct list link; /* in the set */
};

/* access_set_init() makes an empty set. */
void access_set_init(struct access_set *set);
/* access_set_is_empty() says whether no range is declared on the set. */
bool access_set_is_empty(const struct access_set *set);
/* access_range_add() declares a range whose other fields are filled in. Accessors must declare
 * their ranges in the order of their sequence numbers. */
void access_range_add(struct access_range *range);
/* access_range_remove() withdraws the range. */
void access_range_remove(struct access_range *range);

/* This is asked about an earlier accessor that conflicts. It says whether the later one can be
 * ordered behind that without waiting for it to end. */
typedef bool access_can_follow(struct accessor *earlier, void *data);

/* access_find_blocker() goes through the earlier accessors that conflict with the range, from the
 * latest back. It returns the first that the range's own accessor cannot follow, or NULL. It leaves
 * out those before a writer of all the range's bytes, since that writer is behind them itself. */
struct accessor *access_find_blocker(const struct access_range *range,
                                     access_can_follow *can_follow, void *data);
