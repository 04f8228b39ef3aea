#include "daemon/executor/device/pool.h"

#include "core/base/error.h"
#include "core/base/pages.h"

#include <inttypes.h>

/* A pool holds at most twice its peak use, or this if that is more. */
#define ALWAYS_KEPT_BYTES (128 * MIB)

/* On NVIDIA, pinning waits for every running kernel, and a short run should not. So small pinned
 * blocks come from a reserve that is pinned at the start. */
#define RESERVE_BYTES (8 * MIB)

/* From here on, rounding a block up to its class would waste too much. */
#define MIN_FITTED_BYTES (256 * MIB)
#define FITTED_STEP_BYTES (2 * MIB)

/* This returns the size's class, and sets `*rounded` to the size of that class's blocks. */
static unsigned classify(uint64_t size, uint64_t *rounded) {
    size = max_u64(size, 4 * KIB);
    unsigned bits = 64 - (unsigned)__builtin_clzll(size - 1);
    if (bits <= 20) {
        *rounded = UINT64_C(1) << bits;
        return bits - 12;
    }
    uint64_t step = UINT64_C(1) << (bits - 4);
    *rounded = align_up(size, step);
    return 8 * (bits - 21) + (unsigned)(*rounded / step);
}

void pool_init(struct pool *pool, enum pool_kind kind, struct device *device,
               struct journal *journal, const struct quota *quota) {
    *pool = (struct pool){.kind = kind,
                          .device = device,
                          .journal = journal,
                          .quota = quota,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < POOL_CLASSES; i++)
        list_init(&pool->idle[i]);
    if (kind != POOL_OF_PINNED_MEMORY || device->uses_host_memory)
        return;
    pool->reserve = pages_map(RESERVE_BYTES);
    if (pool->reserve &&
        !device->ops->memory_pin(device, pool->reserve, RESERVE_BYTES, &pool->reserve_memory))
        pool->reserve_left = RESERVE_BYTES;
}

static enum resource resource_of(const struct pool *pool) {
    return pool->kind == POOL_OF_PINNED_MEMORY ? HOST_MEMORY : DEVICE_MEMORY;
}

uint64_t pool_capacity(const struct pool *pool) {
    return min_u64(pool->device->info->memory_bytes, pool->quota->limits[resource_of(pool)]);
}

static bool has_room(const struct pool *pool, uint64_t size) {
    return range_inside(pool->held, size, pool->device->info->memory_bytes) &&
           quota_has_room(pool->quota, resource_of(pool), size);
}

static void set_held(struct pool *pool, uint64_t held) {
    journal_count(&pool->journal->device_bytes, held - pool->held);
    pool->held = held;
}

static void destroy_block(struct pool *pool, struct block *block) {
    quota_give(pool->quota, resource_of(pool), block->size);
    pool->device->ops->memory_destroy(pool->device, block->memory);
    if (pool->kind == POOL_OF_PINNED_MEMORY && block->host)
        munmap(block->host, block->size);
    free(block);
}

static bool is_unused(const struct block *block) {
    return !block->queue || block->queue->finished >= block->used_until;
}

/* The caller holds the lock. The parts of the reserve stay. */
static void drop_idle(struct pool *pool) {
    for (size_t i = 0; i < POOL_CLASSES; i++) {
        LIST_EACH(block, &pool->idle[i], struct block, link) {
            if (!is_unused(block) || !block->memory)
                continue;
            list_remove(&block->link);
            set_held(pool, pool->held - block->size);
            destroy_block(pool, block);
        }
    }
}

static chipd_status fill_block(struct pool *pool, struct block *block) {
    struct device *device = pool->device;
    if (pool->kind == POOL_OF_DEVICE_MEMORY)
        return device->ops->memory_create(device, block->size, &block->memory, &block->host);
    if (block->size <= min_u64(pool->reserve_left, RESERVE_BYTES / 8)) {
        pool->reserve_left -= block->size;
        block->host = pool->reserve + pool->reserve_left;
        return CHIPD_OK;
    }
    block->host = pages_map(block->size);
    if (!block->host)
        return FAIL_NO_MEMORY();
    return device->ops->memory_pin(device, block->host, block->size, &block->memory);
}

static chipd_status create_block(struct pool *pool, uint64_t size, unsigned size_class,
                                 struct block **out) {
    uint64_t total = pool->device->info->memory_bytes;
    uint64_t peak = max_u64(pool->peak, pool->in_use + size);
    if (size <= total &&
        (!has_room(pool, size) || pool->held + size > max_u64(2 * peak, ALWAYS_KEPT_BYTES)))
        drop_idle(pool);
    /* Drivers allocate on first use, and then fail in worse ways than this. */
    if (!range_inside(pool->held, size, total))
        return FAIL(CHIPD_ERR_NO_MEMORY,
                    "out of device memory: %" PRIu64 " bytes are wanted, and %" PRIu64
                    " of %" PRIu64 " are in use",
                    size, pool->held, total);

    struct block *block = malloc(sizeof *block);
    chipd_status status =
        block ? quota_take(pool->quota, resource_of(pool), size) : FAIL_NO_MEMORY();
    if (status) {
        free(block);
        return status;
    }
    *block = (struct block){.size = size, .size_class = size_class};
    list_init(&block->link);
    status = fill_block(pool, block);
    if (status) {
        destroy_block(pool, block);
        return status;
    }
    set_held(pool, pool->held + size);
    journal_count(&pool->journal->device_allocations, 1);
    *out = block;
    return CHIPD_OK;
}

static struct block *take_idle(struct list *idle, uint64_t size, const struct queue *queue) {
    LIST_EACH(block, idle, struct block, link) {
        if (block->size >= size && (block->queue == queue || is_unused(block))) {
            list_remove(&block->link);
            return block;
        }
    }
    return NULL;
}

static chipd_status take_from_pool(struct pool *pool, uint64_t size, uint64_t rounded,
                                   unsigned size_class, const struct queue *queue,
                                   struct block **out) {
    pthread_mutex_lock(&pool->lock);
    *out = take_idle(&pool->idle[size_class], size, queue);
    chipd_status status = *out ? CHIPD_OK : create_block(pool, rounded, size_class, out);
    if (!status) {
        pool->in_use += (*out)->size;
        pool->peak = max_u64(pool->peak, pool->in_use);
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

chipd_status pool_take(struct pool *pool, uint64_t size, const struct queue *queue,
                       struct block **out) {
    uint64_t largest = min_u64(pool->device->info->max_buffer_bytes, INT64_MAX);
    if (size > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes are over the device's limit of %" PRIu64 " for one buffer",
                    size, largest);
    uint64_t rounded;
    unsigned size_class = classify(size, &rounded);
    if (size > MIN_FITTED_BYTES)
        rounded = align_up(size, FITTED_STEP_BYTES);
    struct block_cache *cache = queue ? queue->block_cache : NULL;
    *out = cache ? take_idle(&cache->idle[size_class], size, NULL) : NULL;
    if (*out) {
        cache->idle_bytes -= (*out)->size;
        return CHIPD_OK;
    }
    TRY(take_from_pool(pool, size, min_u64(rounded, largest), size_class, queue, out));
    (*out)->block_cache = cache;
    if (cache)
        list_prepend(&cache->taken, &(*out)->taken);
    return CHIPD_OK;
}

void pool_give(struct pool *pool, struct block *block, const struct queue *queue) {
    if (!block)
        return;
    if (block->block_cache) {
        block->queue = NULL;
        block->block_cache->resting_bytes += block->size;
        list_append(&block->block_cache->resting, &block->link);
        return;
    }
    block->queue = queue;
    /* The op or task that is queueing its commands now is the last that uses it. */
    block->used_until = queue ? queue->closed + 1 : 0;
    pthread_mutex_lock(&pool->lock);
    assert(pool->in_use >= block->size);
    pool->in_use -= block->size;
    list_prepend(&pool->idle[block->size_class], &block->link);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_make_room(struct pool *pool, uint64_t size) {
    /* Rounding up to a class adds at most an eighth. */
    uint64_t rounded = min_u64(size, pool_capacity(pool)) / 8 * 9;
    pthread_mutex_lock(&pool->lock);
    if (!has_room(pool, rounded))
        drop_idle(pool);
    bool fits = has_room(pool, rounded);
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

void pool_trim(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    drop_idle(pool);
    pool->peak = pool->in_use;
    pthread_mutex_unlock(&pool->lock);
}

struct device_memory *pool_find_pinned(const struct pool *pool, const struct block *block,
                                       uint64_t *offset) {
    struct device_memory *memory = block->memory ? block->memory : pool->reserve_memory;
    *offset = block->memory ? 0 : (uint64_t)(block->host - pool->reserve);
    return memory->address ? memory : NULL;
}

/* ---- Block caches ---- */

void block_cache_init(struct block_cache *cache) {
    cache->resting_bytes = 0;
    cache->idle_bytes = 0;
    list_init(&cache->taken);
    list_init(&cache->resting);
    for (size_t i = 0; i < POOL_CLASSES; i++)
        list_init(&cache->idle[i]);
}

void block_cache_reuse(struct block_cache *cache) {
    LIST_EACH(block, &cache->resting, struct block, link) {
        list_remove(&block->link);
        list_append(&cache->idle[block->size_class], &block->link);
    }
    cache->idle_bytes += cache->resting_bytes;
    cache->resting_bytes = 0;
}

/* The pool hands the last one out first, so the next run gets them in the same order. */
void block_cache_empty(struct pool *pool, struct block_cache *cache) {
    LIST_EACH(block, &cache->taken, struct block, taken) {
        bool is_in_use = list_empty(&block->link);
        if (is_in_use)
            continue;
        list_remove(&block->link);
        list_remove(&block->taken);
        block->block_cache = NULL;
        pool_give(pool, block, NULL);
    }
    cache->resting_bytes = 0;
    cache->idle_bytes = 0;
}
