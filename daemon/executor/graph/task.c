#include "daemon/executor/graph/task.h"

#include <string.h>

struct side operand_side(const struct operand *operand) {
    struct side side = {operand->storage->memory, .view = operand->view, .is_in_use = true};
    side.view.data += operand->storage->offset;
    return side;
}

chipd_status task_transfer(const struct encoder *encoder, const struct side *to,
                           const struct side *from, struct fence **done) {
    struct device *device = encoder->queue->context->device;
    if (!copy_is_flat(&to->view, &from->view))
        TRY(device->ops->load_builtins(device));
    return transfer(encoder, to, from, done);
}

/* ---- Edges ---- */

chipd_status task_add_edge(struct task_context *context, task_ref earlier) {
    if (earlier && !schedule_has_task(context->schedule, earlier))
        return FAIL(CHIPD_ERR_ARGUMENT, "an edge comes from something that is no task of this run");
    if (context->edge_count == context->edge_capacity) {
        size_t capacity = max_u64(2 * context->edge_capacity, 8);
        task_ref *larger = arena_array(&context->op->arena, capacity, sizeof *larger);
        if (!larger)
            return FAIL_NO_MEMORY();
        if (context->edges)
            memcpy(larger, context->edges, context->edge_count * sizeof *larger);
        context->edges = larger;
        context->edge_capacity = capacity;
    }
    context->edges[context->edge_count++] = earlier;
    return CHIPD_OK;
}

/* is_tracked() says whether the operand can make an edge. No task writes an input of the run. */
static bool is_tracked(const struct operand *operand) {
    return operand->bytes && !operand->storage->is_input;
}

static chipd_status find_edges(struct task_context *context, struct task *task) {
    struct tracker *tracker = &context->schedule->tracker;
    while (context->edge_count)
        tracker_follow(tracker, context->edges[--context->edge_count]);
    for (struct operand *at = task->operands; at < task->operands + task->count; at++)
        if (is_tracked(at))
            TRY(tracker_touch(tracker, &at->storage->regions, &at->view, at->writes, &at->region));
    return CHIPD_OK;
}

static chipd_status record_uses(struct task_context *context, const struct task *task) {
    task_ref own = context->schedule->task;
    context->last_task = own;
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++) {
        if (!is_tracked(at))
            continue;
        if (at->writes && at->storage->kind == STORAGE_ARGUMENT)
            TRY(stage_will_write(context->stage, at->storage->argument));
        TRY(tracker_record(&context->schedule->tracker, at->region, own));
        storage_note_use(at->storage, own);
    }
    return CHIPD_OK;
}

/* ---- Submitting ---- */

static enum task_wait wait_for(const struct task_context *context, const struct task *task) {
    if (!task->is_awaited)
        return TASK_NOT_AWAITED;
    assert(task->count == 1);
    const storage *used = task->operands->storage;
    bool is_alone = used->kind == STORAGE_ARGUMENT && !used->used_streams && !context->edge_count;
    return is_alone ? TASK_AWAITED_ALONE : TASK_AWAITED;
}

/* submit_in_place() submits a task whose operands all have memory. */
static chipd_status submit_in_place(struct task_context *context, struct task *task) {
    struct schedule *schedule = context->schedule;
    struct encoder encoder;
    context->current_index = schedule_next_index(schedule);
    if (task->prepare)
        TRY(task->prepare(context, task));
    profile_enter(schedule->op->profile, NAME_TRACK);
    enum task_wait wait = wait_for(context, task);
    TRY(find_edges(context, task));
    TRY(schedule_begin_task(schedule, task->name, wait, &encoder));
    profile_enter(schedule->op->profile, NAME_DISPATCH);
    chipd_status status = record_uses(context, task);
    if (!status)
        status = task->encode(context, task, &encoder);
    TRY(schedule_end_task(schedule));
    if (status || !task->is_awaited)
        return status;
    return schedule_wait(schedule, schedule->task, NAME_WAIT_FOR_DATA);
}

/* ---- Copies and reshaped views ---- */

static chipd_status encode_copy(struct task_context *context, struct task *task,
                                const struct encoder *encoder) {
    if (!task->operands->bytes)
        return CHIPD_OK;
    struct side to = operand_side(&task->operands[0]), from = operand_side(&task->operands[1]);
    TRY(task_transfer(encoder, &to, &from, schedule_fence(context->schedule)));
    schedule_note(context->schedule, NAME_COPY, task->operands->bytes);
    return CHIPD_OK;
}

/* prepare_copy() makes room, since a copy within one memory may go through a temporary one. */
static chipd_status prepare_copy(struct task_context *context, struct task *task) {
    const struct operand *to = &task->operands[0], *from = &task->operands[1];
    return to->storage == from->storage ? storage_table_make_room(context->storages, from->bytes)
                                        : CHIPD_OK;
}

// NOLINTBEGIN(misc-no-recursion): as deep as reshapes nest, and as a task has operands

chipd_status task_copy(struct task_context *context, const struct operand *to,
                       const struct operand *from) {
    struct operand both[] = {*to, *from};
    both[0].writes = true;
    both[1].writes = false;
    TRY(copy_check(&to->view, &from->view));
    struct task task = {.name = "copy",
                        .operands = both,
                        .count = COUNT_OF(both),
                        .prepare = prepare_copy,
                        .encode = encode_copy};
    return task_submit(context, &task);
}

static chipd_status submit_on_copy(struct task_context *context, struct task *task,
                                   const storage *reshaped, storage *copy, struct operand *source) {
    struct operand dense = {copy, source->view, source->bytes, .is_dense = true};
    dense.view.data = VIEW_ORIGIN;
    dense.view.strides = NULL;
    for (struct operand *at = task->operands; at < task->operands + task->count; at++)
        if (at->storage == reshaped)
            at->storage = copy;
    TRY(task_copy(context, &dense, source));
    TRY(task_submit(context, task));
    return source->writes ? task_copy(context, source, &dense) : CHIPD_OK;
}

/* submit_reshaped() lets the task work on a dense copy of a reshaped view. One task before it makes
 * that copy, and one after it copies it back if it is written. */
static chipd_status submit_reshaped(struct task_context *context, struct task *task,
                                    const storage *reshaped) {
    bool writes = false;
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++)
        writes |= at->storage == reshaped && at->writes;
    struct operand source;
    storage *copy;
    TRY_IN(operand_from_tensor(context->storages, reshaped->source, writes, &source),
           "a reshaped view's original");
    TRY(storage_allocate(context->storages, source.bytes, &copy));
    chipd_status status = submit_on_copy(context, task, reshaped, copy, &source);
    storage_retire(context->storages, copy);
    return status;
}

chipd_status task_submit(struct task_context *context, struct task *task) {
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++)
        if (at->bytes && at->storage->kind == STORAGE_RESHAPED)
            return submit_reshaped(context, task, at->storage);
    return submit_in_place(context, task);
}

// NOLINTEND(misc-no-recursion)
