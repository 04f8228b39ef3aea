#include "daemon/executor/scheduler/health.h"

#include "daemon/executor/base/events.h"
#include "daemon/executor/scheduler/active_queue.h"

/* A sound device that is busy may not get to the probe at all, so the wait for it is short. */
#define PROBE_NS (2 * NS_PER_MS)

/* This puts a fence on an idle queue, and returns what polling that gives. */
static chipd_status probe(struct device_context *context) {
    struct queue *queue;
    struct fence *fence = NULL;
    if (queue_take(&context->queues, QUEUE_PLAIN, &queue))
        return CHIPD_OK;
    chipd_status status = queue->ops->mark(queue->own, &fence);
    queue->ops->flush(queue->own);
    uint64_t until = clock_now() + PROBE_NS;
    while (fence && clock_now() < until) {
        status = queue->ops->fence_poll(queue->own, fence);
        if (status != CHIPD_PENDING)
            break;
    }
    queue->ops->fence_destroy(queue->own, fence);
    queue_give(queue);
    return status;
}

static void exit_on_fault(chipd_status status) {
    if (status && status != CHIPD_PENDING)
        event_fault_and_exit(status);
}

void health_check(struct scheduler *scheduler, chipd_status failure, size_t own_runs) {
    bool may_be_the_drivers = failure == CHIPD_ERR_BUILD || failure == CHIPD_ERR_RUN ||
                              failure == CHIPD_ERR_NO_MEMORY || failure == CHIPD_ERR_UNSUPPORTED;
    bool others_have_run = scheduler->admission.runs > own_runs;
    if (!may_be_the_drivers || !others_have_run)
        return;
    LIST_EACH(active, &scheduler->busy_queues, struct active_queue, link) {
        const struct op *oldest = active_queue_next_fenced(active);
        if (oldest)
            exit_on_fault(active->queue->ops->fence_poll(active->queue->own, oldest->fence));
    }
    exit_on_fault(probe(scheduler->context));
}
