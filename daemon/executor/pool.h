/* Pools of device memory and of pinned host memory. Getting either from the driver costs more than
 * a small run, so blocks are kept and used again. Any thread. */
#pragma once

#include "daemon/allowance.h"
#include "daemon/executor/queue.h"
#include "daemon/journal.h"

/* Powers of two from 4 KiB to 1 MiB, then eight steps for each doubling up to 2^63. */
#define POOL_CLASSES (9 + 8 * 43)

struct block {
    struct device_memory *memory; /* NULL if it is of the reserve */
    uint8_t *host;                /* if it is host memory */
    uint64_t size;
    unsigned size_class;
    const struct queue *queue; /* that may still be using it, until it has finished this many: */
    uint64_t used_until;
    struct list link; /* the holder's to use */
};

struct pool {
    struct device *device;
    struct journal *journal;
    const struct quota *quota;
    bool pinned;
    pthread_mutex_t lock; /* guards the rest */
    uint8_t *reserve;     /* pinned at the start, and handed out for good */
    uint64_t reserve_left;
    uint64_t held, in_use, peak; /* bytes */
    struct list idle[POOL_CLASSES];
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
