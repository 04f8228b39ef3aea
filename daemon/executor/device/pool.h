/* Pools of device memory and of pinned host memory. Getting either from the driver costs more than
 * a small run, so a pool keeps its blocks and hands them out again. Any thread may use a pool. */
#pragma once

#include "daemon/executor/device/queue.h"
#include "daemon/shared/journal.h"
#include "daemon/shared/usage_counters.h"

/* The sizes are powers of two from 4 KiB to 1 MiB, then eight steps for each doubling up to 2^63.
 */
#define POOL_CLASSES (9 + 8 * 43)

struct block {
    struct device_memory *memory; /* NULL if the block is a part of the pool's reserve */
    uint8_t *host;                /* its address, if it is host memory */
    uint64_t size;
    unsigned size_class;
    /* An idle block may still be in use by this queue, until the queue's `finished` has reached
     * `used_until`. */
    const struct queue *queue;
    uint64_t used_until;
    struct list link; /* in a list of idle blocks; whoever has the block may use it */
    struct block_cache *block_cache; /* the cache that it goes back to, or NULL for the pool */
    struct list taken;               /* in that cache's list of all its blocks */
};

enum pool_kind {
    POOL_OF_DEVICE_MEMORY,
    POOL_OF_PINNED_MEMORY
};

struct pool {
    enum pool_kind kind;
    struct device *device;
    struct journal *journal;
    const struct quota *quota;

    pthread_mutex_t lock; /* guards the fields below */
    uint8_t *reserve;     /* memory that is pinned at the start; its parts never go back to it */
    uint64_t reserve_left;
    struct device_memory *reserve_memory;
    uint64_t held, in_use, peak; /* in bytes */
    struct list idle[POOL_CLASSES];
};

/* The blocks that one queue keeps to itself. Which block the queue gets then depends only on the
 * order of its own calls, so a run that repeats another gets the same addresses. One thread uses
 * it.
 */
struct block_cache {
    struct list taken;   /* all its blocks, the latest first */
    struct list resting; /* those that were given back, and may not be used again yet */
    struct list idle[POOL_CLASSES];
    uint64_t resting_bytes, idle_bytes;
};

/* pool_init() makes an empty pool. It borrows the quota, and lasts as long as the process. */
void pool_init(struct pool *pool, enum pool_kind kind, struct device *device,
               struct journal *journal, const struct quota *quota);
/* pool_capacity() returns how many bytes the pool could hold if nothing else held any. */
uint64_t pool_capacity(const struct pool *pool);
/* pool_take() returns a block of at least `size` bytes, which hold whatever was there last. If
 * `queue` is not NULL, the block may be one that is free only for that queue's next commands. The
 * call may block in the driver. */
chipd_status pool_take(struct pool *pool, uint64_t size, const struct queue *queue,
                       struct block **out);
/* pool_give() takes a block back, and accepts NULL. `queue` is the queue whose commands so far may
 * still use the block, or NULL if they have all run. */
void pool_give(struct pool *pool, struct block *block, const struct queue *queue);
/* pool_make_room() says whether `size` more bytes would fit. If need be, it first gives the idle
 * blocks back to the driver. */
bool pool_make_room(struct pool *pool, uint64_t size);
/* pool_trim() gives the idle blocks back to the driver. */
void pool_trim(struct pool *pool);
/* pool_find_pinned() returns the memory and the offset at which a kernel finds a pinned block, on a
 * device that reaches pinned memory. It returns NULL if the block has no address there. */
struct device_memory *pool_find_pinned(const struct pool *pool, const struct block *block,
                                       uint64_t *offset);

/* block_cache_init() makes an empty cache. A queue uses it once its `block_cache` points to it. */
void block_cache_init(struct block_cache *cache);
/* block_cache_reuse() frees the resting blocks for the queue's next commands. Call it once those
 * commands will come after all that have used the blocks. */
void block_cache_reuse(struct block_cache *cache);
/* block_cache_empty() gives the resting and idle blocks to the pool. Their commands must have run.
 */
void block_cache_empty(struct pool *pool, struct block_cache *cache);
