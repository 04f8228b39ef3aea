#include "daemon/executor/scheduler/ordering.h"

#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/scheduler/active_queue.h"
#include "daemon/executor/scheduler/completion.h"

/* Ops that can share a queue are spread over this many. */
#define SHARED_QUEUES 8
/* From this many staged bytes on, an op's transfers and its memory matter to other ops. */
#define LARGE_STAGING_BYTES MIB

static bool needs_own_queue(const struct op *op) {
    return op->order.placement.needs_own_queue || op->order.placement.kind != QUEUE_PLAIN;
}

/* ---- Conflicts ---- */

struct conflict_search {
    const struct op *op;
    struct active_queue *queue; /* the one that all conflicting ops so far are on, or NULL */
};

static bool can_follow_on_its_queue(struct accessor *accessor, void *data) {
    struct conflict_search *search = data;
    const struct op *earlier = CONTAINER_OF(accessor, struct op, order.accessor);
    if (earlier->state != OP_SUBMITTED || earlier->queue->own->kind != QUEUE_PLAIN ||
        needs_own_queue(search->op))
        return false;
    /* Nothing may read what an op has written while that op may yet fail, and mark it. */
    if (earlier->input_checks && earlier->writes)
        return false;
    if (search->queue && search->queue != earlier->active)
        return false;
    search->queue = earlier->active;
    return true;
}

/* This returns an op that must be waited for, or NULL. In that case, `*queue` is the queue that
 * the op must join, or NULL if it conflicts with no op. */
static struct op *find_conflicts(const struct op *op, struct active_queue **queue) {
    struct conflict_search search = {.op = op};
    for (const struct op_access *access = op->order.accesses; access; access = access->next) {
        struct accessor *blocker =
            access_find_blocker(&access->range, can_follow_on_its_queue, &search);
        if (blocker)
            return CONTAINER_OF(blocker, struct op, order.accessor);
    }
    *queue = search.queue;
    return NULL;
}

/* This returns an op whose end frees memory that this one should wait for, or NULL. An op waits if
 * there is no room, or if its session would stage over a quarter of what the tenant may have. */
static struct op *find_memory_holder(const struct op *op) {
    uint64_t bytes = op->order.placement.staged_bytes;
    if (bytes < LARGE_STAGING_BYTES)
        return NULL;
    struct pool *pool = &op->scheduler->context->device_pool;
    bool is_within_share = range_inside(op->session->staged_bytes, bytes, pool_capacity(pool) / 4);
    bool has_room = pool_make_room(pool, bytes);
    if (has_room && is_within_share)
        return NULL;
    LIST_EACH(other, &op->scheduler->ops.by_age, struct op, age) {
        bool holds_memory = other->queue && other->order.placement.staged_bytes;
        if (holds_memory && (!has_room || other->session == op->session))
            return other;
    }
    return NULL;
}

/* ---- Queues ---- */

static bool has_similar_ops(const struct active_queue *active, const struct op *op) {
    return active->similarity_key == op->order.placement.similarity_key &&
           active->session == op->session;
}

/* This is for an op that conflicts with none. It returns NULL for a fresh queue. */
static struct active_queue *choose_shared_queue(const struct op *op) {
    /* On separate queues, one large run's upload crosses the bus while another's results come down.
     */
    bool joins_similar_ops = op->order.placement.similarity_key &&
                             op->order.placement.staged_bytes < LARGE_STAGING_BYTES;
    struct active_queue *latest_to_move = NULL;
    size_t count = 0;
    LIST_EACH(active, &op->scheduler->busy_queues, struct active_queue, link) {
        if (active->queue->own->kind != QUEUE_PLAIN)
            continue;
        if (joins_similar_ops && has_similar_ops(active, op))
            return active;
        if (!latest_to_move || active->moved_at > latest_to_move->moved_at)
            latest_to_move = active;
        count++;
    }
    return count >= SHARED_QUEUES ? latest_to_move : NULL;
}

static enum isolation isolation_of(const struct op *op) {
    if (op->entry->suspicion.strikes >= STRIKES_FOR_ISOLATION)
        return ISOLATION_RETRY;
    return op->program->is_quarantined ? ISOLATION_QUARANTINE : ISOLATION_NONE;
}

static bool is_admitted(struct op *op, struct active_queue *busy, bool any_queue_would_do) {
    struct scheduler *scheduler = op->scheduler;
    struct admission_request request = {.now = scheduler->now,
                                        .not_before = op->program->not_before,
                                        .isolation = isolation_of(op),
                                        .is_compiling = scheduler->loaders->unfinished > 0,
                                        .queue = busy ? &busy->admission : NULL,
                                        .any_queue_would_do = any_queue_would_do};
    return admission_ask(&scheduler->admission, &op->order.admission, &request, &scheduler->alarm);
}

/* `busy` is the queue to join, or NULL for a fresh one. */
static chipd_status give_queue(struct op *op, struct active_queue *busy) {
    struct scheduler *scheduler = op->scheduler;
    struct journal_entry *entry = op->entry;
    op->active = busy;
    if (busy)
        active_queue_join(busy, op);
    else
        TRY(active_queue_take(op, &op->active));
    assert(op->active);
    op->queue = op->active->queue;
    op_set_state(op, OP_ENQUEUING);
    op->session->staged_bytes += op->order.placement.staged_bytes;
    uint64_t now = clock_now();
    if (entry->is_run) {
        admission_enter(&scheduler->admission, &op->order.admission, &op->active->admission);
        op->order.admitted_at = scheduler->now;
        histogram_add(&scheduler->context->journal->measures.queued,
                      scheduler->now - min_u64(scheduler->now, entry->admitted_at));
    } else {
        /* Until now it has waited only for runs, which have deadlines of their own. */
        entry->deadline = clock_after_ms(now, entry->timeout_ms);
    }
    entry->is_first = !busy && !entry->is_composite;
    atomic_store_explicit(&entry->busy_since, now, memory_order_relaxed);
    op_journal_state(op, JOURNAL_EXECUTING);
    return CHIPD_OK;
}

/* This leaves the op blocked, held or enqueuing, unless it fails. */
static chipd_status place(struct op *op) {
    TRY(op_check_stopped(op));
    struct active_queue *busy = NULL;
    struct op *blocker = find_conflicts(op, &busy);
    if (!blocker)
        blocker = find_memory_holder(op);
    if (blocker) {
        op_set_state(op, OP_BLOCKED);
        list_append(&blocker->order.waiters, &op->link);
        return CHIPD_OK;
    }
    bool any_queue_would_do = false;
    if (!busy && !needs_own_queue(op)) {
        busy = choose_shared_queue(op);
        any_queue_would_do = busy && !has_similar_ops(busy, op);
    }
    if (op->entry->is_run && !is_admitted(op, busy, any_queue_would_do)) {
        op_set_state(op, OP_HELD);
        return CHIPD_OK;
    }
    return give_queue(op, busy);
}

static void try_to_enqueue(struct op *op) {
    chipd_status status = place(op);
    if (status)
        op_complete(op, status);
    else if (op->state == OP_ENQUEUING)
        op->order.placement.enqueue(op, op->order.placement.plan);
}

void op_schedule(struct op *op, const struct placement *placement) {
    assert(op->state == OP_STARTING);
    op->order.placement = *placement;
    op->order.accessor.sequence = ++op->scheduler->latest_sequence;
    if (op->entry->is_run) {
        op->order.admission.client = &op->session->admission;
        op->order.admission.priority = op->request->run->priority;
        op->order.admission.is_composite = op->entry->is_composite;
    }
    try_to_enqueue(op);
}

bool scheduler_release_held(struct scheduler *scheduler) {
    struct admission *admission = &scheduler->admission;
    bool may_release = admission->may_release;
    admission->may_release = false;
    if (!may_release || list_empty(&admission->held))
        return false;
    bool all_queues_are_full = false;
    LIST_EACH(op, &admission->held, struct op, order.admission.held) {
        const struct admission_run *run = &op->order.admission;
        if ((run->waits_for && run->waits_for->is_full) ||
            (run->waits_for_any_queue && all_queues_are_full))
            continue;
        op->order.successor = op_next;
        try_to_enqueue(op);
        op->order.successor = NULL;
        if (op->state == OP_HELD && run->waits_for_any_queue)
            all_queues_are_full = true;
    }
    return true;
}

bool scheduler_resume_woken(struct scheduler *scheduler) {
    bool any = !list_empty(&scheduler->woken);
    /* Each attempt takes its op out of the list, and may add others. */
    while (!list_empty(&scheduler->woken))
        try_to_enqueue(LIST_HEAD_OF(&scheduler->woken, struct op, link));
    return any;
}
