/* Which earlier tasks a task must follow, by the bytes that they read and write. Pure; one thread.
 *
 * A map has a node for each view that is in use, with its last writer or with its readers. Nodes
 * whose tasks have all finished are dropped, so its size follows the tasks in flight. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/view.h"

/* Tasks on one stream finish in order. The last one is not the orchestration's to count. */
#define MAX_STREAMS (CHIPD_MAX_QUEUES + 1)
#define STREAM_BITS 6

/* A task's number, from 1, above its stream. 0 is none, and has always finished. */
typedef uint64_t task_ref;

static inline task_ref task_make(uint64_t number, unsigned stream) {
    return number << STREAM_BITS | stream;
}

/* task_number() returns the number of a task. */
static inline uint64_t task_number(task_ref task) {
    return task >> STREAM_BITS;
}

static inline unsigned task_stream(task_ref task) {
    return task & ((1U << STREAM_BITS) - 1);
}

struct region_tree {
    struct region *root;
    size_t count, sweep_at;
    size_t wasted; /* looks at nodes that are of no more use */
};

/* Of one piece of memory. Zeroed, it is empty. */
struct region_map {
    struct region_tree written, read; /* apart, so that a read passes over other reads */
    uint64_t pitch;                   /* of the rows by which it tells blocks of columns apart */
};

/* What the maps of one run share. Zero it, and set `arena`. */
struct tracker {
    struct arena *arena;
    task_ref finished[MAX_STREAMS]; /* the caller raises these */
    /* If set, it is told of every edge, some of them twice, and nothing is dropped. */
    void (*on_edge)(struct tracker *, task_ref from);

    /* What the next task must follow: the latest on each stream that has a bit. */
    uint64_t needed_streams;
    task_ref needed[MAX_STREAMS];

    uint64_t round, random;
    struct region *spare_regions;
    struct user *spare_users;
};

static inline bool task_has_finished(const struct tracker *tracker, task_ref task) {
    return task <= tracker->finished[task_stream(task)];
}

/* Adds an edge to the next task. */
void tracker_follow(struct tracker *tracker, task_ref task);
/* Adds the edges that its use of a view makes. The view has been measured, and is not empty. */
chipd_status tracker_touch(struct tracker *tracker, struct region_map *map, const struct view *view,
                           bool writes, struct region **out);
/* Once all its views have been touched, for each of them. */
chipd_status tracker_record(struct tracker *tracker, struct region *region, task_ref task);
void tracker_next_task(struct tracker *tracker);
void region_map_clear(struct tracker *tracker, struct region_map *map);
