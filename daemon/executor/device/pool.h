/* Pools of device memory and of pinned host memory. Getting either from the driver costs more than
 * a small run, so blocks are kept and used again. Any thread. */
#pragma once

#include "daemon/executor/device/queue.h"
#include "daemon/shared/journal.h"
#include "daemon/shared/usage_counters.h"

/* Powers of two from 4 KiB to 1 MiB, then eight steps for each doubling up to 2^63. */
#define POOL_CLASSES (9 + 8 * 43)

struct block {
    struct device_memory *memory; /* NULL if it is of the reserve */
    uint8_t *host;                /* if it is host memory */
    uint64_t size;
    unsigned size_class;
    const struct queue *queue; /* that may still be using it, until it has finished this many: */
    uint64_t used_until;
    struct list link;    /* the holder's to use */
    struct stash *stash; /* that it goes back to, or NULL */
    struct list taken;   /* in that */
};

struct pool {
    struct device *device;
    struct journal *journal;
    const struct quota *quota;
    bool pinned;
    pthread_mutex_t lock; /* guards the rest */
    uint8_t *reserve;     /* pinned at the start, and handed out for good */
    uint64_t reserve_left;
    struct device_memory *reserve_memory;
    uint64_t held, in_use, peak; /* bytes */
    struct list idle[POOL_CLASSES];
};

/* Blocks that one queue keeps to itself. Which one it gets then depends on nothing but the order of
 * its calls, so a run that repeats another gets the same addresses. One thread. */
struct stash {
    struct list taken;   /* all, the latest first */
    struct list resting; /* given back, and not to be used yet */
    struct list idle[POOL_CLASSES];
    uint64_t resting_bytes, idle_bytes;
};

void pool_init(struct pool *pool, struct executor *executor, bool pinned);
/* What it could hold, if nothing else held anything. */
uint64_t pool_capacity(const struct pool *pool);
/* The block has at least `size` bytes, which hold whatever was there last. With a queue, it may be
 * one that is free only for that queue's next commands. */
chipd_status pool_take(struct pool *pool, uint64_t size, const struct queue *queue,
                       struct block **out);
/* Accepts NULL. `queue` is the one whose commands so far may use it, or NULL if all have run. */
void pool_give(struct pool *pool, struct block *block, const struct queue *queue);
/* Whether that much more would fit, if need be after giving idle blocks back. */
bool pool_make_room(struct pool *pool, uint64_t size);
/* Returns the idle blocks to the driver. */
void pool_trim(struct pool *pool);
/* For a device that reaches pinned memory: where a launch finds the block. NULL if it cannot. */
struct device_memory *pool_find_pinned(const struct pool *pool, const struct block *block,
                                       uint64_t *offset);

void stash_init(struct stash *stash);
/* The queue's next commands come after all that have used the blocks given back so far. */
void stash_reuse(struct stash *stash);
/* All those commands have run, so the pool gets the blocks. */
void stash_empty(struct pool *pool, struct stash *stash);
