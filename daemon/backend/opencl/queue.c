/* Queues, their fences, and the times of their commands.
 *
 * On NVIDIA, the event of a kernel or a marker completes only after all earlier kernels of every
 * queue. Only the event of a transfer depends on its own queue alone. So a slow kernel would hold
 * up everybody's fences, and there are two ways around that. A fence that is made while another
 * queue has a slow one is a small read. A fence that was made earlier gets an echo: a small read is
 * queued after it, and the host sees the bytes arrive. */
#include "daemon/backend/opencl/queue.h"

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/pages.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/memory.h"

#include <assert.h>

/* A fence that has been pending for this long counts as slow. */
#define SLOW_AFTER_NS (100 * NS_PER_US)
#define MAX_ECHOES 1024

/* What all the queues of a device share. */
struct opencl_queues {
    atomic_size_t live_fences, slow_fences; /* the sums over the queues */
    cl_mem echo_source;                     /* four bytes of ones, which every echo reads */
    /* The queues' flags, in pinned memory, or NULL if the device has no echoes. The first belongs
     * to no queue. It takes the reads that nobody looks at. */
    _Atomic uint32_t *echoes;
    struct device_memory *echoes_pinned;
    atomic_size_t echoes_taken;
};

struct fence {
    cl_event event;
    uint64_t number;        /* counts the fences of its queue from 1 */
    uint64_t asked;         /* when its command was asked for, if that is timed */
    uint64_t pending_since; /* when a poll first found it pending; 0 before that */
    bool is_slow;           /* it is counted among the slow fences */
    struct list link;
};

static struct opencl_queues *shared_of(const struct opencl_queue *queue) {
    return opencl_device_of(queue->base.device)->queues;
}

/* A failure here is no error. Without echoes, a short run only takes longer beside a long one. */
static void prepare_echoes(struct opencl_device *device) {
    struct opencl_queues *shared = device->queues;
    size_t size = MAX_ECHOES * sizeof *shared->echoes;
    void *flags = pages_map(size);
    uint32_t ones = UINT32_MAX;
    cl_int code;
    shared->echo_source =
        clCreateBuffer(device->context, CL_MEM_READ_WRITE, sizeof ones, NULL, &code);
    if (!code)
        code = clEnqueueWriteBuffer(device->pin_queue, shared->echo_source, CL_TRUE, 0, sizeof ones,
                                    &ones, 0, NULL, NULL);
    if (!code && flags && !opencl_memory_pin(&device->base, flags, size, &shared->echoes_pinned))
        shared->echoes = flags;
}

chipd_status opencl_queues_open(struct opencl_device *device) {
    device->queues = calloc(1, sizeof *device->queues);
    if (!device->queues)
        return FAIL_NO_MEMORY();
    if (device->has_stable_addresses && !device->base.uses_host_memory)
        prepare_echoes(device);
    return CHIPD_OK;
}

/* Returns a flag for a new queue's echoes, or NULL if there is none left. */
static _Atomic uint32_t *take_echo_flag(struct opencl_queues *shared) {
    if (!shared->echoes)
        return NULL;
    size_t slot = ++shared->echoes_taken;
    return slot < MAX_ECHOES ? &shared->echoes[slot] : NULL;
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
    queue->base = (struct device_queue){.device = base, .kind = kind};
    list_init(&queue->spare_fences);
    list_init(&queue->timed);
    if (kind == QUEUE_PLAIN)
        queue->echo.flag = take_echo_flag(device->queues);
    *out = &queue->base;
    return CHIPD_OK;
}

/* ---- Commands ---- */

cl_event *opencl_event_slot(struct opencl_queue *queue, struct fence **done) {
    if (queue->base.kind == QUEUE_TIMED)
        queue->asked = clock_now();
    return done || queue->base.kind == QUEUE_TIMED ? &queue->event : NULL;
}

/* Returns a fence with a reference of its own to the latest command's event, or NULL. */
static struct fence *fence_create(struct opencl_queue *queue) {
    struct fence *fence = LIST_POP(&queue->spare_fences, struct fence, link);
    if (!fence)
        fence = malloc(sizeof *fence);
    if (!fence)
        return NULL;
    queue->fences_made++;
    *fence =
        (struct fence){.event = queue->event, .number = queue->fences_made, .asked = queue->asked};
    clRetainEvent(fence->event);
    queue->live_fences++;
    shared_of(queue)->live_fences++;
    return fence;
}

static void release_waits(struct opencl_queue *queue) {
    for (cl_uint i = 0; i < queue->wait_count; i++)
        clReleaseEvent(queue->waits[i]);
    queue->wait_count = 0;
}

/* Makes a fence of the latest command's event for the caller if `done` is set, and one for
 * opencl_times_take() if `timed` is. */
static chipd_status keep_event(struct opencl_queue *queue, struct fence **done, bool timed) {
    struct fence *timer = timed ? fence_create(queue) : NULL;
    if (timer) {
        list_append(&queue->timed, &timer->link);
        queue->base.timed_commands++;
    }
    if (done)
        *done = fence_create(queue);
    clReleaseEvent(queue->event);
    return (timed && !timer) || (done && !*done) ? FAIL_NO_MEMORY() : CHIPD_OK;
}

chipd_status opencl_enqueued(struct opencl_queue *queue, cl_int code, struct fence **done,
                             const char *doing) {
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, doing);
    release_waits(queue);
    bool timed = queue->base.kind == QUEUE_TIMED;
    return done || timed ? keep_event(queue, done, timed) : CHIPD_OK;
}

bool opencl_is_beside_slow_work(const struct opencl_queue *queue) {
    return queue->echo.flag && shared_of(queue)->slow_fences > queue->slow_fences;
}

chipd_status opencl_mark(struct device_queue *base, struct fence **done) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (opencl_is_beside_slow_work(queue))
        return ENQUEUE(queue, done, "the device takes no more work", clEnqueueReadBuffer,
                       shared_of(queue)->echo_source, CL_FALSE, 0, sizeof(uint32_t),
                       (void *)shared_of(queue)->echoes);
    /* A marker that has events to wait for need not wait for its own queue, so a barrier takes the
     * events. */
    cl_int code = CL_SUCCESS;
    if (queue->wait_count)
        code = clEnqueueBarrierWithWaitList(queue->queue, queue->wait_count, queue->waits, NULL);
    if (!code)
        code = clEnqueueMarkerWithWaitList(queue->queue, 0, NULL, &queue->event);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "the device takes no more work");
    release_waits(queue);
    return keep_event(queue, done, false);
}

/* The next command takes the events along, which is cheaper than a barrier. */
chipd_status opencl_wait(struct device_queue *base, struct fence *fence) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (queue->wait_count == COUNT_OF(queue->waits))
        TRY(opencl_mark(base, NULL));
    assert(queue->wait_count < COUNT_OF(queue->waits));
    clRetainEvent(fence->event);
    queue->waits[queue->wait_count++] = fence->event;
    return CHIPD_OK;
}

void opencl_flush(struct device_queue *queue) {
    clFlush(opencl_queue_of(queue)->queue);
}

/* ---- Fences ---- */

/* Says whether a fence whose event is pending has been so for long, and counts it the first time.
 * If an echo has passed the fence, its event is slow for certain. */
static bool check_slow(struct opencl_queue *queue, struct fence *fence) {
    if (fence->is_slow || fence->number <= queue->echo.heard_after)
        return true;
    uint64_t now = clock_now();
    if (!fence->pending_since)
        fence->pending_since = now;
    if (now - fence->pending_since <= SLOW_AFTER_NS)
        return false;
    queue->slow_fences++;
    shared_of(queue)->slow_fences++;
    fence->is_slow = true;
    return true;
}

/* Says whether an echo has passed the fence. If none has, none is under way, and other queues are
 * busy, it sends one. */
static bool has_echoed(struct opencl_queue *queue, const struct fence *fence) {
    struct opencl_queues *shared = shared_of(queue);
    struct echo *echo = &queue->echo;
    if (echo->sent_after > echo->heard_after && *echo->flag)
        echo->heard_after = echo->sent_after;
    if (fence->number <= echo->heard_after)
        return true;
    if (echo->flag && echo->sent_after == echo->heard_after &&
        shared->live_fences > queue->live_fences) {
        *echo->flag = 0;
        if (!clEnqueueReadBuffer(queue->queue, shared->echo_source, CL_FALSE, 0, sizeof *echo->flag,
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
    if (state != CL_COMPLETE) {
        if (shared_of(queue)->echoes && check_slow(queue, fence) && has_echoed(queue, fence))
            return CHIPD_OK;
        return CHIPD_PENDING;
    }
    /* A driver may keep what was printed until somebody waits. */
    if (base->kind != QUEUE_PLAIN)
        clWaitForEvents(1, &fence->event);
    return CHIPD_OK;
}

void opencl_fence_destroy(struct device_queue *base, struct fence *fence) {
    struct opencl_queue *queue = opencl_queue_of(base);
    if (!fence)
        return;
    assert(queue->live_fences > 0);
    clReleaseEvent(fence->event);
    list_prepend(&queue->spare_fences, &fence->link);
    queue->live_fences--;
    shared_of(queue)->live_fences--;
    if (fence->is_slow) {
        queue->slow_fences--;
        shared_of(queue)->slow_fences--;
    }
}

struct command_times opencl_times_take(struct device_queue *base) {
    struct fence *timer = LIST_POP(&opencl_queue_of(base)->timed, struct fence, link);
    assert(timer);
    struct command_times times = {.asked = timer->asked};
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_QUEUED, sizeof(cl_ulong),
                            &times.queued, NULL);
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_START, sizeof(cl_ulong),
                            &times.start, NULL);
    clGetEventProfilingInfo(timer->event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong), &times.end,
                            NULL);
    opencl_fence_destroy(base, timer);
    return times;
}
