#include "daemon/executor/scheduler/op.h"

#include "daemon/executor/base/events.h"
#include "daemon/executor/memory/prepare.h"

#define TO(state) (1U << (state))
/* These are the outcomes of an op's attempt to get a queue. */
#define TO_ANY_PLACE (TO(OP_BLOCKED) | TO(OP_HELD) | TO(OP_ENQUEUING) | TO(OP_COMPLETING))

/* For each state, the states that may follow it. */
static const unsigned next_states[] = {
    [OP_FREE] = TO(OP_STARTING),
    [OP_STARTING] = TO(OP_BACKLOGGED) | TO(OP_DEFERRED) | TO(OP_ON_THREAD) | TO_ANY_PLACE,
    [OP_BACKLOGGED] = TO(OP_STARTING) | TO(OP_COMPLETING),
    [OP_DEFERRED] = TO(OP_COMPLETING),
    [OP_ON_THREAD] = TO(OP_COMPLETING),
    [OP_BLOCKED] = TO(OP_WOKEN) | TO(OP_COMPLETING),
    [OP_WOKEN] = TO_ANY_PLACE,
    [OP_HELD] = TO_ANY_PLACE,
    [OP_ENQUEUING] = TO(OP_SUBMITTED) | TO(OP_COMPLETING),
    [OP_SUBMITTED] = TO(OP_COMPLETING),
    [OP_COMPLETING] = TO(OP_FREE),
};

void op_set_state(struct op *op, enum op_state state) {
    assert(next_states[op->state] & TO(state));
    list_remove(&op->link);
    if (op->state == OP_HELD && state != OP_HELD)
        list_remove(&op->order.admission.held);
    op->state = state;
}

bool op_is_waiting(const struct op *op) {
    return TO(op->state) &
           (TO(OP_BACKLOGGED) | TO(OP_DEFERRED) | TO(OP_BLOCKED) | TO(OP_WOKEN) | TO(OP_HELD));
}

chipd_status op_table_init(struct scheduler *scheduler) {
    struct op_table *table = &scheduler->ops;
    table->all = calloc(JOURNAL_ENTRIES, sizeof *table->all);
    if (!table->all)
        return FAIL_NO_MEMORY();
    list_init(&table->free);
    list_init(&table->by_age);
    for (size_t i = 0; i < JOURNAL_ENTRIES; i++) {
        struct op *op = &table->all[i];
        op->scheduler = scheduler;
        op->entry = &scheduler->context->journal->entries[i];
        list_append(&table->free, &op->link);
    }
    return CHIPD_OK;
}

static void set_ops_in_use(struct scheduler *scheduler, size_t count) {
    scheduler->ops.in_use = count;
    atomic_store_explicit(&scheduler->context->quota.own->used[REQUESTS], count,
                          memory_order_relaxed);
}

static void begin(struct op *op, struct session *session, const struct record *record) {
    struct scheduler *scheduler = session->scheduler;
    op_set_state(op, OP_STARTING);
    op->session = session;
    op->id = record->id;
    op->frame = record->frame;
    op->number = ++scheduler->ops.latest_number;
    list_append(&scheduler->ops.by_age, &op->age);
    list_init(&op->order.waiters);
    list_init(&op->order.admission.held);
    admission_note_arrival(&session->admission, !session->ops, scheduler->now);
    session->ops++;
    set_ops_in_use(scheduler, scheduler->ops.in_use + 1);
}

struct op *op_take_up(struct session *session, const struct record *record) {
    struct scheduler *scheduler = session->scheduler;
    struct journal *journal = scheduler->context->journal;
    struct op *op = LIST_HEAD_OF(&scheduler->ops.free, struct op, link);
    assert(op);
    begin(op, session, record);
    *op->entry = (struct journal_entry){.channel = session->id,
                                        .request = record->id,
                                        .cursor = record->start,
                                        .admission = op->number,
                                        .admitted_at = scheduler->now,
                                        .timeout_ms = scheduler->default_timeout_ms,
                                        .deadline = NEVER};
    uint32_t index = (uint32_t)(op - scheduler->ops.all);
    if (index >= journal->entries_used)
        journal->entries_used = index + 1;
    /* This store is sequentially consistent, like the supervisor's last look at the journal. So one
     * of the two processes sees what the other has stored. */
    op->entry->state = JOURNAL_ADMITTED;
    if (!journal->is_watched && !atomic_exchange(&journal->is_watched, true))
        event_announce(CHIPD__EVENT__KIND__BUSY);
    ring_consume(&session->channel.requests, record);
    return op;
}

struct op *op_take_up_retry(struct session *session, const struct record *record, size_t index) {
    struct op *op = &session->scheduler->ops.all[index];
    begin(op, session, record);
    op->number = op->entry->admission;
    op->is_retry = true;
    return op;
}

void op_free(struct op *op) {
    assert(list_empty(&op->order.waiters));
    struct scheduler *scheduler = op->scheduler;
    op_set_state(op, OP_FREE);
    list_remove(&op->age);
    error_clear(&op->reply.error);
    arena_reset(&op->arena);
    *op = (struct op){.state = OP_FREE,
                      .scheduler = scheduler,
                      .entry = op->entry,
                      .arena = op->arena,
                      .scratch = op->scratch};
    /* The op that was used last is the warmest. */
    list_prepend(&scheduler->ops.free, &op->link);
    set_ops_in_use(scheduler, scheduler->ops.in_use - 1);
}

chipd_status op_check_stopped(const struct op *op) {
    chipd_status stop = op->stop;
    if (stop == CHIPD_ERR_DEADLINE)
        error_set("%s", journal_name_deadline(op->entry->timeout_ms, TEXT_ON_STACK(96)));
    else if (stop)
        error_set("it was cancelled");
    return stop;
}

chipd_status op_await_place(struct op *op, const Chipd__Place *place) {
    struct buffer *buffer;
    chipd_status status = session_find_place(op->session, place, &buffer);
    if (status == CHIPD_ERR_DATA_LOST && place->space == CHIPD__SPACE__SPACE_TEMPORARY) {
        op->reply.must_be_resent = true;
        return status;
    }
    /* Any other failure comes again when the argument is read, where more can be said about it. */
    return buffer ? buffer_await(buffer) : CHIPD_OK;
}

chipd_status op_reply_with(struct op *op, const uint8_t *bytes, size_t size) {
    op->reply.spans = arena_copy(&op->arena, &(struct span){bytes, size}, sizeof(struct span));
    if (!op->reply.spans)
        return FAIL_NO_MEMORY();
    op->reply.span_count = 1;
    return CHIPD_OK;
}
