#include "daemon/executor/graph/move_tasks.h"

/* ---- Fills ---- */

struct fill_task {
    struct task task;
    const void *value;
};

static chipd_status fill_dense(const struct encoder *encoder, const struct side *to,
                               const void *value) {
    uint64_t size = type_size(to->view.type);
    uint64_t bytes = view_count(&to->view) * size;
    if (!value)
        return encoder_fill(encoder, to->memory, side_offset(to), bytes, "", 1);
    return encoder_fill(encoder, to->memory, side_offset(to), bytes, value, size);
}

/* fill_strided() fills one element of scratch memory, and copies that to every place. */
static chipd_status fill_strided(const struct encoder *encoder, const struct side *to,
                                 const void *value) {
    static const int64_t zero_strides[CHIPD_MAX_RANK];
    struct pool *pool = &encoder->queue->context->device_pool;
    struct block *block;
    TRY(pool_take(pool, type_size(to->view.type), encoder->queue, &block));
    struct side one = side_in_block(block, to->view.type, &(struct view){.rank = 0});
    struct side repeated = side_in_block(block, to->view.type, &to->view);
    repeated.view.strides = zero_strides;
    chipd_status status = fill_dense(encoder, &one, value);
    if (!status)
        status = task_transfer(encoder, to, &repeated, NULL);
    pool_give(pool, block, encoder->queue);
    return status;
}

static chipd_status encode_fill(struct task_context *context, struct task *task,
                                const struct encoder *encoder) {
    const void *value = CONTAINER_OF(task, struct fill_task, task)->value;
    struct side to = operand_side(task->operands);
    if (!task->operands->bytes)
        return CHIPD_OK;
    bool is_aligned = !value || side_offset(&to) % type_size(to.view.type) == 0;
    if (task->operands->is_dense && is_aligned)
        TRY(fill_dense(encoder, &to, value));
    else
        TRY(fill_strided(encoder, &to, value));
    schedule_note(context->schedule, NAME_FILL, task->operands->bytes);
    return CHIPD_OK;
}

chipd_status task_fill(struct task_context *context, const struct operand *to, const void *value) {
    struct operand operand = *to;
    struct fill_task fill = {
        .task = {.name = "fill", .operands = &operand, .count = 1, .encode = encode_fill},
        .value = value};
    return task_submit(context, &fill.task);
}

/* ---- Reads and writes, which go through pinned memory in the tensor's own type ---- */

static struct view pinned_view(const struct task_context *context, const struct operand *like) {
    return (struct view){.data = context->storages->pinned->host,
                         .type = like->view.type,
                         .rank = like->view.rank,
                         .shape = like->view.shape};
}

static chipd_status encode_read_or_write(struct task_context *context, struct task *task,
                                         const struct encoder *encoder) {
    const struct operand *operand = task->operands;
    if (!operand->bytes)
        return CHIPD_OK;
    struct side on_device = operand_side(operand);
    struct side on_host =
        side_in_block(context->storages->pinned, operand->view.type, &operand->view);
    on_host.host = context->storages->pinned->host;
    if (!encoder->queue->context->device->uses_host_memory)
        on_host.memory = NULL;
    /* The thread waits for this task, so it always wants a fence. */
    struct fence **done = &context->schedule->fence;
    if (operand->writes)
        TRY(task_transfer(encoder, &on_device, &on_host, done));
    else
        TRY(task_transfer(encoder, &on_host, &on_device, done));
    schedule_note(context->schedule, operand->writes ? NAME_WRITE : NAME_READ, operand->bytes);
    return CHIPD_OK;
}

static chipd_status submit_read_or_write(struct task_context *context, struct operand operand) {
    struct task task = {.name = operand.writes ? "write" : "read",
                        .operands = &operand,
                        .count = 1,
                        .is_awaited = true,
                        .encode = encode_read_or_write};
    return task_submit(context, &task);
}

chipd_status task_read(struct task_context *context, const struct view *values,
                       const struct operand *from) {
    TRY(copy_check(values, &from->view));
    TRY(storage_table_pin(context->storages, from->bytes));
    TRY(submit_read_or_write(context, *from));
    struct view arrived = pinned_view(context, from);
    if (from->bytes)
        copy_views(values, &arrived, COPY_IS_LAST);
    return CHIPD_OK;
}

chipd_status task_write(struct task_context *context, const struct operand *to,
                        const struct view *values) {
    TRY(copy_check(&to->view, values));
    TRY(storage_table_pin(context->storages, to->bytes));
    struct view leaving = pinned_view(context, to);
    if (to->bytes)
        copy_views(&leaving, values, COPY_IS_LAST);
    /* A fill carries its value, so nothing has to wait for it. */
    if (view_count(values) == 1 && !to->view.type.record)
        return task_fill(context, to, leaving.data);
    return submit_read_or_write(context, *to);
}
