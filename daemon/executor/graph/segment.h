/* The tasks that a run gathers before it plays them as one. They lie on lanes, which are to a
 * segment what queues are to a run, and each segment follows the whole of the one before. Nothing
 * here depends on how far the device is, so a run that repeats another makes the same tapes. */
#pragma once

#include "core/tensor/region_map.h"
#include "daemon/executor/device/pool.h"

/* The first is short, so that the device starts soon, and each is twice the one before. */
#define FIRST_SEGMENT_TASKS 32
#define SEGMENT_TASKS 256

struct lane {
    task_ref last;
    uint32_t tasks;               /* in this segment */
    task_ref awaited[MAX_TRACKS]; /* on each other lane, what its next task is behind already */
};

struct segment {
    struct tape tape;
    struct block_cache block_cache;
    uint64_t first;               /* the number of its first task */
    uint32_t tasks, most;         /* with those that have gone another way */
    uint32_t ends[SEGMENT_TASKS]; /* the commands up to each task's last */
    unsigned width;
    struct lane lanes[];
};

/* NULL without memory. Release its tape. */
struct segment *segment_create(struct arena *arena, unsigned width, uint64_t first);
/* Puts the next task behind what the tracker says it needs. Its commands go on the tape, and then
 * segment_end_task() follows, as it does for a task that has been queued elsewhere. */
chipd_status segment_place(struct segment *segment, const struct tracker *tracker, task_ref *out);
chipd_status segment_end_task(struct segment *segment, bool was_placed);
bool segment_is_full(const struct segment *segment);
/* Its tape has been played. To later tasks, its own count as finished. */
void segment_restart(struct segment *segment, struct tracker *tracker);
