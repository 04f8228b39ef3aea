/* A stream is one queue, with those of a composite's tasks that have gone to it. They finish in
 * order, so a stream keeps only counts and fences, and nothing of each task. Only the
 * orchestration's thread calls these functions. */
#pragma once

#include "core/tensor/region_map.h"
#include "daemon/executor/base/tuning.h"
#include "daemon/executor/device/queue.h"

/* A fence, and the last task before it. */
struct stream_fence {
    task_ref task;
    uint64_t count; /* the stream's tasks up to that one */
    struct fence *fence;
};

struct stream {
    struct queue *queue;
    task_ref last;                                /* its latest task */
    task_ref fenced;                              /* the latest task that has a fence after it */
    task_ref finished;                            /* the latest task that is known to have run */
    uint64_t count, count_fenced, count_finished; /* its tasks up to each of those three */
    uint64_t window; /* the orchestration waits while the stream has this many unfinished tasks */
    uint64_t first_unfinished; /* none of its tasks with a lower index is unfinished */
    /* For each other stream, the latest task that this one's next task already follows. */
    task_ref followed[MAX_STREAMS];
    /* The fences that have not been seen to pass lie in a ring. Its indices only rise. */
    size_t fences_start, fences_end;
    struct stream_fence fences[2 * MAX_WINDOW_TASKS];
};

/* stream_create() makes a stream in the arena, still without a queue. It returns NULL if there is
 * no memory. */
struct stream *stream_create(struct arena *arena);

/* stream_backlog() returns how many of its tasks are not known to have run. It accepts NULL. */
static inline uint64_t stream_backlog(const struct stream *stream) {
    return stream ? stream->count - stream->count_finished : 0;
}

/* stream_add_fence() takes a fence that comes after the latest task, and flushes the queue. */
void stream_add_fence(struct stream *stream, struct fence *fence);
/* stream_find_fence() returns the first fence after an unfinished task. There must be one. */
const struct stream_fence *stream_find_fence(const struct stream *stream, task_ref task);
/* stream_task_to_await() returns the first task with a fence after which at most `backlog` tasks
 * are left. There must be one. */
task_ref stream_task_to_await(const struct stream *stream, uint64_t backlog);
/* stream_poll() notes which fences have passed. It fails only if the device has faulted. */
chipd_status stream_poll(struct stream *stream);
