#include "daemon/executor/scheduler/active_queue.h"

#include "daemon/executor/base/events.h"

static struct op *latest_op(struct active_queue *active) {
    assert(!list_empty(&active->ops));
    return CONTAINER_OF(active->ops.prev, struct op, link);
}

static void fence_latest_op(struct active_queue *active) {
    struct op *op = latest_op(active);
    active->unfenced = 0;
    chipd_status status = op->fence ? CHIPD_OK : op->queue->ops->mark(op->queue->own, &op->fence);
    if (status)
        event_fault_and_exit(status);
}

chipd_status active_queue_take(const struct op *op, struct active_queue **out) {
    struct scheduler *scheduler = op->scheduler;
    /* These structs are never freed, since a held run may still point to one. */
    struct active_queue *active = LIST_POP(&scheduler->spare_queues, struct active_queue, link);
    if (!active)
        active = malloc(sizeof *active);
    if (!active)
        return FAIL_NO_MEMORY();
    *active = (struct active_queue){.admission.window = op->session->admission.window,
                                    .session = op->session,
                                    .similarity_key = op->order.placement.similarity_key};
    list_init(&active->link);
    list_init(&active->ops);
    chipd_status status =
        queue_take(&scheduler->context->queues, op->order.placement.kind, &active->queue);
    if (status)
        list_prepend(&scheduler->spare_queues, &active->link);
    else
        *out = active;
    return status;
}

void active_queue_join(struct active_queue *active, const struct op *op) {
    if (active->similarity_key != op->order.placement.similarity_key)
        active->similarity_key = NULL;
    /* Runs share a fence only with runs that are like them. */
    if (active->unfenced && !decoded_equal(latest_op(active)->decoded, op->decoded))
        fence_latest_op(active);
}

void active_queue_append(struct op *op) {
    assert(op->state == OP_SUBMITTED);
    struct scheduler *scheduler = op->scheduler;
    struct active_queue *active = op->active;
    if (list_empty(&active->ops)) {
        list_append(&scheduler->busy_queues, &active->link);
        active->moved_at = scheduler->ops.latest_number;
    }
    /* Nothing tells the ops behind one fence apart, so none counts as waiting for another. */
    if (active->unfenced)
        op->entry->busy_since = latest_op(active)->entry->busy_since;
    else if (op->entry->is_composite)
        op->entry->busy_since = clock_now();
    list_append(&active->ops, &op->link);
    active->queue->closed++;
    active->unfenced++;
    active->must_flush = true;
    scheduler->must_flush = true;
    if (!op->shares_fence)
        fence_latest_op(active);
}

void active_queue_leave(struct op *op) {
    assert(op->state == OP_COMPLETING);
    struct scheduler *scheduler = op->scheduler;
    struct active_queue *active = op->active;
    op->queue->ops->fence_destroy(op->queue->own, op->fence);
    if (op->has_commands)
        op->queue->finished++;
    if (!list_empty(&active->ops))
        return;
    list_remove(&active->link);
    queue_give(active->queue);
    list_prepend(&scheduler->spare_queues, &active->link);
    scheduler->admission.may_release = true;
}

struct op *active_queue_next_fenced(struct active_queue *active) {
    LIST_EACH(op, &active->ops, struct op, link)
        if (op->fence)
            return op;
    return NULL;
}

static bool is_followed_by_same_run(const struct op *op) {
    if (op->order.successor)
        return decoded_equal(op->decoded, op->order.successor->decoded);
    struct record next;
    return ring_peek(&op->session->channel.requests, &next) == CHIPD_OK &&
           decoded_matches(op->decoded, &next.frame);
}

void op_consider_sharing_fence(struct op *op) {
    const struct active_queue *active = op->active;
    op->shares_fence =
        op->queue->own->kind == QUEUE_PLAIN &&
        active->unfenced + 1 < min_u64(MAX_OPS_PER_FENCE, active->admission.window) &&
        is_followed_by_same_run(op);
}

void scheduler_flush(struct scheduler *scheduler) {
    if (!scheduler->must_flush)
        return;
    scheduler->must_flush = false;
    LIST_EACH(active, &scheduler->busy_queues, struct active_queue, link) {
        if (active->unfenced)
            fence_latest_op(active);
        if (active->must_flush)
            active->queue->ops->flush(active->queue->own);
        active->must_flush = false;
    }
}
