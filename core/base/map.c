/* The table uses open addressing with linear probing, and is at most half full. */
#include "core/base/map.h"

#include "core/base/base.h"
#include "core/base/error.h"

/* home_slot() returns the slot at which the search for a key starts. */
static size_t home_slot(const struct map *map, uint64_t key) {
    key = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(key >> 32) & (map->capacity - 1);
}

/* probe() returns the slot that holds the key, or the empty one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t key) {
    size_t at = home_slot(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static chipd_status grow(struct map *map) {
    struct map bigger = {.capacity = map->capacity ? map->capacity * 2 : 8, .count = map->count};
    bigger.slots = calloc(bigger.capacity, sizeof *bigger.slots);
    if (!bigger.slots)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *probe(&bigger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = bigger;
    return CHIPD_OK;
}

void *map_get(const struct map *map, uint64_t key) {
    return map->count ? probe(map, key)->value : NULL;
}

chipd_status map_put(struct map *map, uint64_t key, void *value) {
    if (!map_get(map, key)) {
        if (map->count >= map->capacity / 2)
            TRY(grow(map));
        map->count++;
    }
    *probe(map, key) = (struct map_slot){key, value};
    return CHIPD_OK;
}

void *map_remove(struct map *map, uint64_t key) {
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    /* Close the gap with each later entry whose probe sequence passes through it. */
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(probe(map, key) - map->slots);
    for (size_t at = (gap + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_slot(map, map->slots[at].key)) & mask) >= ((at - gap) & mask)) {
            map->slots[gap] = map->slots[at];
            gap = at;
        }
    }
    map->slots[gap].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *cursor) {
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_release(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}
