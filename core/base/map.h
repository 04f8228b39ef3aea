/* A hash table from 64-bit keys to pointers that are not NULL. A zeroed map is empty. Removing and
 * adding again allocates nothing. Not thread-safe. */
#pragma once

#include <chipd/types.h>

struct map_slot {
    uint64_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

void *map_get(const struct map *map, uint64_t key);
/* Adds or replaces. Replacing cannot fail. */
chipd_status map_put(struct map *map, uint64_t key, void *value);
/* Returns what was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* The next value from `*cursor`, which starts at 0; NULL at the end. */
void *map_next(const struct map *map, size_t *cursor);
void map_release(struct map *map);

/* The body must not change the map. */
#define MAP_EACH(item, map) for (size_t item##_at = 0; ((item) = map_next(map, &item##_at));)
/* In that body. */
#define MAP_KEY(item, map) ((map)->slots[item##_at - 1].key)
