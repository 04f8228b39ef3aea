/* Streams, their fences, and the times of their commands. A plain queue's fence is a number that
 * its stream writes to pinned memory, which is seen 3 us sooner than an event. Only the thread that
 * has a queue calls these functions for it. */
#pragma once

#include "core/base/list.h"
#include "daemon/backend/cuda/context.h"

struct cuda_queue {
    struct device_queue base;
    CUstream stream;
    struct cuda_flag *flag; /* NULL if its fences are events */
    uint32_t fences;        /* the number of the latest fence on that flag */
    uint64_t asked_at; /* when the driver was last asked for a fault, or the queue became busy */
    struct list spare_fences;
    struct list timers; /* of the commands whose times have yet to be taken, the oldest first */
    struct list spare_timers;
    struct cuda_timer *timer; /* of the command that is being queued */
};

/* cuda_enter_queue() is cuda_enter() for an entry that gets a queue. */
static inline struct cuda_queue *cuda_enter_queue(struct device_queue *base) {
    cuda_enter(base->device);
    return (struct cuda_queue *)base;
}

/* cuda_queue_create() is the backend's queue_create(). */
chipd_status cuda_queue_create(struct device *base, enum queue_kind kind,
                               struct device_queue **out);
/* cuda_mark() is the backend's mark(). It does nothing if `done` is NULL. */
chipd_status cuda_mark(struct device_queue *base, struct fence **done);
/* cuda_wait() is the backend's wait(). */
chipd_status cuda_wait(struct device_queue *base, struct fence *fence);
/* cuda_fence_poll() is the backend's fence_poll(). */
chipd_status cuda_fence_poll(struct device_queue *base, struct fence *fence);
/* cuda_fence_destroy() is the backend's fence_destroy(). The queue keeps the struct. */
void cuda_fence_destroy(struct device_queue *base, struct fence *fence);
/* cuda_times_take() is the backend's times_take(). All its times are by the host's clock. */
struct command_times cuda_times_take(struct device_queue *base);

/* cuda_timer_start() starts to time the next command of a timed queue. Use CUDA_COMMAND(). */
CUresult cuda_timer_start(struct cuda_queue *queue);
/* cuda_command_end() takes the driver's answer to a command, stops its timer, and sets `done`. */
chipd_status cuda_command_end(struct cuda_queue *queue, CUresult code, struct fence **done,
                              const char *doing);
/* CUDA_COMMAND() makes `call`, which puts one command on the queue's stream, between those two. */
#define CUDA_COMMAND(queue, done, doing, call)                                    \
    cuda_command_end(queue,                                                       \
                     (queue)->base.kind == QUEUE_TIMED && cuda_timer_start(queue) \
                         ? CUDA_ERROR_OUT_OF_MEMORY                               \
                         : (call),                                                \
                     done, doing)
