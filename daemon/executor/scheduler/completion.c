#include "daemon/executor/scheduler/completion.h"

#include "daemon/executor/base/events.h"
#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/scheduler/active_queue.h"
#include "daemon/executor/scheduler/health.h"
#include "daemon/executor/scheduler/input_check.h"
#include "daemon/executor/scheduler/reply.h"
#include "daemon/executor/scheduler/writes.h"

static void leave_admission(struct op *op) {
    struct scheduler *scheduler = op->scheduler;
    struct admission_run *run = &op->order.admission;
    struct active_queue *active = op->active;
    if (run->is_admitted && !op->reply.error.code)
        op->program->is_quarantined = false;
    if (run->is_admitted && !run->is_composite) {
        /* The run took at least this long. The time until the loop came to look is not its own. */
        uint64_t took = active->pending_at - min_u64(active->pending_at, op->entry->busy_since);
        admission_adapt(&active->admission, run->client, took, scheduler->now);
    }
    admission_leave(&scheduler->admission, run, active ? &active->admission : NULL);
}

static void answer_and_free(struct op *op) {
    struct scheduler *scheduler = op->scheduler;
    struct session *session = op->session;
    op_set_state(op, OP_COMPLETING);
    op_answer(op);
    op_journal_state(op, JOURNAL_FREE);

    leave_admission(op);
    if (op->active) {
        session->staged_bytes -= op->order.placement.staged_bytes;
        active_queue_leave(op);
    }
    pool_give(&scheduler->context->pinned_pool, op->slab, NULL);
    op_drop_accesses(op);
    program_unref(op->program);
    decoded_unref(&scheduler->spare_requests, op->decoded);
    op_free(op);
    scheduler_free_retired(scheduler);
    session_op_ended(session);
}

static void keep_outcome(struct op *op, chipd_status status) {
    error_save(&op->reply.error, status);
    if (op->reply.error.code)
        health_check(op->scheduler, op->reply.error.code, op->order.admission.is_admitted ? 1 : 0);
}

void op_complete(struct op *op, chipd_status status) {
    assert(!op->queue && !op->writes && status != CHIPD_PENDING);
    keep_outcome(op, status);
    answer_and_free(op);
}

void op_submit(struct op *op, chipd_status status) {
    assert(op->state == OP_ENQUEUING && status != CHIPD_PENDING);
    keep_outcome(op, op_conclude_writes(op, status));
    if (!op->has_commands) {
        op_check_inputs(op);
        answer_and_free(op);
        return;
    }
    op_set_state(op, OP_SUBMITTED);
    active_queue_append(op);
    op_wake_waiters(op);
}

static void complete_submitted(struct op *op) {
    struct scheduler *scheduler = op->scheduler;
    op_check_inputs(op);
    if (op->zero_copy_key && !op->reply.error.code)
        zero_copy_learn(&scheduler->probes, op->zero_copy_key, op->is_zero_copy,
                        (struct zero_copy_times){.began = op->order.admitted_at,
                                                 .seen_at_work = op->active->pending_at,
                                                 .seen_ended = scheduler->now});
    answer_and_free(op);
}

/* This completes the ops up to the queue's oldest fence if that has passed, and says whether it
 * has.
 */
static bool poll_oldest_fence(struct scheduler *scheduler, struct active_queue *active) {
    struct queue *queue = active->queue;
    struct op *fenced = active_queue_next_fenced(active);
    chipd_status status =
        fenced ? queue->ops->fence_poll(queue->own, fenced->fence) : CHIPD_PENDING;
    if (status == CHIPD_PENDING) {
        active->pending_at = scheduler->now;
        return false;
    }
    if (status)
        event_fault_and_exit(status);
    active->moved_at = scheduler->ops.latest_number;
    struct op *op;
    do {
        op = LIST_HEAD_OF(&active->ops, struct op, link);
        complete_submitted(op);
    } while (op != fenced);
    return true;
}

bool scheduler_poll(struct scheduler *scheduler) {
    bool any = false;
    LIST_EACH(active, &scheduler->busy_queues, struct active_queue, link)
        while (!list_empty(&active->ops) && poll_oldest_fence(scheduler, active))
            any = true;
    return any;
}
