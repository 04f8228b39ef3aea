#include "daemon/executor/op.h"

#include "core/callable.h"

/* A fence costs a small run a fifth of its time on NVIDIA's OpenCL. Sharing one delays a reply by
 * at most this many runs of the same kernel on the same shapes. */
#define MAX_OPS_PER_FENCE 8

chipd_status ops_init(struct executor *executor) {
    executor->ops = calloc(JOURNAL_ENTRIES, sizeof *executor->ops);
    if (!executor->ops)
        return FAIL_NO_MEMORY();
    list_init(&executor->free_ops);
    list_init(&executor->queued_ops);
    list_init(&executor->admitted_ops);
    for (size_t i = 0; i < JOURNAL_ENTRIES; i++) {
        executor->ops[i].entry = &executor->journal->entries[i];
        list_append(&executor->free_ops, &executor->ops[i].link);
    }
    return CHIPD_OK;
}

struct op *op_admit(struct session *session, const struct record *record) {
    struct op *op = LIST_POP(&session->executor->free_ops, struct op, link);
    op->session = session;
    op->id = record->id;
    op->frame = record->frame;
    op->admission = ++session->executor->admissions;
    list_append(&session->executor->admitted_ops, &op->age);
    session->ops++;
    session->executor->ops_in_use++;
    op->entry->channel = session->id;
    op->entry->request = record->id;
    op->entry->admission = op->admission;
    op->is_cancelled = session->is_cancelled;
    atomic_store_explicit(&op->entry->state, JOURNAL_ADMITTED, memory_order_release);
    ring_consume(&session->channel.requests, record);
    return op;
}

chipd_status op_hold_buffers(struct op *op, struct buffer *const *buffers, size_t count) {
    op->buffers = arena_copy(&op->arena, buffers, count * sizeof(void *));
    if (!op->buffers)
        return FAIL_NO_MEMORY();
    op->buffer_count = count;
    for (size_t i = 0; i < count; i++)
        if (buffers[i])
            buffers[i]->references++;
    return CHIPD_OK;
}

chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size) {
    op->reply = arena_copy(&op->arena, &(struct span){bytes, size}, sizeof *op->reply);
    op->reply_spans = 1;
    return op->reply ? CHIPD_OK : FAIL_NO_MEMORY();
}

void op_consider_sharing_fence(struct op *op) {
    struct record next;
    op->shares_fence = !op->program->prints &&
                       op->session->executor->ops_since_fence + 1 < MAX_OPS_PER_FENCE &&
                       ring_peek(&op->session->channel.requests, &next) == CHIPD_OK &&
                       decoded_matches(op->decoded, &next.frame);
}

/* Most replies have no head. */
static void write_reply(struct op *op, Chipd__RunReport *report) {
    Chipd__Error error;
    char message[CHANNEL_ERROR_BYTES];
    Chipd__Reply reply = channel_reply_message(op->error.code, &error, message);
    reply.report = report;
    if (op->listing && !op->error.code) {
        reply.body_case = CHIPD__REPLY__BODY_RESIDENTS;
        reply.residents = op->listing;
    }
    size_t spans = op->error.code ? 0 : op->reply_spans, size = 0;
    for (size_t i = 0; i < spans; i++)
        size += op->reply[i].size;
    struct ring *replies = &op->session->channel.replies;
    ring_rewind(replies);
    bool has_head = reply.body_case || report;
    struct record record =
        ring_begin(replies, op->id, has_head ? chipd__reply__get_packed_size(&reply) : 0, size);
    if (has_head)
        chipd__reply__pack(&reply, record.frame.head);
    uint8_t *at = record.frame.payload;
    for (size_t i = 0; i < spans; i++)
        at = mempcpy(at, op->reply[i].bytes, op->reply[i].size);
    ring_commit(replies, &record);
}

static void reply(struct op *op) {
    /* Counted first, so that whoever has the reply finds it in the worker's status. */
    struct journal *journal = op->session->executor->journal;
    bool is_run = op->request && op->request->body_case == CHIPD__REQUEST__BODY_RUN;
    if (is_run)
        journal_count(op->error.code ? &journal->runs_failed : &journal->runs_done, 1);
    Chipd__RunReport *report = observing_end(op);
    if (error_restore(&op->error) && is_run && op->program)
        error_prepend("run of %s", callable_label(op->program->callable));
    write_reply(op, report);
    atomic_store_explicit(&op->entry->state, JOURNAL_FREE, memory_order_release);
}

static void recycle(struct op *op) {
    struct session *session = op->session;
    struct executor *executor = session->executor;
    executor->device->ops->fence_destroy(executor->device, op->fence);
    pthread_mutex_lock(&executor->device_lock);
    pool_give(&executor->pinned_pool, op->slab);
    pthread_mutex_unlock(&executor->device_lock);
    for (size_t i = 0; i < op->buffer_count; i++)
        buffer_release(op->buffers[i]);
    list_remove(&op->age);
    buffers_free_retired(executor);
    program_release(op->program);
    decoded_release(&executor->spare_decoded, op->decoded);
    error_clear(&op->error);
    arena_reset(&op->arena);
    *op = (struct op){.arena = op->arena, .scratch = op->scratch, .entry = op->entry};
    list_prepend(&executor->free_ops, &op->link);
    executor->ops_in_use--;
    session_op_ended(session);
}

/* Only a new process gets a working device. The supervisor answers the other ops. */
static _Noreturn void die_with(struct op *op, chipd_status status) {
    error_save(&op->error, status);
    reply(op);
    _exit(EXIT_FAILURE);
}

/* The op is the last in the queue. */
static void ensure_fence(struct op *op) {
    struct executor *executor = op->session->executor;
    executor->ops_since_fence = 0;
    if (op->fence)
        return;
    pthread_mutex_lock(&executor->device_lock);
    chipd_status status = executor->device->ops->mark(executor->device, &op->fence);
    pthread_mutex_unlock(&executor->device_lock);
    if (status) {
        /* An earlier op may be the one that broke the device. */
        error_save(&op->error, status);
        ops_poll(executor);
        die_with(op, status);
    }
}

void op_end(struct op *op, chipd_status status) {
    struct executor *executor = op->session->executor;
    error_save(&op->error, status);
    if (!op->queued) {
        reply(op);
        recycle(op);
        return;
    }
    list_append(&executor->queued_ops, &op->link);
    executor->ops_since_fence++;
    executor->must_flush = true;
    if (!op->shares_fence)
        ensure_fence(op);
}

void ops_flush(struct executor *executor) {
    if (!executor->must_flush)
        return;
    executor->must_flush = false;
    if (executor->ops_since_fence)
        ensure_fence(CONTAINER_OF(executor->queued_ops.prev, struct op, link));
    pthread_mutex_lock(&executor->device_lock);
    executor->device->ops->flush(executor->device);
    pthread_mutex_unlock(&executor->device_lock);
}

static struct op *oldest_with_fence(struct executor *executor) {
    LIST_EACH(op, &executor->queued_ops, struct op, link)
        if (op->fence)
            return op;
    return NULL;
}

bool ops_poll(struct executor *executor) {
    bool any = false;
    for (struct op *last; (last = oldest_with_fence(executor)); any = true) {
        chipd_status status = executor->device->ops->fence_poll(executor->device, last->fence);
        if (status == CHIPD_PENDING)
            break;
        for (struct op *op = NULL; op != last;) {
            op = LIST_POP(&executor->queued_ops, struct op, link);
            if (status)
                die_with(op, status);
            reply(op);
            recycle(op);
        }
    }
    return any;
}

void ops_trim(struct executor *executor) {
    LIST_EACH(op, &executor->free_ops, struct op, link) {
        arena_release(&op->arena);
        arena_release(&op->scratch);
    }
}
