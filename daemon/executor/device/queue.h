/* The device's queues, and a pool of those that nobody is using. Any thread may take a queue and
 * give it back. In between, it belongs to whoever has taken it. */
#pragma once

#include "core/base/list.h"
#include "daemon/backend/backend.h"

#include <pthread.h>
#include <stdatomic.h>

struct block_cache;
struct device_context;

struct queue {
    struct device_context *context;
    const struct device_ops *ops;
    struct device_queue *own; /* the backend's queue */
    /* These count the queue's ops and tasks, so that a pool can tell when a block is free again. */
    uint64_t closed;           /* those that have queued all their commands */
    _Atomic uint64_t finished; /* those whose commands have run */
    /* If it is not NULL, the blocks that are taken for this queue come through it. */
    struct block_cache *block_cache;
    struct queue_pool *pool;
    struct list link; /* in the pool, while the queue is idle */
};

struct queue_pool {
    struct device_context *context;
    struct device *device;
    pthread_mutex_t lock; /* guards the lists */
    struct list idle[QUEUE_KINDS];
};

/* queue_pool_init() makes an empty pool. Its queues last as long as the device. */
void queue_pool_init(struct queue_pool *pool, struct device_context *context,
                     struct device *device);
/* queue_take() returns an idle queue of the kind, or has the driver make one. */
chipd_status queue_take(struct queue_pool *pool, enum queue_kind kind, struct queue **out);
/* queue_give() puts the queue back into its pool. All its commands must have run. */
void queue_give(struct queue *queue);

/* queue_zero() queues a command that clears the bytes. */
static inline chipd_status queue_zero(struct queue *queue, struct device_memory *memory,
                                      uint64_t offset, uint64_t size) {
    return queue->ops->fill(queue->own, memory, offset, size, "", 1);
}
