/* Threads for what the dispatch loop must not wait for. Only the loop calls these. */
#pragma once

#include "core/list.h"

#include <chipd/types.h>

#include <pthread.h>
#include <stdatomic.h>

/* More errands than this wait their turn. */
#define MAX_THREADS 64

struct errand {
    void (*work)(struct errand *); /* on a thread */
    void (*done)(struct errand *); /* then on the loop, exactly once */
    struct list link;
};

struct threads {
    int bell; /* rings when there is something to collect */
    atomic_bool any_finished;
    size_t uncollected;
    _Atomic uint64_t *progressed; /* if not NULL: gets the time of that, or 0 when all are done */
    pthread_mutex_t lock;         /* guards the rest */
    pthread_cond_t wanted;
    struct list queued, finished;
    size_t count, errands; /* errands: queued or at work */
};

chipd_status threads_init(struct threads *threads);
void threads_start(struct threads *threads, struct errand *errand);
/* Calls `done` of the errands that have finished, and says whether there were any. */
bool threads_collect(struct threads *threads);
