/* Putting a run's tasks on queues. A task goes to the device as soon as it is submitted, behind the
 * fences of what it must follow on other queues, so nothing of it is kept here. In a run that
 * replays, tasks are gathered into segments instead, which all go to the first queue. Only the
 * orchestration's thread calls these. */
#pragma once

#include "daemon/executor/graph/segment.h"
#include "daemon/executor/scheduler/op.h"

/* A queue holds at most this many of a run's tasks. */
#define WINDOW_TASKS 512

struct track {
    struct queue *queue;
    task_ref last, fenced, finished; /* its latest task, the latest with a fence, and to have run */
    uint64_t count, count_fenced, count_finished;
    uint64_t window; /* the orchestration waits while the track has this many unfinished tasks */
    uint64_t first_unfinished;    /* no task of it with a lower index is */
    task_ref awaited[MAX_TRACKS]; /* on each other track, what its next task is behind already */
    size_t oldest, newest;        /* in the ring, and never wrapped */
    struct milestone {
        task_ref task;
        uint64_t count;
        struct fence *fence;
    } fences[2 * WINDOW_TASKS];
};

struct schedule {
    struct op *op;
    struct tracker tracker;
    struct track *tracks[MAX_TRACKS]; /* NULL until it is needed */
    unsigned width;                   /* the track after these is for what the thread waits for */
    uint64_t numbers;                 /* given out so far; the first is the staging's */
    uint64_t counted;                 /* of those, in the program's history */
    uint64_t opened_at;
    const char *latest_name;
    bool fences_each;
    struct saved_error fault; /* of the device */
    struct album *album;      /* these two: NULL unless the run replays */
    struct segment *segment;

    /* From schedule_begin() to schedule_end(): */
    task_ref task;
    struct fence *fence;
};

enum task_kind {
    TASK_QUEUED,
    TASK_AWAITED,
    TASK_APART /* awaited, and it follows no task and uses no memory that one has used */
};

/* As messages and profiles count. */
static inline uint64_t task_index(task_ref task) {
    return (task >> TRACK_BITS) - 2;
}

static inline uint64_t schedule_next_index(const struct schedule *schedule) {
    return schedule->numbers - 1;
}

/* The op's queue holds its staging. schedule_close() must follow, after a failure too. */
chipd_status schedule_open(struct schedule *schedule, struct op *op, unsigned width);
/* Waits for all tasks, and gives back all queues but the op's. */
chipd_status schedule_close(struct schedule *schedule);
/* After that, once the intermediates have been given back. */
void schedule_release(struct schedule *schedule);
bool schedule_knows(const struct schedule *schedule, task_ref task);
/* Has the gathered tasks played now, if there are this many. */
chipd_status schedule_cut(struct schedule *schedule, uint32_t least_tasks);

/* Places the next task behind what the tracker says it needs. If this succeeds, queue its commands
 * and then call schedule_end() whatever happens. */
chipd_status schedule_begin(struct schedule *schedule, const char *name, enum task_kind kind,
                            struct queue **out);
/* What to pass as `done` with the task's last command, if that is convenient. */
struct fence **schedule_fence(struct schedule *schedule);
/* Says in the profile what the task's commands since the last note were. */
static inline void schedule_note(struct schedule *schedule, unsigned name, uint64_t bytes) {
    if (schedule->op->profile)
        profile_note(schedule->op->profile, task_track(schedule->task), name,
                     task_index(schedule->task), bytes);
}
chipd_status schedule_end(struct schedule *schedule);

/* Finds out which tasks have finished. */
chipd_status schedule_poll(struct schedule *schedule);
chipd_status schedule_wait(struct schedule *schedule, task_ref task, enum span_name why);
chipd_status schedule_wait_for_all(struct schedule *schedule, enum span_name why);
/* Finds the memory's address, beside the tasks and without being one. `pinned` has 8 bytes. */
chipd_status schedule_locate(struct schedule *schedule, struct device_memory *memory, void *pinned);
