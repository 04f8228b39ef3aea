/* Once a kernel has faulted on a GPU, whatever the driver is asked next fails too, and often before
 * the kernel's own fence has been looked at. Such a failure must not be held against its request.
 */
#include "core/clock.h"
#include "daemon/executor/scheduler/op.h"
#include "daemon/executor/base/events.h"

/* A sound device that is busy may not get to the probe at all. */
#define PROBE_NS (2 * NS_PER_MS)

static chipd_status probe(struct executor *executor) {
    struct queue *queue;
    struct fence *fence = NULL;
    if (queue_take(executor, QUEUE_PLAIN, &queue))
        return CHIPD_OK;
    chipd_status status = queue->ops->mark(queue->own, &fence);
    queue->ops->flush(queue->own);
    for (uint64_t until = clock_now() + PROBE_NS; fence && clock_now() < until;)
        if ((status = queue->ops->fence_poll(queue->own, fence)) != CHIPD_PENDING)
            break;
    queue->ops->fence_destroy(queue->own, fence);
    queue_give(queue);
    return status;
}

static void exit_on_fault(chipd_status status) {
    if (status && status != CHIPD_PENDING)
        report_fault_and_exit(status);
}

void exit_if_device_has_failed(struct executor *executor, chipd_status failure, size_t own_runs) {
    bool may_be_the_drivers = failure == CHIPD_ERR_BUILD || failure == CHIPD_ERR_RUN ||
                              failure == CHIPD_ERR_NO_MEMORY || failure == CHIPD_ERR_UNSUPPORTED;
    if (!may_be_the_drivers || executor->gate.runs <= own_runs)
        return;
    LIST_EACH(queue, &executor->busy_queues, struct queue, link) {
        const struct op *oldest = queue_oldest_with_fence(queue);
        if (oldest)
            exit_on_fault(queue->ops->fence_poll(queue->own, oldest->fence));
    }
    exit_on_fault(probe(executor));
}
