#include "daemon/executor/scheduler/op.h"

#include "core/clock.h"
#include "daemon/executor/base/events.h"

/* A fence costs a small run a fifth of its time on NVIDIA's OpenCL. Sharing one delays a reply by
 * at most this many runs of the same kernel on the same shapes. */
#define MAX_OPS_PER_FENCE 8

chipd_status ops_init(struct executor *executor) {
    executor->ops = calloc(JOURNAL_ENTRIES, sizeof *executor->ops);
    if (!executor->ops)
        return FAIL_NO_MEMORY();
    list_init(&executor->free_ops);
    list_init(&executor->woken_ops);
    list_init(&executor->busy_queues);
    list_init(&executor->gate.held);
    claims_init(&executor->addressed);
    list_init(&executor->admitted_ops);
    for (size_t i = 0; i < JOURNAL_ENTRIES; i++) {
        executor->ops[i].entry = &executor->journal->entries[i];
        list_append(&executor->free_ops, &executor->ops[i].link);
    }
    return CHIPD_OK;
}

static void count_requests(struct executor *executor, size_t count) {
    executor->ops_in_use = count;
    atomic_store_explicit(&executor->quota.own->used[REQUESTS], count, memory_order_relaxed);
}

static struct op *take_up(struct op *op, struct session *session, const struct record *record) {
    struct executor *executor = session->executor;
    list_remove(&op->link);
    op->session = session;
    op->id = record->id;
    op->frame = record->frame;
    op->admission = ++executor->admissions;
    list_append(&executor->admitted_ops, &op->age);
    list_init(&op->turn.waiters);
    list_init(&op->pass.held);
    gate_note_arrival(session);
    session->ops++;
    count_requests(executor, executor->ops_in_use + 1);
    return op;
}

struct op *op_admit(struct session *session, const struct record *record) {
    struct executor *executor = session->executor;
    struct journal *journal = executor->journal;
    struct op *op = take_up(LIST_HEAD_OF(&executor->free_ops, struct op, link), session, record);
    *op->entry = (struct journal_entry){.channel = session->id,
                                        .request = record->id,
                                        .cursor = record->start,
                                        .admission = op->admission,
                                        .admitted_at = executor->now,
                                        .timeout_ms = executor->timeout_ms,
                                        .deadline = NEVER};
    uint32_t index = (uint32_t)(op - executor->ops);
    if (index >= journal->entries_used)
        journal->entries_used = index + 1;
    /* Sequentially consistent, like the supervisor's last look: one sees the other's store. */
    op->entry->state = JOURNAL_ADMITTED;
    if (!journal->is_watched && !atomic_exchange(&journal->is_watched, true))
        report_news(CHIPD__EVENT__KIND__BUSY);
    ring_consume(&session->channel.requests, record);
    return op;
}

struct op *op_inherit(struct session *session, const struct record *record, size_t index) {
    struct op *op = take_up(&session->executor->ops[index], session, record);
    op->admission = op->entry->admission;
    op->is_replayed = true;
    return op;
}

chipd_status op_await_place(struct op *op, const Chipd__Place *place) {
    struct buffer *buffer;
    chipd_status status = session_find_place(op->session, place, &buffer);
    op->must_be_resent =
        status == CHIPD_ERR_DATA_LOST && place->space == CHIPD__SPACE__SPACE_TEMPORARY;
    /* Any other failure comes again, where more can be said about it. */
    return op->must_be_resent ? status : buffer ? buffer_await(buffer) : CHIPD_OK;
}

chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size) {
    op->reply = arena_copy(&op->arena, &(struct span){bytes, size}, sizeof *op->reply);
    op->reply_spans = 1;
    return op->reply ? CHIPD_OK : FAIL_NO_MEMORY();
}

static bool is_followed_by_its_like(const struct op *op) {
    const struct op *held = op->pass.successor;
    if (held)
        return decoded_equal(op->decoded, held->decoded);
    struct record next;
    return ring_peek(&op->session->channel.requests, &next) == CHIPD_OK &&
           decoded_matches(op->decoded, &next.frame);
}

void op_consider_sharing_fence(struct op *op) {
    struct queue *queue = op->queue;
    op->shares_fence = queue->own->kind == QUEUE_PLAIN &&
                       queue->ops_since_fence + 1 < min_u64(MAX_OPS_PER_FENCE, queue->window) &&
                       is_followed_by_its_like(op);
}

/* Most replies have no head. */
static void write_reply(struct op *op, chipd_status status, Chipd__RunReport *report) {
    Chipd__Error error;
    char message[CHANNEL_ERROR_BYTES];
    Chipd__Reply reply = channel_reply_message(status, &error, message);
    Chipd__Suspicion suspicion = CHIPD__SUSPICION__INIT;
    suspicion.strikes = op->entry->suspicion.strikes;
    suspicion.first_task = op->entry->suspicion.first_task;
    suspicion.end_task = op->entry->suspicion.end_task;
    error.resend = op->must_be_resent ? &suspicion : NULL;
    error.has_marked = op->has_marked;
    reply.report = report;
    reply.knows_addresses = op->knows_addresses;
    if (op->listing && !status) {
        reply.body_case = CHIPD__REPLY__BODY_RESIDENTS;
        reply.residents = op->listing;
    }
    size_t spans = status ? 0 : op->reply_spans, size = 0;
    for (size_t i = 0; i < spans; i++)
        size += op->reply[i].size;
    struct ring *replies = &op->session->channel.replies;
    ring_rewind(replies);
    bool has_head = reply.body_case || report || reply.knows_addresses;
    struct record record =
        ring_begin(replies, op->id, has_head ? chipd__reply__get_packed_size(&reply) : 0, size);
    if (has_head)
        chipd__reply__pack(&reply, record.frame.head);
    uint8_t *at = record.frame.payload;
    for (size_t i = 0; i < spans; i++)
        at = mempcpy(at, op->reply[i].bytes, op->reply[i].size);
    atomic_store_explicit(&op->entry->reply_end, record.end, memory_order_release);
    ring_commit(replies, &record);
}

static void count_run(const struct op *op, chipd_status status) {
    const struct executor *executor = op->session->executor;
    struct journal *journal = executor->journal;
    journal_count(status ? &journal->runs_failed : &journal->runs_done, 1);
    measures_count_outcome(&journal->measures, status);
    if (op->pass.is_through)
        histogram_add(&journal->measures.running, executor->now - op->pass.through_at);
}

/* With the thread's error. */
static void answer(struct op *op, chipd_status status, Chipd__RunReport *report) {
    /* Counted first, so that whoever has the reply finds it in the worker's status. */
    if (op->entry->is_run && !op->must_be_resent)
        count_run(op, status);
    if (status && op->has_marked)
        error_set("%s" MARKED_SUFFIX, chipd_error());
    if (status && op->entry->is_run && op->program)
        error_prepend("run of %s", op->program->label);
    write_reply(op, status, report);
}

void op_abandon(struct op *op, chipd_status status) {
    op->entry->is_abandoned = true;
    answer(op, status, NULL);
}

static void reply(struct op *op) {
    Chipd__RunReport *report = observing_end(op);
    if (!op->entry->is_abandoned)
        answer(op, error_restore(&op->error), report);
    op_set_state(op, JOURNAL_FREE);
}

static void leave_queue(struct op *op) {
    struct queue *queue = op->queue;
    queue->ops->fence_destroy(queue->own, op->fence);
    queue->finished += op->is_closed;
    if (list_empty(&queue->queued_ops)) {
        list_remove(&queue->link);
        queue_give(queue);
    }
}

static void recycle(struct op *op) {
    struct session *session = op->session;
    struct executor *executor = session->executor;
    gate_leave(op);
    if (op->queue)
        leave_queue(op);
    pool_give(&executor->pinned_pool, op->slab, NULL);
    op_drop_claims(op);
    list_remove(&op->age);
    buffers_free_retired(executor);
    program_release(op->program);
    decoded_release(&executor->spare_decoded, op->decoded);
    error_clear(&op->error);
    arena_reset(&op->arena);
    *op = (struct op){.arena = op->arena, .scratch = op->scratch, .entry = op->entry};
    list_prepend(&executor->free_ops, &op->link);
    count_requests(executor, executor->ops_in_use - 1);
    session_op_ended(session);
}

static void ensure_fence(struct queue *queue) {
    struct op *op = CONTAINER_OF(queue->queued_ops.prev, struct op, link);
    queue->ops_since_fence = 0;
    chipd_status status = op->fence ? CHIPD_OK : queue->ops->mark(queue->own, &op->fence);
    if (status)
        report_fault_and_exit(status);
}

void op_part_from_unlike(const struct op *op) {
    struct queue *queue = op->queue;
    if (!queue->ops_since_fence)
        return;
    const struct decoded *last = CONTAINER_OF(queue->queued_ops.prev, struct op, link)->decoded;
    if (!decoded_equal(last, op->decoded))
        ensure_fence(queue);
}

void op_end(struct op *op, chipd_status status) {
    struct executor *executor = op->session->executor;
    struct queue *queue = op->queue;
    error_save(&op->error, op_conclude_writes(op, status));
    if (op->error.code)
        exit_if_device_has_failed(executor, op->error.code, op->pass.is_through);
    if (!op->queued) {
        reply(op);
        recycle(op);
        return;
    }
    if (list_empty(&queue->queued_ops)) {
        list_append(&executor->busy_queues, &queue->link);
        queue->moved_at = executor->admissions;
    }
    /* Nothing tells the ops behind one fence apart, so none counts as waiting for another. */
    if (queue->ops_since_fence)
        op->entry->busy_since =
            CONTAINER_OF(queue->queued_ops.prev, struct op, link)->entry->busy_since;
    else if (op->entry->is_composite)
        op->entry->busy_since = clock_now();
    list_append(&queue->queued_ops, &op->link);
    op->is_closed = queue->must_flush = executor->must_flush = true;
    queue->closed++;
    queue->ops_since_fence++;
    op_wake_waiters(op);
    if (!op->shares_fence)
        ensure_fence(queue);
}

void ops_flush(struct executor *executor) {
    if (!executor->must_flush)
        return;
    executor->must_flush = false;
    LIST_EACH(queue, &executor->busy_queues, struct queue, link) {
        if (queue->ops_since_fence)
            ensure_fence(queue);
        if (queue->must_flush)
            queue->ops->flush(queue->own);
        queue->must_flush = false;
    }
}

struct op *queue_oldest_with_fence(struct queue *queue) {
    LIST_EACH(op, &queue->queued_ops, struct op, link)
        if (op->fence)
            return op;
    return NULL;
}

static void learn_from(const struct op *op) {
    struct executor *executor = op->session->executor;
    if (op->trial_key && !op->error.code)
        direct_learn(
            &executor->trials, op->trial_key, op->is_direct,
            (struct direct_times){op->pass.through_at, op->queue->pending_at, executor->now});
}

static bool poll_queue(struct queue *queue) {
    bool any = false;
    /* The queue goes back to the pool with its last op. */
    for (bool more = true; more; any = true) {
        struct op *last = queue_oldest_with_fence(queue);
        chipd_status status =
            last ? queue->ops->fence_poll(queue->own, last->fence) : CHIPD_PENDING;
        if (status == CHIPD_PENDING) {
            queue->pending_at = queue->executor->now;
            break;
        }
        if (status)
            report_fault_and_exit(status);
        queue->moved_at = queue->executor->admissions;
        for (struct op *op = NULL; op != last;) {
            op = LIST_POP(&queue->queued_ops, struct op, link);
            more = !list_empty(&queue->queued_ops);
            op_check_inputs(op);
            learn_from(op);
            reply(op);
            recycle(op);
        }
    }
    return any;
}

bool ops_poll(struct executor *executor) {
    bool any = false;
    LIST_EACH(queue, &executor->busy_queues, struct queue, link)
        any |= poll_queue(queue);
    return any;
}

void ops_trim(struct executor *executor) {
    LIST_EACH(op, &executor->free_ops, struct op, link) {
        arena_release(&op->arena);
        arena_release(&op->scratch);
    }
}
