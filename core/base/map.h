/* A hash table from 64-bit keys to pointers that are not NULL. It does not own what they point to.
 * A zeroed map is empty. Only one thread may use a map at a time. */
#pragma once

#include <chipd/types.h>

struct map_slot {
    uint64_t key;
    void *value; /* NULL if the slot is empty */
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* map_get() returns the key's value, or NULL. */
void *map_get(const struct map *map, uint64_t key);
/* map_put() adds the key, or replaces its value. It fails only if the table must grow and cannot.
 * So replacing a value, or adding after a removal, never fails. */
chipd_status map_put(struct map *map, uint64_t key, void *value);
/* map_remove() removes the key and returns its value, or returns NULL. */
void *map_remove(struct map *map, uint64_t key);
/* map_next() returns the next value in no particular order, or NULL at the end. `*cursor` starts at
 * 0. */
void *map_next(const struct map *map, size_t *cursor);
/* map_release() frees the table, and leaves an empty map. */
void map_release(struct map *map);

/* MAP_EACH() sets the caller's variable `item` to each value. The body must not change the map. */
#define MAP_EACH(item, map) for (size_t item##_at = 0; ((item) = map_next(map, &item##_at));)
/* MAP_KEY() is the key of `item`, inside the body of MAP_EACH(). */
#define MAP_KEY(item, map) ((map)->slots[item##_at - 1].key)
