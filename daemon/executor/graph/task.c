/* The way of any task: its edges, its place, its commands. */
#include "daemon/executor/graph/graph.h"

#include <string.h>

struct side operand_side(const struct operand *operand) {
    struct side side = {operand->storage->memory, .view = operand->view, .is_in_use = true};
    side.view.data += operand->storage->offset;
    return side;
}

chipd_status task_transfer(struct graph *graph, struct queue *queue, const struct side *to,
                           const struct side *from, struct fence **done) {
    if (!copy_is_flat(&to->view, &from->view))
        TRY(queue->ops->load_builtins(graph->run->context->device));
    return transfer(queue, to, from, done);
}

chipd_status task_follow(struct graph *graph, task_ref earlier) {
    if (earlier && !schedule_knows(&graph->schedule, earlier))
        return FAIL(CHIPD_ERR_ARGUMENT, "an edge comes from something that is no task of this run");
    if (graph->edge_count == graph->edge_room) {
        size_t room = max_u64(2 * graph->edge_room, 8);
        task_ref *larger = arena_array(&graph->run->op->arena, room, sizeof *larger);
        if (!larger)
            return FAIL_NO_MEMORY();
        if (graph->edges)
            memcpy(larger, graph->edges, graph->edge_count * sizeof *larger);
        graph->edges = larger;
        graph->edge_room = room;
    }
    graph->edges[graph->edge_count++] = earlier;
    return CHIPD_OK;
}

/* No task writes an input of the run. */
static bool is_tracked(const struct operand *operand) {
    return operand->bytes && !operand->storage->is_input;
}

static chipd_status find_edges(struct graph *graph, struct task *task) {
    struct tracker *tracker = &graph->schedule.tracker;
    while (graph->edge_count)
        tracker_follow(tracker, graph->edges[--graph->edge_count]);
    for (struct operand *at = task->operands; at < task->operands + task->count; at++)
        if (is_tracked(at))
            TRY(tracker_touch(tracker, &at->storage->regions, &at->view, at->writes, &at->region));
    return CHIPD_OK;
}

static chipd_status record_uses(struct graph *graph, const struct task *task) {
    task_ref own = graph->public.last_task = graph->schedule.task;
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++) {
        if (!is_tracked(at))
            continue;
        if (at->writes && at->storage->argument)
            TRY(staging_will_write(graph->run, at->storage->argument));
        TRY(tracker_record(&graph->schedule.tracker, at->region, own));
        at->storage->used_tracks |= UINT64_C(1) << task_track(own);
        at->storage->last_use[task_track(own)] = own;
    }
    return CHIPD_OK;
}

static enum task_kind kind_of(const struct graph *graph, const struct task *task) {
    if (!task->is_awaited)
        return TASK_QUEUED;
    const storage *used = task->operands->storage;
    return used->argument && !used->used_tracks && !graph->edge_count ? TASK_APART : TASK_AWAITED;
}

static chipd_status submit_in_place(struct graph *graph, struct task *task) {
    struct schedule *schedule = &graph->schedule;
    struct queue *queue;
    graph->task_at_hand = schedule_next_index(schedule);
    if (task->prepare)
        TRY(task->prepare(graph, task));
    profile_enter(schedule->op->profile, NAME_TRACK);
    enum task_kind kind = kind_of(graph, task);
    TRY(find_edges(graph, task));
    TRY(schedule_begin(schedule, task->name, kind, &queue));
    profile_enter(schedule->op->profile, NAME_DISPATCH);
    chipd_status status = record_uses(graph, task);
    if (!status)
        status = task->dispatch(graph, task, queue);
    TRY(schedule_end(schedule));
    return status || !task->is_awaited
               ? status
               : schedule_wait(schedule, schedule->task, NAME_WAIT_FOR_DATA);
}

// NOLINTBEGIN(misc-no-recursion): as deep as reshapes nest, and as a task has operands

static chipd_status submit_on_copy(struct graph *graph, struct task *task, const storage *reshaped,
                                   storage *copy, struct operand *source) {
    struct operand dense = {copy, source->view, source->bytes, .is_dense = true};
    dense.view.data = VIEW_ORIGIN;
    dense.view.strides = NULL;
    for (struct operand *at = task->operands; at < task->operands + task->count; at++)
        at->storage = at->storage == reshaped ? copy : at->storage;
    TRY(task_copy(graph, &dense, source));
    TRY(task_submit(graph, task));
    return source->writes ? task_copy(graph, source, &dense) : CHIPD_OK;
}

/* The task works on a dense copy, between a task that makes it and one that takes it back. */
static chipd_status submit_reshaped(struct graph *graph, struct task *task,
                                    const storage *reshaped) {
    bool writes = false;
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++)
        writes |= at->storage == reshaped && at->writes;
    struct operand source;
    storage *copy;
    TRY_IN(operand_read(graph, reshaped->source, writes, &source), "a reshaped view's original");
    TRY(storage_allocate(graph, source.bytes, &copy));
    chipd_status status = submit_on_copy(graph, task, reshaped, copy, &source);
    storage_retire(graph, copy);
    return status;
}

chipd_status task_submit(struct graph *graph, struct task *task) {
    for (const struct operand *at = task->operands; at < task->operands + task->count; at++)
        if (at->bytes && at->storage->copies)
            return submit_reshaped(graph, task, at->storage);
    return submit_in_place(graph, task);
}

// NOLINTEND(misc-no-recursion)
