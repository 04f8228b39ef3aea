#include "core/clock.h"
#include "daemon/executor/scheduler/op.h"

/* Ops that can share a queue are spread over this many. */
#define SHARED_QUEUES 8

struct claim {
    struct op *op;
    struct claims *on;
    struct buffer *buffer;
    uint64_t start, end;
    bool writes;
    struct list link;
    struct claim *next; /* of the same op */
};

void claims_init(struct claims *claims) {
    list_init(&claims->readers);
    list_init(&claims->writers);
}

static chipd_status add_claim(struct op *op, struct claim wanted) {
    wanted.op = op;
    wanted.next = op->turn.claims;
    struct claim *claim = arena_copy(&op->arena, &wanted, sizeof wanted);
    if (!claim)
        return FAIL_NO_MEMORY();
    op->turn.claims = claim;
    list_append(claim->writes ? &claim->on->writers : &claim->on->readers, &claim->link);
    if (claim->buffer)
        claim->buffer->references++;
    return CHIPD_OK;
}

chipd_status op_claim_token(struct op *op, struct claims *token, bool writes) {
    return add_claim(op, (struct claim){.on = token, .end = 1, .writes = writes});
}

chipd_status op_claim(struct op *op, struct buffer *buffer, uint64_t offset, uint64_t size,
                      bool writes) {
    /* What has not been cleared yet will be on the way. */
    bool clears = size && offset + size > buffer->settled;
    if (buffer->is_located)
        TRY(op_claim_token(op, &buffer->executor->addressed, false));
    return add_claim(op, (struct claim){.on = &buffer->claims,
                                        .buffer = buffer,
                                        .start = clears ? min_u64(offset, buffer->settled) : offset,
                                        .end = offset + size,
                                        .writes = writes || clears});
}

bool op_claims_to_write_shared(const struct op *op, bool only_in_place) {
    for (const struct claim *claim = op->turn.claims; claim; claim = claim->next)
        if (claim->writes && claim->buffer && claim->buffer->host &&
            (claim->buffer->memory || !only_in_place))
            return true;
    return false;
}

void op_wake_waiters(struct op *op) {
    for (struct list *waiter; (waiter = list_pop(&op->turn.waiters));)
        list_append(&op->session->executor->woken_ops, waiter);
}

void op_drop_claims(struct op *op) {
    for (struct claim *claim = op->turn.claims; claim; claim = claim->next) {
        list_remove(&claim->link);
        buffer_release(claim->buffer);
    }
    op->session->staged_bytes -= op->queue ? op->turn.placement.staged_bytes : 0;
    op_wake_waiters(op);
}

/* ---- Finding a queue ---- */

struct search {
    const struct op *op;
    struct queue *queue; /* that all conflicts so far are on */
    struct op *blocker;
};

static bool needs_own_queue(const struct op *op) {
    return op->turn.placement.alone || op->turn.placement.kind != QUEUE_PLAIN;
}

static void note_conflict(struct search *search, struct op *other) {
    /* Nothing may read what an op has written while that op may yet fail, and mark it. */
    bool may_yet_mark = other->is_closed && other->input_checks && other->writes;
    if (other->is_closed && !may_yet_mark && other->queue->own->kind == QUEUE_PLAIN &&
        !needs_own_queue(search->op) && (!search->queue || search->queue == other->queue))
        search->queue = other->queue;
    else
        search->blocker = other;
}

/* Looks back to the turn `since`, or to a writer of all the claim's bytes, which is itself behind
 * everything before it. Returns the turn at which it stopped. */
static uint64_t look_back(struct search *search, const struct claim *own, const struct list *list,
                          uint64_t since) {
    for (struct list *at = list->prev; at != list && !search->blocker; at = at->prev) {
        const struct claim *other = CONTAINER_OF(at, struct claim, link);
        uint64_t turn = other->op->turn.number;
        if (turn < since)
            break;
        if (turn >= own->op->turn.number || other->start >= own->end || own->start >= other->end)
            continue;
        note_conflict(search, other->op);
        if (other->writes && other->start <= own->start && own->end <= other->end)
            return turn;
    }
    return since;
}

/* NULL for a queue of its own. */
static struct queue *choose_freely(const struct op *op) {
    struct queue *moving = NULL;
    size_t count = 0;
    /* Apart, one run's upload crosses the bus while another's results come down. */
    bool stays_with_its_like = op->turn.placement.staged_bytes < MIB;
    LIST_EACH(queue, &op->session->executor->busy_queues, struct queue, link) {
        if (queue->own->kind != QUEUE_PLAIN)
            continue;
        if (stays_with_its_like && queue->likeness &&
            queue->likeness == op->turn.placement.likeness && queue->session == op->session)
            return queue;
        moving = moving && moving->moved_at >= queue->moved_at ? moving : queue;
        count++;
    }
    return count >= SHARED_QUEUES ? moving : NULL;
}

/* An op whose end frees memory that this one should wait for: if there is no room, or its session's
 * would come to over a quarter of what the tenant may have. */
static struct op *find_memory_holder(const struct op *op) {
    struct executor *executor = op->session->executor;
    uint64_t bytes = op->turn.placement.staged_bytes;
    if (bytes < MIB)
        return NULL;
    bool is_over_share =
        !range_inside(op->session->staged_bytes, bytes, pool_capacity(&executor->device_pool) / 4);
    bool has_room = pool_make_room(&executor->device_pool, bytes);
    if (has_room && !is_over_share)
        return NULL;
    LIST_EACH(other, &executor->admitted_ops, struct op, age)
        if (other->queue && other->turn.placement.staged_bytes &&
            (!has_room || other->session == op->session))
            return other;
    return NULL;
}

static chipd_status take_queue(struct op *op, struct queue *busy) {
    struct executor *executor = op->session->executor;
    const void *likeness = op->turn.placement.likeness;
    op->queue = busy;
    if (!busy) {
        TRY(queue_take(executor, op->turn.placement.kind, &op->queue));
        op->queue->session = op->session;
        op->queue->likeness = likeness;
    } else if (busy->likeness != likeness) {
        busy->likeness = NULL;
    }
    op->session->staged_bytes += op->turn.placement.staged_bytes;
    op_part_from_unlike(op);
    gate_enter(op, !busy);
    op->entry->is_first = !busy && !op->entry->is_composite;
    uint64_t now = clock_now();
    /* Until now a copy has waited only for runs, which have deadlines of their own. */
    if (!op->entry->is_run)
        op->entry->deadline = clock_after_ms(now, op->entry->timeout_ms);
    atomic_store_explicit(&op->entry->busy_since, now, memory_order_relaxed);
    op_set_state(op, JOURNAL_EXECUTING);
    return CHIPD_OK;
}

static chipd_status find_queue(struct op *op) {
    TRY(op_check_stopped(op));
    struct search search = {op};
    for (const struct claim *claim = op->turn.claims; claim; claim = claim->next) {
        uint64_t since = look_back(&search, claim, &claim->on->writers, 0);
        if (claim->writes)
            look_back(&search, claim, &claim->on->readers, since);
    }
    if (search.blocker || (search.blocker = find_memory_holder(op))) {
        list_remove(&op->pass.held);
        list_append(&search.blocker->turn.waiters, &op->link);
        return CHIPD_PENDING;
    }
    bool is_free = !search.queue && !needs_own_queue(op);
    struct queue *busy = is_free ? choose_freely(op) : search.queue;
    is_free &=
        busy && (busy->likeness != op->turn.placement.likeness || busy->session != op->session);
    if (op->entry->is_run && !gate_admits(op, busy, is_free))
        return CHIPD_PENDING;
    return take_queue(op, busy);
}

void op_try_turn(struct op *op) {
    op->pass.wants_any_queue = false;
    chipd_status status = find_queue(op);
    if (status != CHIPD_PENDING)
        op->turn.placement.proceed(op, status);
}

void op_take_turn(struct op *op, const struct placement *placement) {
    op->turn.placement = *placement;
    op->turn.number = ++op->session->executor->turns;
    op_try_turn(op);
}

bool ops_resume(struct executor *executor) {
    bool any = !list_empty(&executor->woken_ops);
    for (struct op *op; (op = LIST_POP(&executor->woken_ops, struct op, link));)
        op_try_turn(op);
    return any;
}
