/* OpenCL's queues, their fences, and the times of their commands. A queue and its fences belong to
 * one thread at a time. No function here waits for the device. */
#pragma once

#include "core/base/list.h"
#include "daemon/backend/opencl/context.h"

#include <stdatomic.h>

/* A small read that tells when a queue's fences up to a number have passed. queue.c says why the
 * fences' own events may not tell that. */
struct echo {
    _Atomic uint32_t *flag; /* where the read lands; NULL if the queue has no echoes */
    uint64_t sent_after;    /* the number of the last fence before the latest echo */
    uint64_t heard_after;   /* the same for the latest echo that has arrived */
};

struct opencl_queue {
    struct device_queue base;
    cl_command_queue queue;
    cl_event waits[CHIPD_MAX_QUEUES]; /* the events that the next command must wait for */
    cl_uint wait_count;
    cl_event event; /* the event of the command that is being queued */
    uint64_t asked; /* when that command was asked for, if the queue is timed */
    struct list spare_fences;
    struct list timed; /* a fence for each timed command whose times have not been taken */
    uint64_t fences_made;
    size_t live_fences, slow_fences;
    struct echo echo;
    cl_mem address; /* where opencl_locate()'s kernel writes; NULL until that is needed */
};

/* opencl_queue_of() returns the OpenCL queue that extends `queue`. */
static inline struct opencl_queue *opencl_queue_of(struct device_queue *queue) {
    return (struct opencl_queue *)queue;
}

/* opencl_queues_open() makes the state that the device's queues share. It is called once, as the
 * device is opened, and what it makes lasts until the process ends. */
chipd_status opencl_queues_open(struct opencl_device *device);
/* opencl_queue_create() makes a queue, which lasts as long as the device. */
chipd_status opencl_queue_create(struct device *base, enum queue_kind kind,
                                 struct device_queue **out);

/* ENQUEUE() calls a clEnqueue function with the given arguments between the queue and the events,
 * and returns a chipd_status. If `done` is not NULL, it gets a fence after the command. `doing`
 * starts the message of a failure. */
#define ENQUEUE(on, done, doing, function, ...)                                                   \
    opencl_enqueued(on,                                                                           \
                    function((on)->queue, __VA_ARGS__, (on)->wait_count,                          \
                             (on)->wait_count ? (on)->waits : NULL, opencl_event_slot(on, done)), \
                    done, doing)
/* opencl_event_slot() is the part of ENQUEUE() before the call. It returns where the driver is to
 * put the command's event, or NULL if nobody needs one. */
cl_event *opencl_event_slot(struct opencl_queue *queue, struct fence **done);
/* opencl_enqueued() is the part of ENQUEUE() after the call. It reports the driver's code, and
 * makes fences of the command's event. */
chipd_status opencl_enqueued(struct opencl_queue *queue, cl_int code, struct fence **done,
                             const char *doing);

/* opencl_is_beside_slow_work() says whether a slow kernel on another queue could hold up the event
 * of a launch. Then opencl_mark() gives a better fence than the launch itself. */
bool opencl_is_beside_slow_work(const struct opencl_queue *queue);
/* opencl_mark() makes a fence after all of the queue's commands. The caller destroys it. */
chipd_status opencl_mark(struct device_queue *base, struct fence **done);
/* opencl_wait() holds the queue's later commands until another queue's fence has passed. The fence
 * may be destroyed at once. */
chipd_status opencl_wait(struct device_queue *base, struct fence *fence);
/* opencl_flush() starts the commands that the driver is holding back. */
void opencl_flush(struct device_queue *queue);

/* opencl_fence_poll() returns CHIPD_OK if the fence has passed, CHIPD_PENDING if it has not, and an
 * error if the device has faulted. */
chipd_status opencl_fence_poll(struct device_queue *base, struct fence *fence);
/* opencl_fence_destroy() gives a fence back to the queue that made it. It accepts NULL. */
void opencl_fence_destroy(struct device_queue *base, struct fence *fence);
/* opencl_times_take() returns and forgets the times of the oldest timed command. There must be one,
 * and it must have run. */
struct command_times opencl_times_take(struct device_queue *base);
