/* Deadlines and cancellations. Only the supervisor can stop what the device or an orchestration's
 * own code is doing. */
#include "core/clock.h"
#include "daemon/executor/scheduler/op.h"

chipd_status op_check_stopped(const struct op *op) {
    chipd_status stop = op->stop;
    if (stop == CHIPD_ERR_DEADLINE)
        error_set("%s", journal_name_deadline(op->entry->timeout_ms, TEXT_ON_STACK(96)));
    else if (stop)
        error_set("it was cancelled");
    return stop;
}

static void look(struct op *op, uint64_t now) {
    struct journal_entry *entry = op->entry;
    if (op->stop || (!entry->is_run && !entry->is_copy))
        return;
    if (entry->cancelled == op->admission ||
        channel_is_cancelled(&op->session->channel, op->id, entry->cursor)) {
        entry->cancelled = op->admission;
        op->stop = CHIPD_ERR_CANCELLED;
    } else if (entry->is_run && now >= entry->deadline) {
        struct journal *journal = op->session->executor->journal;
        journal->latest_expired = max_u64(journal->latest_expired, op->admission);
        op->stop = CHIPD_ERR_DEADLINE;
    } else if (entry->is_run) {
        executor_set_alarm(op->session->executor, entry->deadline);
    }
}

void op_watch_for_stop(struct op *op, uint64_t since) {
    struct executor *executor = op->session->executor;
    struct journal_entry *entry = op->entry;
    uint64_t asked = entry->is_run ? op->request->run->timeout_ms : 0;
    uint64_t now = asked ? clock_now() : executor->now;
    if (entry->is_run && !op->is_replayed) {
        entry->timeout_ms = asked ? asked : entry->timeout_ms;
        uint64_t deadline =
            clock_after_ms(asked && since ? min_u64(since, now) : now, entry->timeout_ms);
        atomic_store_explicit(&entry->deadline, deadline, memory_order_relaxed);
    }
    look(op, now);
}

/* It is in its session's backlog, behind another op, or at the gate. */
static bool is_waiting(const struct op *op) {
    return !op->queue && (!list_empty(&op->link) || !list_empty(&op->pass.held));
}

static void end_waiting(struct op *op) {
    chipd_status status = op_check_stopped(op);
    if (op->program && op->program->not_before > op->session->executor->now)
        error_set("%s, as it was held back because its callable keeps crashing", chipd_error());
    list_remove(&op->link);
    op_end(op, status);
}

void ops_look_for_stops(struct executor *executor) {
    executor->now = clock_now();
    executor->alarm =
        executor->gate.trial_until > executor->now ? executor->gate.trial_until : NEVER;
    executor->gate.has_moved = true;
    LIST_EACH(op, &executor->admitted_ops, struct op, age) {
        look(op, executor->now);
        if (op->stop && is_waiting(op))
            end_waiting(op);
    }
}

void ops_drop_waiting(struct session *session) {
    LIST_EACH(op, &session->executor->admitted_ops, struct op, age) {
        if (op->session != session || !is_waiting(op))
            continue;
        op->stop = CHIPD_ERR_CANCELLED;
        end_waiting(op);
    }
}

static void abandon_kernel(struct op *op) {
    if (!op_claims_to_write_shared(op, false))
        op_abandon(op, op_conclude_writes(op, op_check_stopped(op)));
}

/* Its thread owns the list of its writes, so those are marked when it ends, as a failure. Whatever
 * uses the same memory waits for that. */
static void abandon_composite(struct op *op) {
    op->is_given_up = true;
    if (op_claims_to_write_shared(op, !op->is_closed))
        return;
    chipd_status status = op_check_stopped(op);
    error_set("%s%s", chipd_error(), journal_name_tasks(op->entry, TEXT_ON_STACK(128)));
    op->has_marked = op->entry->regions > 0;
    op_abandon(op, op->is_closed ? op_conclude_writes(op, status) : status);
}

void ops_abandon(struct executor *executor, uint64_t admission) {
    ops_look_for_stops(executor);
    LIST_EACH(op, &executor->admitted_ops, struct op, age) {
        if (op->admission == admission && op->stop && op->entry->is_run && !op->entry->is_abandoned)
            (op->entry->is_composite ? abandon_composite : abandon_kernel)(op);
    }
}
