#include "daemon/executor/scheduler/stopping.h"

#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/reply.h"
#include "daemon/executor/scheduler/writes.h"

static void update_stop(struct op *op, uint64_t now) {
    struct journal_entry *entry = op->entry;
    struct scheduler *scheduler = op->scheduler;
    if (op->stop || (!entry->is_run && !entry->is_copy))
        return;
    if (entry->cancelled == op->number ||
        channel_is_cancelled(&op->session->channel, op->id, entry->cursor)) {
        entry->cancelled = op->number;
        op->stop = CHIPD_ERR_CANCELLED;
    } else if (entry->is_run && now >= entry->deadline) {
        struct journal *journal = scheduler->context->journal;
        journal->latest_expired = max_u64(journal->latest_expired, op->number);
        op->stop = CHIPD_ERR_DEADLINE;
    } else if (entry->is_run) {
        scheduler->alarm = min_u64(scheduler->alarm, entry->deadline);
    }
}

void op_watch_for_stop(struct op *op, uint64_t since) {
    struct journal_entry *entry = op->entry;
    uint64_t own_timeout_ms = entry->is_run ? op->request->run->timeout_ms : 0;
    /* The loop's time is exact enough for the worker's own deadline. */
    uint64_t now = own_timeout_ms ? clock_now() : op->scheduler->now;
    /* A retry keeps the deadline that it had. */
    if (entry->is_run && !op->is_retry) {
        if (own_timeout_ms)
            entry->timeout_ms = own_timeout_ms;
        uint64_t start = own_timeout_ms && since ? min_u64(since, now) : now;
        atomic_store_explicit(&entry->deadline, clock_after_ms(start, entry->timeout_ms),
                              memory_order_relaxed);
    }
    update_stop(op, now);
}

static void complete_stopped(struct op *op) {
    chipd_status status = op_check_stopped(op);
    if (op->program && op->program->not_before > op->scheduler->now)
        error_set("%s, as it was held back because its callable keeps crashing", chipd_error());
    op_complete(op, status);
}

void scheduler_look_for_stops(struct scheduler *scheduler) {
    struct admission *admission = &scheduler->admission;
    scheduler->now = clock_now();
    scheduler->alarm =
        admission->isolated_until > scheduler->now ? admission->isolated_until : NEVER;
    admission->may_release = true;
    LIST_EACH(op, &scheduler->ops.by_age, struct op, age) {
        update_stop(op, scheduler->now);
        if (op->stop && op_is_waiting(op))
            complete_stopped(op);
    }
}

void session_drop_waiting_ops(struct session *session) {
    LIST_EACH(op, &session->scheduler->ops.by_age, struct op, age) {
        if (op->session != session || !op_is_waiting(op))
            continue;
        op->stop = CHIPD_ERR_CANCELLED;
        complete_stopped(op);
    }
}

/* All its commands are queued, so those that write a shared buffer cannot be left out. */
static void abandon_submitted(struct op *op) {
    if (!op_writes_shared_buffer(op, false))
        op_answer_early(op, op_conclude_writes(op, op_check_stopped(op)));
}

/* The composite's thread owns the list of its writes, so those are marked when it ends, as a
 * failure. Whatever uses the same memory waits for that. */
static void abandon_composite(struct op *op) {
    op->is_given_up = true;
    if (op_writes_shared_buffer(op, true))
        return;
    chipd_status status = op_check_stopped(op);
    error_set("%s%s", chipd_error(), journal_name_tasks(op->entry, TEXT_ON_STACK(128)));
    op->reply.has_marked = op->entry->regions > 0;
    op_answer_early(op, status);
}

void scheduler_abandon(struct scheduler *scheduler, uint64_t number) {
    scheduler_look_for_stops(scheduler);
    LIST_EACH(op, &scheduler->ops.by_age, struct op, age) {
        if (op->number != number || !op->stop || !op->entry->is_run || op->entry->is_abandoned)
            continue;
        /* A kernel's run is never seen in OP_ENQUEUING, since the loop queues its commands itself.
         */
        if (op->state == OP_ENQUEUING)
            abandon_composite(op);
        else
            abandon_submitted(op);
    }
}
