/* Queues, their fences, and the times of their commands.
 *
 * On NVIDIA, the event of a kernel or a marker stands for all earlier kernels of every queue, and
 * only that of a transfer for its own queue alone. So that a slow kernel holds up nobody else, a
 * fence that is made beside a slow one is a small read, and one that was made before gets an echo.
 */
#include "core/base/clock.h"
#include "core/base/error.h"
#include "daemon/backend/opencl/opencl.h"

#define SLOW_AFTER_NS (100 * NS_PER_US)

struct fence {
    cl_event event;
    uint64_t number; /* among those of its queue */
    uint64_t asked;  /* of a timed command */
    uint64_t pending_since;
    bool is_slow;
    struct list link;
};

static struct opencl_device *device_of(const struct opencl_queue *queue) {
    return opencl_device_of(queue->base.device);
}

chipd_status opencl_queue_create(struct device *base, enum queue_kind kind,
                                 struct device_queue **out) {
    struct opencl_device *device = opencl_device_of(base);
    struct opencl_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return FAIL_NO_MEMORY();
    cl_int code;
    queue->queue = clCreateCommandQueue(device->context, device->id,
                                        kind == QUEUE_TIMED ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    if (code) {
        free(queue);
        return opencl_failure(CHIPD_ERR_NO_MEMORY, code, "cannot make a queue");
    }
    queue->base = (struct device_queue){base, kind};
    list_init(&queue->spare_fences);
    list_init(&queue->timed);
    /* The first is for the reads that nobody looks at. */
    size_t slot = kind == QUEUE_PLAIN && device->echoes ? ++device->echoes_taken : MAX_ECHOES;
    queue->echo.flag = slot < MAX_ECHOES ? &device->echoes[slot] : NULL;
    *out = &queue->base;
    return CHIPD_OK;
}

/* ---- Commands ---- */

cl_event *opencl_event_slot(struct opencl_queue *queue, struct fence **done) {
    if (queue->base.kind == QUEUE_TIMED)
        queue->asked = clock_now();
    return done || queue->base.kind == QUEUE_TIMED ? &queue->event : NULL;
}

/* With a reference of its own to the latest command's event. */
static struct fence *make_fence(struct opencl_queue *queue) {
    struct fence *fence = LIST_POP(&queue->spare_fences, struct fence, link);
    if (!fence && !(fence = malloc(sizeof *fence)))
        return NULL;
    *fence = (struct fence){queue->event, ++queue->fences_made, queue->asked};
    clRetainEvent(fence->event);
    queue->live_fences++;
    device_of(queue)->live_fences++;
    return fence;
}

static void forget_waits(struct opencl_queue *queue) {
    while (queue->wait_count)
        clReleaseEvent(queue->waits[--queue->wait_count]);
}

static chipd_status keep_event(struct opencl_queue *queue, struct fence **done, bool timed) {
    struct fence *timer = timed ? make_fence(queue) : NULL;
    if (timer) {
        list_append(&queue->timed, &timer->link);
        queue->base.timed_commands++;
    }
    if (done)
        *done = make_fence(queue);
    clReleaseEvent(queue->event);
    return (timed && !timer) || (done && !*done) ? FAIL_NO_MEMORY() : CHIPD_OK;
}

chipd_status opencl_enqueued(struct opencl_queue *queue, cl_int code, struct fence **done,
                             const char *doing) {
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, doing);
    forget_waits(queue);
    bool timed = queue->base.kind == QUEUE_TIMED;
    return done || timed ? keep_event(queue, done, timed) : CHIPD_OK;
}

bool opencl_is_beside_slow_work(const struct opencl_queue *queue) {
    return queue->echo.flag && device_of(queue)->slow_fences > queue->slow_fences;
}

chipd_status opencl_mark(struct device_queue *base, struct fence **done) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (opencl_is_beside_slow_work(queue))
        return ENQUEUE(queue, done, "the device takes no more work", clEnqueueReadBuffer,
                       device_of(queue)->echo_source, CL_FALSE, 0, sizeof(uint32_t),
                       (void *)device_of(queue)->echoes);
    /* A marker that has events to wait for need not wait for its own queue. */
    cl_int code = queue->wait_count ? clEnqueueBarrierWithWaitList(queue->queue, queue->wait_count,
                                                                   queue->waits, NULL)
                                    : CL_SUCCESS;
    if (!code)
        code = clEnqueueMarkerWithWaitList(queue->queue, 0, NULL, &queue->event);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "the device takes no more work");
    forget_waits(queue);
    return keep_event(queue, done, false);
}

/* The next command takes the events along, which is cheaper than a barrier. */
chipd_status opencl_wait(struct device_queue *base, struct fence *fence) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (queue->wait_count == COUNT_OF(queue->waits))
        TRY(opencl_mark(base, NULL));
    clRetainEvent(queue->waits[queue->wait_count++] = fence->event);
    return CHIPD_OK;
}

void opencl_flush(struct device_queue *queue) {
    clFlush(opencl_queue_of(queue)->queue);
}

/* ---- Fences ---- */

/* Of one whose event is pending. If an echo has passed it, that event is slow for certain. */
static bool is_slow(struct opencl_queue *queue, struct fence *fence) {
    if (fence->is_slow || fence->number <= queue->echo.heard_after)
        return true;
    uint64_t now = clock_now();
    fence->pending_since = fence->pending_since ? fence->pending_since : now;
    if (now - fence->pending_since <= SLOW_AFTER_NS)
        return false;
    queue->slow_fences++;
    device_of(queue)->slow_fences++;
    return fence->is_slow = true;
}

/* While other queues are busy, a small read is sent after all fences, and seen in host memory. */
static bool has_echoed(struct opencl_queue *queue, const struct fence *fence) {
    struct opencl_device *device = device_of(queue);
    struct echo *echo = &queue->echo;
    if (echo->sent_after > echo->heard_after && *echo->flag)
        echo->heard_after = echo->sent_after;
    if (fence->number <= echo->heard_after)
        return true;
    if (echo->flag && echo->sent_after == echo->heard_after &&
        device->live_fences > queue->live_fences) {
        *echo->flag = 0;
        if (!clEnqueueReadBuffer(queue->queue, device->echo_source, CL_FALSE, 0, sizeof *echo->flag,
                                 (void *)echo->flag, 0, NULL, NULL))
            echo->sent_after = queue->fences_made;
        clFlush(queue->queue);
    }
    return false;
}

/* Polling is the only good wait: on NVIDIA, clWaitForEvents spins and a callback takes
 * milliseconds. */
chipd_status opencl_fence_poll(struct device_queue *base, struct fence *fence) {
    struct opencl_queue *queue = opencl_queue_of(base);
    cl_int state = CL_QUEUED;
    cl_int code =
        clGetEventInfo(fence->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (code || state < 0)
        return opencl_failure(CHIPD_ERR_RUN, code ? code : state, "the device faulted");
    if (state != CL_COMPLETE)
        return device_of(queue)->echoes && is_slow(queue, fence) && has_echoed(queue, fence)
                   ? CHIPD_OK
                   : CHIPD_PENDING;
    /* A driver may keep what was printed until somebody waits. */
    if (base->kind != QUEUE_PLAIN)
        clWaitForEvents(1, &fence->event);
    return CHIPD_OK;
}

void opencl_fence_destroy(struct device_queue *base, struct fence *fence) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (!fence)
        return;
    clReleaseEvent(fence->event);
    list_prepend(&queue->spare_fences, &fence->link);
    queue->live_fences--;
    device_of(queue)->live_fences--;
    if (fence->is_slow) {
        queue->slow_fences--;
        device_of(queue)->slow_fences--;
    }
}

struct command_times opencl_times_take(struct device_queue *base) {
    struct fence *timer = LIST_POP(&opencl_queue_of(base)->timed, struct fence, link);
    struct command_times times = {timer->asked};
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_QUEUED, sizeof(cl_ulong),
                            &times.queued, NULL);
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_START, sizeof(cl_ulong),
                            &times.start, NULL);
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong), &times.end,
                            NULL);
    opencl_fence_destroy(base, timer);
    return times;
}
