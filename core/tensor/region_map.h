/* A region map tells which earlier tasks a task must follow, by the bytes that they read and write.
 * It has a region for each view that is in use, with that view's last writer or its readers.
 * Regions whose tasks have all finished are dropped, so a map's size follows the tasks in flight.
 *
 * This module is pure. One thread uses a tracker and all its maps. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/view.h"

/* The tasks on one stream finish in order. A run has one stream more than it asks for. */
#define MAX_STREAMS (CHIPD_MAX_QUEUES + 1)
#define STREAM_BITS 6

/* A reference holds a task's number, which counts from 1, above the bits of its stream. 0 is no
 * task, and has always finished. */
typedef uint64_t task_ref;

/* task_make() returns the reference to a task. */
static inline task_ref task_make(uint64_t number, unsigned stream) {
    return number << STREAM_BITS | stream;
}

/* task_number() returns the number of a task. */
static inline uint64_t task_number(task_ref task) {
    return task >> STREAM_BITS;
}

/* task_stream() returns the index of a task's stream. */
static inline unsigned task_stream(task_ref task) {
    return task & ((1U << STREAM_BITS) - 1);
}

struct region_tree {
    struct region *root;
    size_t count;
    size_t sweep_at; /* about the count at which finished regions are dropped next */
    size_t wasted;   /* how often searches have met such regions since the last time */
};

/* The regions of one piece of memory. A zeroed map is empty. */
struct region_map {
    struct region_tree written, read; /* kept apart, so that a read skips other reads */
    uint64_t pitch;                   /* a row's bytes, to tell columns apart; 0 at first */
};

/* What the maps of one run share. Zero it, and set `arena`. */
struct tracker {
    struct arena *arena;
    task_ref finished[MAX_STREAMS]; /* the caller raises these */
    /* If this is set, it is told of every edge, some of them twice, and no region is dropped. */
    void (*on_edge)(struct tracker *, task_ref from);

    /* The next task must follow `needed[i]` for each stream i that has a bit here. */
    uint64_t needed_streams;
    task_ref needed[MAX_STREAMS];

    uint64_t round;  /* rises with each task */
    uint64_t random; /* the state of the generator of priorities */
    struct region *spare_regions;
    struct user *spare_users;
};

/* task_has_finished() says whether the tracker has been told that the task has run. */
static inline bool task_has_finished(const struct tracker *tracker, task_ref task) {
    return task <= tracker->finished[task_stream(task)];
}

/* tracker_follow() makes the next task follow an earlier one. */
void tracker_follow(struct tracker *tracker, task_ref task);
/* tracker_touch() adds the edges that the next task's use of a view makes. The view must have been
 * measured, and not be empty. The region in `out` is for tracker_record(), and stays the map's. */
chipd_status tracker_touch(struct tracker *tracker, struct region_map *map, const struct view *view,
                           bool writes, struct region **out);
/* tracker_record() notes that the task uses the region. Call it for each of the task's views, once
 * all of them have been touched. */
chipd_status tracker_record(struct tracker *tracker, struct region *region, task_ref task);
/* tracker_next_task() forgets the edges so far, once their task has been placed. */
void tracker_next_task(struct tracker *tracker);
/* region_map_clear() empties the map. The tracker keeps its regions for other maps. */
void region_map_clear(struct tracker *tracker, struct region_map *map);
