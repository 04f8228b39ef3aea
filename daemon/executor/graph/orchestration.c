/* The table of calls that an orchestration gets, and the thread that it runs on. */
#include "daemon/executor/graph/orchestration.h"

#include "core/callable/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/graph/graph.h"

#include <inttypes.h>
#include <string.h>

static struct graph *graph_of(chipd_orch *orch) {
    return CONTAINER_OF(orch, struct graph, public);
}

static chipd_status conclude(struct graph *graph, chipd_status status) {
    profile_enter(graph->run->op->profile, NAME_ORCHESTRATE);
    if (status)
        error_save(&graph->error, status);
    return graph->public.status = graph->error.code;
}

/* Does nothing after a failure, and keeps the first. */
#define CALL(orch, work) ((orch)->status ? (orch)->status : conclude(graph_of(orch), (work)))

static void give_tensor(chipd_orch *orch, chipd_status status, const char *what,
                        chipd_orch_tensor *out) {
    if (status && status != orch->status) {
        error_prepend("before task %" PRIu64 ", %s", schedule_next_index(&graph_of(orch)->schedule),
                      what);
        conclude(graph_of(orch), status);
    }
    if (status)
        *out = (chipd_orch_tensor){CHIPD_F32, 1, .element_size = sizeof(float)};
}
#define GIVE_TENSOR(orch, what, out, work) \
    give_tensor(orch, (orch)->status ? (orch)->status : (work), what, out)

/* ---- Arguments and children ---- */

static void get_tensor(chipd_orch *orch, const char *name, size_t position,
                       chipd_orch_tensor *out) {
    memset(out, 0, sizeof *out);
    give_tensor(orch, CALL(orch, argument_tensor(graph_of(orch), name, position, out)), "", out);
}

static chipd_status get_scalar(chipd_orch *orch, const char *name, size_t position,
                               chipd_dtype dtype, void *out) {
    struct scalar value = {.bytes = {0}};
    CALL(orch, argument_scalar(graph_of(orch)->run, name, position, dtype, &value));
    memcpy(out, value.bytes, dtype ? chipd_dtype_size(dtype) : sizeof value.word);
    return orch->status;
}

static chipd_status get_struct(chipd_orch *orch, const char *name, size_t position, void *out,
                               size_t size) {
    memset(out, 0, size);
    return CALL(orch, argument_struct(graph_of(orch)->run, name, position, out, size));
}

static const chipd_callable *callable_of(chipd_orch *orch) {
    return graph_of(orch)->run->op->program->callable;
}

static int32_t get_child_named(chipd_orch *orch, const char *name) {
    int32_t id = 0;
    CALL(orch, program_find_child(graph_of(orch)->run->op->program, name ? name : "", &id));
    return id;
}

static const char *get_child_name(chipd_orch *orch, int32_t id) {
    size_t index = 0;
    return callable_find_child(callable_of(orch), id, &index)
               ? NULL
               : callable_of(orch)->info.children[index].name;
}

/* ---- Views and intermediates ---- */

static void slice(chipd_orch *orch, const chipd_orch_tensor *of, const chipd_orch_range *ranges,
                  size_t count, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a slice", out, tensor_slice(graph_of(orch), of, ranges, count, out));
}

static void transpose(chipd_orch *orch, const chipd_orch_tensor *of, const uint32_t *axes,
                      chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a transpose", out, tensor_transpose(graph_of(orch), of, axes, out));
}

static void reshape(chipd_orch *orch, const chipd_orch_tensor *of, uint32_t rank,
                    const int64_t *shape, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a reshape", out, tensor_reshape(graph_of(orch), of, rank, shape, out));
}

static void element(chipd_orch *orch, const chipd_orch_tensor *of, int64_t index,
                    chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "an element", out, tensor_element(graph_of(orch), of, index, out));
}

/* It is a task, but not the one that the orchestration means by its last or its next. */
static chipd_status clear(struct graph *graph, const chipd_orch_tensor *tensor) {
    struct operand all;
    TRY(operand_read(graph, tensor, true, &all));
    chipd_orch_task last = graph->public.last_task;
    size_t edges = graph->edge_count;
    graph->edge_count = 0;
    chipd_status status = all.bytes ? task_fill(graph, &all, NULL) : CHIPD_OK;
    graph->edge_count = edges;
    graph->public.last_task = last;
    return status;
}

static chipd_status make_intermediate(struct graph *graph, struct type type, uint32_t rank,
                                      const int64_t *shape, uint32_t flags,
                                      chipd_orch_tensor *out) {
    uint64_t bytes;
    storage *made;
    profile_enter(graph->run->op->profile, NAME_CHECK);
    TRY(type_tensor_bytes(type, rank, shape, &bytes));
    if (flags & ~CHIPD_NO_ZERO)
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", flags);
    TRY(storage_allocate(graph, bytes, &made));
    storage_add_to_scope(graph, made);
    tensor_make_dense(graph, made, type, rank, shape, out);
    if (!(flags & CHIPD_NO_ZERO))
        TRY(clear(graph, out));
    return conclude(graph, CHIPD_OK);
}

static void allocate(chipd_orch *orch, chipd_dtype dtype, const chipd_record *record, uint32_t rank,
                     const int64_t *shape, uint32_t flags, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "an intermediate", out,
                make_intermediate(graph_of(orch),
                                  (struct type){dtype, dtype == CHIPD_RECORD ? record : NULL}, rank,
                                  shape, flags, out));
}

static chipd_status begin_scope(chipd_orch *orch) {
    graph_of(orch)->scope++;
    return orch->status;
}

static chipd_status end_scope(chipd_orch *orch) {
    return CALL(orch, scope_end(graph_of(orch)));
}

/* ---- Tasks ---- */

static struct graph *begin_task(chipd_orch *orch) {
    struct graph *graph = graph_of(orch);
    profile_enter(graph->run->op->profile, NAME_CHECK);
    graph->task_at_hand = schedule_next_index(&graph->schedule);
    return graph;
}

/* A cancellation or a deadline is not the doing of the task that happens to meet it. */
static chipd_status end_task(struct graph *graph, const char *name, chipd_status status) {
    if (status && status != graph->run->op->stop)
        error_prepend("task %" PRIu64 "%s%s%s", graph->task_at_hand, name ? " (" : "",
                      name ? name : "", name ? ")" : "");
    return conclude(graph, status);
}

static chipd_status submit(chipd_orch *orch, int32_t child, const chipd_launch *launch,
                           const chipd_orch_arg *arguments, size_t count) {
    if (orch->status)
        return orch->status;
    struct graph *graph = begin_task(orch);
    size_t index = 0;
    chipd_status status = callable_find_child(callable_of(orch), child, &index);
    if (status)
        return end_task(graph, NULL, status);
    return end_task(graph, program_kernel_name(graph->run->op->program, index),
                    task_launch(graph, index, launch, arguments, count));
}

static chipd_status copy_tensors(struct graph *graph, const chipd_orch_tensor *destination,
                                 const chipd_orch_tensor *source) {
    struct operand to, from;
    TRY_IN(operand_read(graph, destination, true, &to), "the destination");
    TRY_IN(operand_read(graph, source, false, &from), "the source");
    return task_copy(graph, &to, &from);
}

static chipd_status fill_tensor(struct graph *graph, const chipd_orch_tensor *tensor,
                                const chipd_orch_arg *given) {
    struct operand to;
    struct scalar value;
    TRY(operand_read(graph, tensor, true, &to));
    if (given->tag != CHIPD_SCALAR || given->dtype == CHIPD_RECORD)
        return FAIL(CHIPD_ERR_ARGUMENT, "the value must be a number");
    TRY(scalar_from_arg(given, &value));
    if (to.view.type.record)
        return value.word ? FAIL(CHIPD_ERR_ARGUMENT, "records can be filled only with 0")
                          : task_fill(graph, &to, NULL);
    TRY(scalar_convert(&value, to.view.type.dtype, &value));
    return task_fill(graph, &to, value.bytes);
}

static chipd_status move_values(struct graph *graph, const chipd_orch_tensor *tensor, bool writes,
                                chipd_dtype dtype, void *values, size_t count) {
    struct operand operand;
    TRY(operand_read(graph, tensor, writes, &operand));
    struct view host = {values,
                        {dtype, dtype == CHIPD_RECORD ? tensor->record : NULL},
                        false,
                        tensor->rank,
                        tensor->shape};
    TRY(view_measure(&host, &(struct extent){0}));
    if (count != view_count(&host))
        return FAIL(CHIPD_ERR_ARGUMENT, "the tensor has %" PRIu64 " elements, not %zu",
                    view_count(&host), count);
    return writes ? task_write(graph, &operand, &host) : task_read(graph, &host, &operand);
}

#define TASK(orch, name, work, ...)  \
    ((orch)->status ? (orch)->status \
                    : end_task(graph_of(orch), name, work(begin_task(orch), __VA_ARGS__)))

static chipd_status copy(chipd_orch *orch, const chipd_orch_tensor *to,
                         const chipd_orch_tensor *from) {
    return TASK(orch, "copy", copy_tensors, to, from);
}

static chipd_status fill(chipd_orch *orch, const chipd_orch_tensor *to,
                         const chipd_orch_arg *value) {
    return TASK(orch, "fill", fill_tensor, to, value);
}

static chipd_status read_values(chipd_orch *orch, const chipd_orch_tensor *from, chipd_dtype dtype,
                                void *values, size_t count) {
    if (TASK(orch, "read", move_values, from, false, dtype, values, count) && values)
        memset(values, 0,
               count * (dtype == CHIPD_RECORD && from && from->record ? from->element_size
                                                                      : chipd_dtype_size(dtype)));
    return orch->status;
}

static chipd_status write_values(chipd_orch *orch, const chipd_orch_tensor *to, chipd_dtype dtype,
                                 const void *values, size_t count) {
    return TASK(orch, "write", move_values, to, true, dtype, (void *)values, count);
}

static chipd_status after(chipd_orch *orch, chipd_orch_task task) {
    return CALL(orch, task_follow(graph_of(orch), task));
}

/* ---- Messages ---- */

__attribute__((format(printf, 2, 0))) static void log_line(chipd_orch *orch, const char *format,
                                                           va_list values) {
    printed_text_add_line(&graph_of(orch)->run->op->printed, &graph_of(orch)->run->op->arena,
                          format, values);
}

__attribute__((format(printf, 2, 0))) static chipd_status fail(chipd_orch *orch, const char *format,
                                                               va_list values) {
    error_set_list(format, values);
    return conclude(graph_of(orch), CHIPD_ERR_RUN);
}

static const struct chipd_orch_api api = {
    .tensor = get_tensor,
    .scalar = get_scalar,
    .structure = get_struct,
    .child_named = get_child_named,
    .child_name = get_child_name,
    .slice = slice,
    .transpose = transpose,
    .reshape = reshape,
    .element = element,
    .alloc = allocate,
    .scope_begin = begin_scope,
    .scope_end = end_scope,
    .submit = submit,
    .copy = copy,
    .fill = fill,
    .read = read_values,
    .write = write_values,
    .after = after,
    .log = log_line,
    .fail = fail,
};

/* ---- The thread ---- */

static chipd_status orchestrate(struct graph *graph) {
    struct op *op = graph->run->op;
    TRY(schedule_open(&graph->schedule, op, graph->public.queues));
    TRY(op_check_stopped(op));
    TRY(arguments_adopt(graph));
    atomic_store_explicit(&op->entry->busy_since, 0, memory_order_relaxed);
    crash_set_site(SITE_ORCHESTRATION, op->number);
    int result = op->program->orchestration.entry(&graph->public);
    return result ? FAIL(CHIPD_ERR_RUN, "the orchestration returned %d", result) : CHIPD_OK;
}

/* The op's own end checks the device after a failure, so this reports none. */
static chipd_status orchestrate_on_thread(struct work_item *work_item) {
    struct graph *graph = CONTAINER_OF(work_item, struct graph, work_item);
    profile_enter(graph->run->op->profile, NAME_ORCHESTRATE);
    conclude(graph, orchestrate(graph));
    error_save(&graph->error, schedule_close(&graph->schedule));
    profile_enter(graph->run->op->profile, NAME_DOWNLOAD);
    if (!graph->schedule.fault.code)
        storage_release_all(graph);
    return CHIPD_OK;
}

static void finish(struct work_item *work_item) {
    struct graph *graph = CONTAINER_OF(work_item, struct graph, work_item);
    struct run *run = graph->run;
    if (graph->schedule.fault.code)
        event_fault_and_exit(error_restore(&graph->schedule.fault));
    chipd_status status = error_restore(&graph->error);
    error_clear(&graph->error);
    /* All that has been queued so far has run. */
    run->op->has_commands = !graph->schedule.tracks[0] || (!status && run->downloads);
    graph->done(run, status);
}

chipd_status orchestration_start(struct run *run, void (*done)(struct run *, chipd_status)) {
    struct graph *graph = arena_alloc(&run->op->arena, sizeof *graph);
    if (!graph)
        return FAIL_NO_MEMORY();
    const struct device *device = run->context->device;
    const Chipd__Run *message = run->op->request->run;
    uint32_t block_dim = run->launch.block_dim;
    /* So that what its kernels print comes in order. */
    uint32_t queues = run->op->program->prints ? 1 : message->queues;
    *graph = (struct graph){
        .public = {.api = &api,
                   .block_dim = block_dim ? block_dim : device->info->compute_units,
                   .queues = queues ? queues : device->usual_queues,
                   .profile = message->profile},
        .run = run,
        .work_item = {.work = orchestrate_on_thread, .done = finish},
        .done = done,
    };
    list_init(&graph->scoped);
    list_init(&graph->retired);
    list_init(&graph->spare);
    thread_pool_start(run->orchestrators, &graph->work_item);
    return CHIPD_OK;
}
