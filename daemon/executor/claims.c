#include "daemon/executor/op.h"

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
    if (other->is_closed && other->queue->own->kind == QUEUE_PLAIN &&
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
    LIST_EACH(queue, &op->session->executor->busy_queues, struct queue, link) {
        if (queue->own->kind != QUEUE_PLAIN)
            continue;
        if (queue->likeness && queue->likeness == op->turn.placement.likeness &&
            queue->session == op->session)
            return queue;
        moving = moving && moving->moved_at >= queue->moved_at ? moving : queue;
        count++;
    }
    return count >= SHARED_QUEUES ? moving : NULL;
}

/* An op whose end frees memory that this one should wait for: if there is no room, or its session's
 * would come to over a quarter of the device. */
static struct op *find_memory_holder(const struct op *op) {
    struct executor *executor = op->session->executor;
    uint64_t bytes = op->turn.placement.staged_bytes;
    if (bytes < MIB)
        return NULL;
    bool is_over_share =
        !range_inside(op->session->staged_bytes, bytes, executor->device->info->memory_bytes / 4);
    bool has_room = pool_make_room(&executor->device_pool, bytes);
    if (has_room && !is_over_share)
        return NULL;
    LIST_EACH(other, &executor->admitted_ops, struct op, age)
        if (other->queue && other->turn.placement.staged_bytes &&
            (!has_room || other->session == op->session))
            return other;
    return NULL;
}

static chipd_status find_queue(struct op *op) {
    TRY(op_check_cancelled(op));
    struct search search = {op};
    for (const struct claim *claim = op->turn.claims; claim; claim = claim->next) {
        uint64_t since = look_back(&search, claim, &claim->on->writers, 0);
        if (claim->writes)
            look_back(&search, claim, &claim->on->readers, since);
    }
    if (search.blocker || (search.blocker = find_memory_holder(op))) {
        list_append(&search.blocker->turn.waiters, &op->link);
        return CHIPD_PENDING;
    }
    op->queue = search.queue || needs_own_queue(op) ? search.queue : choose_freely(op);
    const void *likeness = op->turn.placement.likeness;
    if (!op->queue) {
        TRY(queue_take(op->session->executor, op->turn.placement.kind, &op->queue));
        op->queue->session = op->session;
        op->queue->likeness = likeness;
    } else if (op->queue->likeness != likeness) {
        op->queue->likeness = NULL;
    }
    op->session->staged_bytes += op->turn.placement.staged_bytes;
    return CHIPD_OK;
}

static void try_turn(struct op *op) {
    chipd_status status = find_queue(op);
    if (status != CHIPD_PENDING)
        op->turn.placement.proceed(op, status);
}

void op_take_turn(struct op *op, const struct placement *placement) {
    op->turn.placement = *placement;
    op->turn.number = ++op->session->executor->turns;
    try_turn(op);
}

bool ops_resume(struct executor *executor) {
    bool any = !list_empty(&executor->woken_ops);
    for (struct op *op; (op = LIST_POP(&executor->woken_ops, struct op, link));)
        try_turn(op);
    return any;
}
