/* A schedule puts a composite's tasks on streams.
 *
 * A task goes to the device as soon as it is submitted. It waits there for the fences of the tasks
 * that it must follow on other streams, so nothing of it is kept here. In a run that replays, tasks
 * are recorded in segments instead, and each segment is played on the first stream.
 *
 * Only the orchestration's thread calls these functions. */
#pragma once

#include "daemon/executor/device/encoder.h"
#include "daemon/executor/graph/segment.h"
#include "daemon/executor/graph/stream.h"
#include "daemon/executor/scheduler/op.h"

/* The run's uploads count as the task with number 1, on the first stream. */
#define UPLOADS_NUMBER 1
#define FIRST_TASK_NUMBER 2

/* docs/internals/composites.md has the diagram. */
enum schedule_state {
    SCHEDULE_READY,     /* it is between two tasks */
    SCHEDULE_ISSUING,   /* the current task's commands go to its stream's queue */
    SCHEDULE_RECORDING, /* the current task's commands go to the segment */
    SCHEDULE_CLOSED,    /* all tasks have run, unless the device has faulted */
};

struct schedule {
    enum schedule_state state;
    struct op *op;
    struct tracker tracker;
    /* Tasks spread over `width` streams. The one after those is for what the thread waits for. */
    unsigned width;
    struct stream *streams[MAX_STREAMS]; /* each is NULL until it is needed */
    uint64_t latest_number;              /* of a task */
    uint64_t counted_number; /* the tasks up to this one are in the program's `tasks_run` */
    uint64_t opened_at;
    const char *latest_name;  /* the name that the journal has */
    bool fences_each_task;    /* see BRANCH_PROBE_TASKS */
    struct saved_error fault; /* of the device */
    struct graph_set *graphs; /* NULL unless the run replays */
    struct segment *segment;  /* NULL unless the run replays */

    task_ref task;       /* the current task, or else the latest */
    struct fence *fence; /* after the current task, if its last command has made one */
};

/* What the orchestration's thread does once it has submitted a task. */
enum task_wait {
    TASK_NOT_AWAITED,
    TASK_AWAITED,
    /* It waits for a task that follows no other, and uses no memory that another has used. Such a
     * task need not end a segment. */
    TASK_AWAITED_ALONE
};

/* task_index() returns the task's position as messages and profiles count it, from 0. */
static inline uint64_t task_index(task_ref task) {
    return task_number(task) - FIRST_TASK_NUMBER;
}

/* schedule_next_index() returns the index that the next task will have. */
static inline uint64_t schedule_next_index(const struct schedule *schedule) {
    return schedule->latest_number + 1 - FIRST_TASK_NUMBER;
}

/* schedule_open() starts a schedule whose first stream is the op's queue, which holds the run's
 * uploads. schedule_close() must follow, after a failure too. */
chipd_status schedule_open(struct schedule *schedule, struct op *op, unsigned width);
/* schedule_close() waits for all tasks, and gives back all queues but the op's. */
chipd_status schedule_close(struct schedule *schedule);
/* schedule_release() gives back the segment's memory and the graphs. Call it after
 * schedule_close(), once the intermediates have been released, unless the device has faulted. */
void schedule_release(struct schedule *schedule);

/* schedule_begin_task() puts the next task behind those that the tracker says it needs, and blocks
 * while its stream is full. After a success, the caller adds the task's commands to `out`, and then
 * calls schedule_end_task() whatever happens. */
chipd_status schedule_begin_task(struct schedule *schedule, const char *name, enum task_wait wait,
                                 struct encoder *out);
/* schedule_fence() returns what to pass as `done` with the current task's last command. That is
 * optional: it only saves schedule_end_task() a command. */
struct fence **schedule_fence(struct schedule *schedule);
/* schedule_note() tells the profile what the current task's commands since the last note were. */
static inline void schedule_note(struct schedule *schedule, enum span_name name, uint64_t bytes) {
    if (schedule->op->profile)
        profile_note(schedule->op->profile, task_stream(schedule->task), name,
                     task_index(schedule->task), bytes);
}
/* schedule_end_task() adds a fence if one is due, and plays the segment if that is full. */
chipd_status schedule_end_task(struct schedule *schedule);

/* schedule_has_task() says whether a reference from an orchestration can be a task of this run. */
bool schedule_has_task(const struct schedule *schedule, task_ref task);
/* schedule_end_segment() plays the segment now, if there is one with at least `least_tasks`. */
chipd_status schedule_end_segment(struct schedule *schedule, uint32_t least_tasks);

/* schedule_poll() finds out which tasks have finished, and does not block. */
chipd_status schedule_poll(struct schedule *schedule);
/* schedule_wait() blocks until a task that has been issued has run. `why` is for the profile. */
chipd_status schedule_wait(struct schedule *schedule, task_ref task, enum span_name why);
/* schedule_wait_for_all() plays the segment, and blocks until every task has run. */
chipd_status schedule_wait_for_all(struct schedule *schedule, enum span_name why);
/* schedule_locate() blocks until the memory's address is in the 8 bytes at `pinned`. Its command is
 * no task, and waits for none. */
chipd_status schedule_locate(struct schedule *schedule, struct device_memory *memory, void *pinned);
