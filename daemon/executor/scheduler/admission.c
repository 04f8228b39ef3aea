#include "core/clock.h"
#include "daemon/executor/scheduler/op.h"

/* A queue's window grows while its runs come back sooner than the first, and halves when one takes
 * longer than the second. After a pause it starts at one again. */
#define QUICK_NS (5 * NS_PER_MS)
#define SLOW_NS (10 * NS_PER_MS)
#define PAUSE_NS (5 * NS_PER_MS)
#define MAX_WINDOW 1024

/* Of one connection in a row. They share a fence, and its client is woken once for them. */
#define TURN_RUNS 8

/* For a run that is replayed, and for a new one of a callable that has crashed. */
#define TRIAL_NS (5 * NS_PER_S)
#define DISTRUST_NS (100 * NS_PER_MS)

static bool goes_before(const struct op *a, const struct op *b) {
    int32_t first = a->request->run->priority, second = b->request->run->priority;
    if (first != second)
        return first > second;
    uint64_t turn = a->pass.round / TURN_RUNS, other = b->pass.round / TURN_RUNS;
    return turn != other ? turn < other : a->session->id < b->session->id;
}

static bool hold(struct op *op) {
    struct session *session = op->session;
    struct gate *gate = &session->executor->gate;
    if (!list_empty(&op->pass.held))
        return false;
    op->pass.round = session->round = max_u64(session->round, gate->round) + 1;
    struct list *at = gate->held.prev;
    while (at != &gate->held && goes_before(op, CONTAINER_OF(at, struct op, pass.held)))
        at = at->prev;
    list_prepend(at, &op->pass.held);
    return false;
}

static bool trials_allow(struct op *op) {
    struct executor *executor = op->session->executor;
    struct gate *gate = &executor->gate;
    bool is_replayed = op->entry->suspicion.strikes >= STRIKES_FOR_TRIAL;
    if (!is_replayed && !op->program->is_distrusted && gate->trial != op)
        return !gate->trial || executor->now >= gate->trial_until;
    if (gate->trial && gate->trial != op)
        return false;
    bool must_wait = (gate->runs || executor->loaders.uncollected) &&
                     (!gate->trial || executor->now < gate->trial_until);
    if (!gate->trial || !must_wait)
        gate->trial_until = executor->now + (is_replayed ? TRIAL_NS : DISTRUST_NS);
    gate->trial = op;
    executor_set_alarm(executor, gate->trial_until);
    return !must_wait;
}

bool gate_admits(struct op *op, struct queue *queue, bool is_chosen_freely) {
    struct executor *executor = op->session->executor;
    op->pass.waits_for = NULL;
    op->pass.wants_any_queue = false;
    if (executor->now < op->program->not_before) {
        executor_set_alarm(executor, op->program->not_before);
        return hold(op);
    }
    if (!trials_allow(op) || (op->entry->is_composite && executor->gate.composites == MAX_THREADS))
        return hold(op);
    /* Once full, it stays so until it is half empty, and then the held ones come first. */
    if (!queue || !(queue->is_full |= queue->runs >= queue->window))
        return true;
    op->pass.waits_for = is_chosen_freely ? NULL : queue;
    op->pass.wants_any_queue = is_chosen_freely;
    return hold(op);
}

void gate_note_arrival(struct session *session) {
    if (!session->window ||
        (!session->ops && session->executor->now - session->window_at > PAUSE_NS))
        session->window = 1;
}

void gate_enter(struct op *op, bool queue_is_fresh) {
    struct session *session = op->session;
    struct gate *gate = &session->executor->gate;
    if (queue_is_fresh)
        op->queue->window = session->window;
    if (!op->entry->is_run)
        return;
    list_remove(&op->pass.held);
    op->pass.is_through = true;
    op->pass.through_at = session->executor->now;
    histogram_add(&session->executor->journal->measures.queued,
                  op->pass.through_at - min_u64(op->pass.through_at, op->entry->admitted_at));
    op->queue->runs++;
    gate->round = max_u64(gate->round, op->pass.round);
    gate->runs++;
    gate->composites += op->entry->is_composite;
}

static void adapt_window(const struct op *op) {
    struct queue *queue = op->queue;
    /* At least. The time until the loop came to look is not the device's. */
    uint64_t took = queue->pending_at - min_u64(queue->pending_at, op->entry->busy_since);
    if (took > SLOW_NS)
        queue->window = (queue->window + 1) / 2;
    else if (took < QUICK_NS && queue->is_full && queue->window < MAX_WINDOW)
        queue->window++;
    op->session->window = queue->window;
    op->session->window_at = queue->executor->now;
}

void gate_leave(struct op *op) {
    struct gate *gate = &op->session->executor->gate;
    struct queue *queue = op->queue;
    list_remove(&op->pass.held);
    gate->has_moved |= gate->trial || (queue && list_empty(&queue->queued_ops));
    gate->trial = gate->trial == op ? NULL : gate->trial;
    if (!op->pass.is_through || !queue)
        return;
    op->program->is_distrusted &= op->error.code != CHIPD_OK;
    gate->runs--;
    gate->composites -= op->entry->is_composite;
    if (!op->entry->is_composite)
        adapt_window(op);
    if (--queue->runs <= queue->window / 2 && queue->is_full) {
        queue->is_full = false;
        gate->has_moved = true;
    }
}

bool gate_release(struct executor *executor) {
    struct gate *gate = &executor->gate;
    bool has_moved = gate->has_moved;
    gate->has_moved = false;
    if (!has_moved || list_empty(&gate->held))
        return false;
    bool all_are_full = false;
    LIST_EACH(op, &gate->held, struct op, pass.held) {
        if ((op->pass.waits_for && op->pass.waits_for->is_full) ||
            (op->pass.wants_any_queue && all_are_full))
            continue;
        op->pass.successor = op_next;
        op_try_turn(op);
        op->pass.successor = NULL;
        all_are_full |= op->pass.wants_any_queue;
    }
    return true;
}
