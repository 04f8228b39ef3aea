/* The device's queues, and a pool of those that nobody is using. Any thread may take and give; a
 * queue belongs to whoever has taken it. */
#pragma once

#include "core/list.h"
#include "daemon/backend/backend.h"

#include <pthread.h>
#include <stdatomic.h>

struct executor;
struct stash;

struct queue {
    struct executor *executor;
    const struct device_ops *ops;
    struct device_queue *own;
    /* Its ops and tasks, counted: those that have queued all their commands, and those whose have
     * run. */
    uint64_t closed;
    _Atomic uint64_t finished;
    struct list link;    /* in the pool, or among the dispatch loop's busy ones */
    struct stash *stash; /* if its blocks of device memory come through one */

    /* While the loop has it: */
    struct list queued_ops; /* the oldest first */
    size_t ops_since_fence;
    bool must_flush;
    uint64_t moved_at;             /* the admissions so far when its oldest op last changed */
    const struct session *session; /* these two: what all its ops have in common, or NULL */
    const void *likeness;
    size_t runs, window; /* the gate's: how many it has, and may have */
    bool is_full;
    uint64_t pending_at; /* when it was last seen to be at work */
};

struct queue_pool {
    pthread_mutex_t lock;
    struct list idle[QUEUE_KINDS];
};

void queues_init(struct queue_pool *pool);
chipd_status queue_take(struct executor *executor, enum queue_kind kind, struct queue **out);
/* All its commands have run. */
void queue_give(struct queue *queue);

static inline chipd_status queue_zero(struct queue *queue, struct device_memory *memory,
                                      uint64_t offset, uint64_t size) {
    return queue->ops->fill(queue->own, memory, offset, size, "", 1);
}
