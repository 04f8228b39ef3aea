/* Threads for the work that the event loop must not wait for. Only the loop calls these functions.
 */
#pragma once

#include "core/base/list.h"

#include <chipd/types.h>

#include <pthread.h>
#include <stdatomic.h>

/* A pool has at most this many threads. Further items wait for one. */
#define MAX_THREADS 64

/* Its owner embeds a work item, and keeps it alive until `done` has been called. */
struct work_item {
    /* This runs on a thread of the pool. It returns its outcome, so that the loop can check the
     * device after a failure. It must save the error's message itself. */
    chipd_status (*work)(struct work_item *);
    void (*done)(struct work_item *); /* the loop calls this afterwards, exactly once */
    chipd_status outcome;
    struct list link;
};

struct thread_pool {
    int bell; /* an eventfd that rings when an item has finished */
    atomic_bool any_finished;
    size_t unfinished; /* the items that were started, and that the loop has not taken back */
    /* If it is not NULL, this gets the time of the pool's latest progress, or 0 while it is idle.
     */
    _Atomic uint64_t *progressed_at;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t wanted;
    struct list queued, finished;
    size_t threads;
    size_t busy_items; /* those that are queued or on a thread */
};

/* thread_pool_init() starts the pool's first thread. The pool lasts as long as the process. */
chipd_status thread_pool_init(struct thread_pool *pool);
/* thread_pool_start() hands the item to a thread. It cannot fail, and does not block. */
void thread_pool_start(struct thread_pool *pool, struct work_item *item);
/* thread_pool_take_finished() returns an item whose work has ended, or NULL. The caller then calls
 * the item's `done`. */
struct work_item *thread_pool_take_finished(struct thread_pool *pool);
