/* The state that the scheduler's modules share. Only the event loop touches it. */
#pragma once

#include "core/base/map.h"
#include "daemon/executor/device/zero_copy.h"
#include "daemon/executor/memory/buffer.h"
#include "daemon/executor/scheduler/admission.h"
#include "daemon/executor/scheduler/printing.h"

/* The ops. There is one for each entry of the journal. */
struct op_table {
    struct op *all;
    struct list free;
    struct list by_age; /* those that are in use, the oldest first */
    size_t in_use;
    uint64_t latest_number;
};

struct scheduler {
    struct device_context *context;
    struct buffer_table *buffers;
    const struct thread_pool *loaders;

    uint64_t now;                /* clock_now(), as the loop has last read it */
    uint64_t alarm;              /* no deadline or back-off ends before this time */
    uint64_t default_timeout_ms; /* of a run that has none of its own */

    struct map sessions; /* by the ids of their channels */
    struct op_table ops;
    uint64_t latest_sequence; /* see struct accessor */
    struct list woken;        /* the ops whose blockers have moved on */
    struct admission admission;
    struct list busy_queues;  /* the active queues that have submitted ops */
    struct list spare_queues; /* structs for active queues */
    bool must_flush;          /* one of the busy queues must */
    struct printing printing;
    struct zero_copy_probes probes;
    struct list spare_requests; /* decoded ones, so that a warm run allocates nothing */
};

/* scheduler_init() makes a scheduler with no sessions, which lasts as long as the process. */
chipd_status scheduler_init(struct scheduler *scheduler, struct buffer_table *buffers,
                            const struct thread_pool *loaders);
/* scheduler_free_retired() frees the retired buffers that no op can reach any more. */
void scheduler_free_retired(struct scheduler *scheduler);
/* scheduler_trim() frees the memory that is kept for the next requests. */
void scheduler_trim(struct scheduler *scheduler);
