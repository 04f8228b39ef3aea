#include "daemon/backend/cuda/queue.h"

#include "core/base/clock.h"

/* The driver gives times as floats, which lose precision as they grow. */
#define ORIGIN_LASTS_NS NS_PER_S
/* After a fault no number comes, so a queue that waits asks the driver this often. */
#define ASK_EVERY_NS (100 * NS_PER_US)

struct fence {
    struct cuda_flag *flag; /* the fence passes when this reaches `number`; NULL for an event */
    uint32_t number;
    CUevent event;
    struct list link;
};

struct cuda_timer {
    CUevent start, end;
    uint64_t asked;
    struct list link;
};

chipd_status cuda_queue_create(struct device *base, enum queue_kind kind,
                               struct device_queue **out) {
    struct cuda_device *device = cuda_enter(base);
    struct cuda_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return FAIL_NO_MEMORY();
    CUresult code = cu.cuStreamCreate(&queue->stream, CU_STREAM_NON_BLOCKING);
    if (code) {
        free(queue);
        return cuda_failure(CHIPD_ERR_NO_MEMORY, code, "cannot make a queue");
    }
    queue->base = (struct device_queue){.device = base, .kind = kind};
    if (device->flags && kind == QUEUE_PLAIN) {
        size_t index = device->flags_taken++;
        queue->flag = index < FLAGGED_QUEUES ? &device->flags[index] : NULL;
    }
    list_init(&queue->spare_fences);
    list_init(&queue->timers);
    list_init(&queue->spare_timers);
    *out = &queue->base;
    return CHIPD_OK;
}

/* ---- Fences ---- */

static CUresult place_fence(struct cuda_queue *queue, struct fence *fence) {
    fence->flag = queue->flag;
    if (!fence->flag) {
        CUresult code =
            fence->event ? CUDA_SUCCESS : cu.cuEventCreate(&fence->event, CU_EVENT_DISABLE_TIMING);
        return code ? code : cu.cuEventRecord(fence->event, queue->stream);
    }
    if (fence->flag->passed == queue->fences)
        queue->asked_at = clock_now();
    fence->number = ++queue->fences;
    return cu.cuStreamWriteValue32(queue->stream, (uintptr_t)fence->flag, fence->number, 0);
}

chipd_status cuda_mark(struct device_queue *base, struct fence **done) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    if (!done)
        return CHIPD_OK;
    struct fence *fence = LIST_POP(&queue->spare_fences, struct fence, link);
    if (!fence)
        fence = calloc(1, sizeof *fence);
    if (!fence)
        return FAIL_NO_MEMORY();
    CUresult code = place_fence(queue, fence);
    if (code) {
        cuda_fence_destroy(base, fence);
        return cuda_failure(CHIPD_ERR_RUN, code, "the device faulted");
    }
    *done = fence;
    return CHIPD_OK;
}

chipd_status cuda_wait(struct device_queue *base, struct fence *fence) {
    CUstream stream = cuda_enter_queue(base)->stream;
    CUDA_TRY(CHIPD_ERR_RUN, "the device takes no more work",
             fence->flag ? cu.cuStreamWaitValue32(stream, (uintptr_t)fence->flag, fence->number,
                                                  CU_STREAM_WAIT_VALUE_GEQ)
                         : cu.cuStreamWaitEvent(stream, fence->event, 0));
    return CHIPD_OK;
}

/* has_passed() stays right when the numbers wrap around. */
static bool has_passed(const struct fence *fence) {
    return (int32_t)(fence->flag->passed - fence->number) >= 0;
}

static CUresult poll_flag(struct cuda_queue *queue, const struct fence *fence) {
    if (has_passed(fence))
        return CUDA_SUCCESS;
    uint64_t now = clock_now();
    if (now - queue->asked_at < ASK_EVERY_NS)
        return CUDA_ERROR_NOT_READY;
    CUresult code = cu.cuStreamQuery(queue->stream);
    bool has_faulted = code && code != CUDA_ERROR_NOT_READY;
    /* After a fault, the next poll asks again at once, and so reports it too. */
    queue->asked_at = has_faulted ? 0 : now;
    if (has_passed(fence))
        return CUDA_SUCCESS;
    return has_faulted ? code : CUDA_ERROR_NOT_READY;
}

chipd_status cuda_fence_poll(struct device_queue *base, struct fence *fence) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    CUresult code = fence->flag ? poll_flag(queue, fence) : cu.cuEventQuery(fence->event);
    if (code == CUDA_ERROR_NOT_READY)
        return CHIPD_PENDING;
    /* The driver keeps what was printed until somebody waits. */
    if (!code && base->kind != QUEUE_PLAIN)
        code = cu.cuEventSynchronize(fence->event);
    return code ? cuda_failure(CHIPD_ERR_RUN, code, "the device faulted") : CHIPD_OK;
}

void cuda_fence_destroy(struct device_queue *base, struct fence *fence) {
    if (fence)
        list_prepend(&((struct cuda_queue *)base)->spare_fences, &fence->link);
}

/* ---- Times ---- */

/* clock_ref() counts a timer. All queues share the origin, so it moves only while no time is
 * waiting to be read. */
static void clock_ref(struct cuda_clock *clock) {
    pthread_mutex_lock(&clock->lock);
    bool is_due = !clock->timers && clock_now() - clock->origin_at > ORIGIN_LASTS_NS;
    if (is_due && !cu.cuEventRecord(clock->origin, clock->stream) &&
        !cu.cuEventSynchronize(clock->origin))
        clock->origin_at = clock_now();
    clock->timers++;
    pthread_mutex_unlock(&clock->lock);
}

static void clock_unref(struct cuda_clock *clock) {
    pthread_mutex_lock(&clock->lock);
    assert(clock->timers);
    clock->timers--;
    pthread_mutex_unlock(&clock->lock);
}

CUresult cuda_timer_start(struct cuda_queue *queue) {
    struct cuda_timer *timer = LIST_POP(&queue->spare_timers, struct cuda_timer, link);
    if (!timer)
        timer = calloc(1, sizeof *timer);
    if (!timer)
        return CUDA_ERROR_OUT_OF_MEMORY;
    queue->timer = timer;
    clock_ref(&cuda_enter(queue->base.device)->clock);
    CUresult code = timer->start ? CUDA_SUCCESS : cu.cuEventCreate(&timer->start, CU_EVENT_DEFAULT);
    if (!code && !timer->end)
        code = cu.cuEventCreate(&timer->end, CU_EVENT_DEFAULT);
    timer->asked = clock_now();
    return code ? code : cu.cuEventRecord(timer->start, queue->stream);
}

static void recycle_timer(struct cuda_queue *queue, struct cuda_timer *timer) {
    list_prepend(&queue->spare_timers, &timer->link);
    clock_unref(&cuda_enter(queue->base.device)->clock);
}

chipd_status cuda_command_end(struct cuda_queue *queue, CUresult code, struct fence **done,
                              const char *doing) {
    struct cuda_timer *timer = queue->timer;
    queue->timer = NULL;
    if (timer && !code)
        code = cu.cuEventRecord(timer->end, queue->stream);
    if (timer && code) {
        recycle_timer(queue, timer);
    } else if (timer) {
        list_append(&queue->timers, &timer->link);
        queue->base.timed_commands++;
    }
    return code ? cuda_failure(CHIPD_ERR_RUN, code, doing) : cuda_mark(&queue->base, done);
}

static uint64_t ns_between(CUevent earlier, CUevent later) {
    float ms = 0;
    cu.cuEventElapsedTime(&ms, earlier, later);
    return ms > 0 ? (uint64_t)((double)ms * 1e6) : 0;
}

struct command_times cuda_times_take(struct device_queue *base) {
    struct cuda_device *device = cuda_enter(base->device);
    struct cuda_queue *queue = (struct cuda_queue *)base;
    struct cuda_timer *timer = LIST_POP(&queue->timers, struct cuda_timer, link);
    assert(timer);
    struct command_times times;
    times.start = device->clock.origin_at + ns_between(device->clock.origin, timer->start);
    times.end = times.start + ns_between(timer->start, timer->end);
    times.queued = min_u64(timer->asked, times.start);
    times.asked = times.queued;
    recycle_timer(queue, timer);
    return times;
}
