#include "daemon/executor/scheduler/scheduler.h"

#include "daemon/executor/scheduler/op.h"

chipd_status scheduler_init(struct scheduler *scheduler, struct buffer_table *buffers,
                            const struct thread_pool *loaders) {
    *scheduler = (struct scheduler){
        .context = buffers->context, .buffers = buffers, .loaders = loaders, .alarm = NEVER};
    list_init(&scheduler->woken);
    list_init(&scheduler->busy_queues);
    list_init(&scheduler->spare_queues);
    list_init(&scheduler->spare_requests);
    /* Each composite needs a thread for its orchestration. */
    admission_init(&scheduler->admission, MAX_THREADS);
    return op_table_init(scheduler);
}

void scheduler_free_retired(struct scheduler *scheduler) {
    if (list_empty(&scheduler->buffers->retired))
        return;
    const struct op *oldest = LIST_HEAD_OF(&scheduler->ops.by_age, struct op, age);
    buffer_table_free_retired(scheduler->buffers, scheduler->ops.latest_number,
                              oldest ? oldest->number : UINT64_MAX);
}

void scheduler_trim(struct scheduler *scheduler) {
    LIST_EACH(op, &scheduler->ops.free, struct op, link) {
        arena_release(&op->arena);
        arena_release(&op->scratch);
    }
    decoded_free_spares(&scheduler->spare_requests);
}
