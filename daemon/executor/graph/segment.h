/* A segment holds the tasks that a replaying run records before it plays them as one.
 *
 * Its tasks lie on streams as any others do, but those streams have no queues: they only give the
 * command buffer its edges. Each segment follows the whole of the one before. Nothing here depends
 * on how far the device is, so a run that repeats another records the same command buffers. Only
 * the orchestration's thread calls these functions. */
#pragma once

#include "core/tensor/region_map.h"
#include "daemon/executor/base/tuning.h"
#include "daemon/executor/device/pool.h"

struct segment_stream {
    task_ref last;  /* its latest task, which may be of an earlier segment */
    uint32_t tasks; /* in this segment */
    /* For each other stream, the latest task that this one's next task already follows. */
    task_ref followed[MAX_STREAMS];
};

/* One struct serves all of a run's segments in turn. */
struct segment {
    struct command_buffer commands;
    struct block_cache block_cache; /* gives a repeated run the same addresses */
    uint64_t first;                 /* the number of its first task */
    uint32_t tasks;                 /* this includes those that were issued instead */
    uint32_t max_tasks;
    /* For each task, how many commands there are up to its last; 0 if it was not recorded. */
    uint32_t ends[MAX_SEGMENT_TASKS];
    unsigned width; /* the number of streams */
    struct segment_stream streams[];
};

/* segment_create() makes an empty segment in the arena. It returns NULL if there is no memory. */
struct segment *segment_create(struct arena *arena, unsigned width, uint64_t first);
/* segment_destroy() frees the command buffer, and gives the cached blocks to the pool. Their
 * commands must have run. It accepts NULL. */
void segment_destroy(struct segment *segment, struct pool *pool);

/* segment_begin_task() puts the next task behind those that the tracker says it needs. The caller
 * then records the task's commands, and calls segment_end_task(). */
chipd_status segment_begin_task(struct segment *segment, const struct tracker *tracker,
                                task_ref *out);
/* segment_end_task() ends a task that has been recorded. */
chipd_status segment_end_task(struct segment *segment);
/* segment_skip_task() counts a task that has been issued to a queue instead. */
void segment_skip_task(struct segment *segment);

/* segment_recorded_tasks() returns how many tasks the command buffer holds. */
uint64_t segment_recorded_tasks(const struct segment *segment);
/* segment_is_full() says whether the segment must be played before the next task. */
bool segment_is_full(const struct segment *segment);
/* segment_restart() begins the next segment, once this one's commands have been queued. From then
 * on, the tracker counts this one's tasks as finished. */
void segment_restart(struct segment *segment, struct tracker *tracker);
