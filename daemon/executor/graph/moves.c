/* The tasks that only move elements: copies, fills, reads and writes. */
#include "daemon/executor/graph/graph.h"

static chipd_status dispatch_copy(struct graph *graph, struct task *task, struct queue *queue) {
    if (!task->operands->bytes)
        return CHIPD_OK;
    struct side to = operand_side(&task->operands[0]), from = operand_side(&task->operands[1]);
    TRY(task_transfer(graph, queue, &to, &from, schedule_fence(&graph->schedule)));
    schedule_note(&graph->schedule, NAME_COPY, task->operands->bytes);
    return CHIPD_OK;
}

/* A copy within one memory may go through a temporary one. */
static chipd_status prepare_copy(struct graph *graph, struct task *task) {
    const struct operand *to = &task->operands[0], *from = &task->operands[1];
    return to->storage == from->storage ? storage_make_room(graph, from->bytes) : CHIPD_OK;
}

chipd_status task_copy(struct graph *graph, const struct operand *to, const struct operand *from) {
    struct operand both[] = {*to, *from};
    both[0].writes = true;
    both[1].writes = false;
    TRY(copy_check(&to->view, &from->view));
    return task_submit(
        graph, &(struct task){"copy", both, 2, .prepare = prepare_copy, .dispatch = dispatch_copy});
}

/* ---- Fills ---- */

struct filling {
    struct task task;
    const void *value;
};

static chipd_status fill_dense(struct queue *queue, const struct side *to, const void *value) {
    uint64_t size = type_size(to->view.type);
    return queue->ops->fill(queue->own, to->memory, side_offset(to), view_count(&to->view) * size,
                            value ? value : "", value ? size : 1);
}

/* From one element that is repeated. */
static chipd_status fill_strided(struct graph *graph, struct queue *queue, const struct side *to,
                                 const void *value) {
    static const int64_t nowhere[CHIPD_MAX_RANK];
    struct pool *pool = &queue->context->device_pool;
    struct block *block;
    TRY(pool_take(pool, type_size(to->view.type), queue, &block));
    struct side one = side_in_block(block, to->view.type, &(struct view){.rank = 0});
    struct side repeated = side_in_block(block, to->view.type, &to->view);
    repeated.view.strides = nowhere;
    chipd_status status = fill_dense(queue, &one, value);
    if (!status)
        status = task_transfer(graph, queue, to, &repeated, NULL);
    pool_give(pool, block, queue);
    return status;
}

static chipd_status dispatch_fill(struct graph *graph, struct task *task, struct queue *queue) {
    const void *value = CONTAINER_OF(task, struct filling, task)->value;
    struct side to = operand_side(task->operands);
    if (!task->operands->bytes)
        return CHIPD_OK;
    bool is_aligned = !value || side_offset(&to) % type_size(to.view.type) == 0;
    TRY(task->operands->is_dense && is_aligned ? fill_dense(queue, &to, value)
                                               : fill_strided(graph, queue, &to, value));
    schedule_note(&graph->schedule, NAME_FILL, task->operands->bytes);
    return CHIPD_OK;
}

chipd_status task_fill(struct graph *graph, const struct operand *to, const void *value) {
    struct operand operand = *to;
    struct filling filling = {{"fill", &operand, 1, .dispatch = dispatch_fill}, value};
    return task_submit(graph, &filling.task);
}

/* ---- Reads and writes, which cross in the tensor's own type ---- */

static struct view pinned_view(const struct graph *graph, const struct operand *like) {
    return (struct view){graph->pinned->host, like->view.type, false, like->view.rank,
                         like->view.shape};
}

static chipd_status dispatch_crossing(struct graph *graph, struct task *task, struct queue *queue) {
    const struct operand *operand = task->operands;
    if (!operand->bytes)
        return CHIPD_OK;
    struct side there = operand_side(operand);
    struct side here = side_in_block(graph->pinned, operand->view.type, &operand->view);
    here.host = graph->pinned->host;
    here.memory = queue->context->device->uses_host_memory ? here.memory : NULL;
    TRY(task_transfer(graph, queue, operand->writes ? &there : &here,
                      operand->writes ? &here : &there, &graph->schedule.fence));
    schedule_note(&graph->schedule, operand->writes ? NAME_WRITE : NAME_READ, operand->bytes);
    return CHIPD_OK;
}

static chipd_status cross(struct graph *graph, struct operand operand) {
    return task_submit(graph, &(struct task){operand.writes ? "write" : "read", &operand, 1, true,
                                             .dispatch = dispatch_crossing});
}

chipd_status task_read(struct graph *graph, const struct view *values, const struct operand *from) {
    TRY(copy_check(values, &from->view));
    TRY(storage_pin(graph, from->bytes));
    TRY(cross(graph, *from));
    struct view arrived = pinned_view(graph, from);
    if (from->bytes)
        copy_views(values, &arrived, COPY_IS_LAST);
    return CHIPD_OK;
}

chipd_status task_write(struct graph *graph, const struct operand *to, const struct view *values) {
    TRY(copy_check(&to->view, values));
    TRY(storage_pin(graph, to->bytes));
    struct view leaving = pinned_view(graph, to);
    if (to->bytes)
        copy_views(&leaving, values, COPY_IS_LAST);
    if (view_count(values) == 1 && !to->view.type.record)
        return task_fill(graph, to, leaving.data);
    return cross(graph, *to);
}
