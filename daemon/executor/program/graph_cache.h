/* The driver's graphs, kept from one run of a composite to the next. They are in albums. A run
 * borrows one of its program's, so it needs no lock for it and never waits behind another's launch.
 * Any thread. */
#pragma once

#include "daemon/executor/device/context.h"

/* In all albums together. Each takes about 4 KiB of the host's memory, and 3 of the device's. */
#define MAX_KEPT_COMMANDS 32768
/* Fewer are queued one by one. */
#define MIN_GRAPH_COMMANDS 4

struct program;
struct album;

struct shelf {
    struct device_context *context;
    pthread_mutex_t lock;
    struct list albums; /* that no run has, the longest unused first */
    uint64_t kept_commands;
};

/* Of a program, under that lock. Zeroed, it has not run. */
struct replay_history {
    uint64_t tasks;   /* of its latest run */
    uint32_t resting; /* runs until replaying is tried again */
    uint32_t misses;  /* runs in a row in which it has not paid */
};

void shelf_init(struct shelf *shelf, struct device_context *context);
/* NULL if the run is better off without. */
struct album *album_borrow(struct program *program);
/* Queues the tape, which holds so many tasks, by the cheapest way that works. */
chipd_status album_play(struct album *album, struct queue *queue, const struct tape *tape,
                        uint64_t tasks);
/* After every run that could have borrowed one, when its commands have run. It may be NULL. */
void album_return(struct program *program, struct album *album, uint64_t tasks);
/* Before its kernels go. It has no runs. */
void albums_forget(struct program *program);
