/* The driver's graphs, which are kept from one run of a composite to the next.
 *
 * They are kept in sets, and each set belongs to one program. A run borrows a whole set, so it
 * needs no lock to use a graph, and never waits behind another run's launch. Any thread may call
 * these functions. base/tuning.h has the limits, and says when replaying pays. */
#pragma once

#include "daemon/executor/device/context.h"

struct graph_set;

struct graph_cache {
    struct device_context *context;
    pthread_mutex_t lock;  /* guards the fields below, and every replay_history */
    struct list idle_sets; /* those that no run has borrowed, the longest unused first */
    uint64_t weight;       /* of all graphs, in commands */
};

/* What one program's runs have shown. It is zeroed before the first. Its address also tells the
 * cache which sets are that program's. */
struct replay_history {
    uint64_t tasks;    /* of the latest run */
    uint32_t back_off; /* how many runs pass before replaying is tried again */
    uint32_t misses;   /* how many runs in a row replaying has not paid for */
};

/* graph_cache_init() makes an empty cache, which lasts as long as the process. */
void graph_cache_init(struct graph_cache *cache, struct device_context *context);
/* graph_cache_borrow() lends a run one of its program's sets, which may be a new one. It returns
 * NULL if the run is better off without replaying. */
struct graph_set *graph_cache_borrow(struct graph_cache *cache, struct replay_history *history);
/* graph_cache_return() takes the set back, and notes how many tasks the run had. It must follow
 * each graph_cache_borrow(), once the run's commands have run. It accepts a NULL set. */
void graph_cache_return(struct graph_cache *cache, struct replay_history *history,
                        struct graph_set *set, uint64_t tasks);
/* graph_cache_forget() destroys a program's graphs. The program must have no runs, and must still
 * have its kernels. */
void graph_cache_forget(struct graph_cache *cache, const struct replay_history *history);

/* graph_set_play() queues the commands of `tasks` tasks in the cheapest way that works: as a graph
 * that it has, as one that it patches, as a new one, or one by one. It may block in the driver. */
chipd_status graph_set_play(struct graph_set *set, struct queue *queue,
                            const struct command_buffer *commands, uint64_t tasks);
