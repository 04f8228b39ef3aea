#include "daemon/executor/graph/orchestration.h"

#include "core/callable/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/graph/arguments.h"
#include "daemon/executor/graph/launch_task.h"
#include "daemon/executor/graph/move_tasks.h"

#include <inttypes.h>
#include <string.h>

/* One run of a composite. It lives in the op's arena. */
struct orchestration {
    chipd_orch public;
    struct op *op;
    struct schedule schedule;
    struct storage_table storages;
    struct argument_table arguments;
    struct task_context tasks;
    struct saved_error error; /* the first; every later call does nothing */
    struct work_item work_item;
    void (*done)(struct stage *, chipd_status);
};

static struct orchestration *self_of(chipd_orch *orch) {
    return CONTAINER_OF(orch, struct orchestration, public);
}

/* end_call() goes back to the orchestration's own code. It keeps the first failure, and returns it.
 */
static chipd_status end_call(struct orchestration *self, chipd_status status) {
    profile_enter(self->op->profile, NAME_ORCHESTRATE);
    if (status)
        error_save(&self->error, status);
    self->public.status = self->error.code;
    return self->public.status;
}

/* CALL() evaluates `work` unless an earlier call has failed, and returns the first failure. */
#define CALL(orch, work) ((orch)->status ? (orch)->status : end_call(self_of(orch), (work)))

/* give_tensor() takes the outcome of making a tensor. After a failure, the tensor is an empty one,
 * which the orchestration can still look at. */
static void give_tensor(chipd_orch *orch, chipd_status status, const char *what,
                        chipd_orch_tensor *out) {
    if (status && status != orch->status) {
        error_prepend("before task %" PRIu64 ", %s", schedule_next_index(&self_of(orch)->schedule),
                      what);
        end_call(self_of(orch), status);
    }
    if (status)
        *out = (chipd_orch_tensor){CHIPD_F32, 1, .element_size = sizeof(float)};
}

/* GIVE_TENSOR() is CALL() for work that makes a tensor. */
#define GIVE_TENSOR(orch, what, out, work) \
    give_tensor(orch, (orch)->status ? (orch)->status : (work), what, out)

/* ---- Arguments and children ---- */

static void get_tensor(chipd_orch *orch, const char *name, size_t position,
                       chipd_orch_tensor *out) {
    memset(out, 0, sizeof *out);
    give_tensor(orch,
                CALL(orch, argument_get_tensor(&self_of(orch)->arguments, name, position, out)), "",
                out);
}

static chipd_status get_scalar(chipd_orch *orch, const char *name, size_t position,
                               chipd_dtype dtype, void *out) {
    struct scalar value = {.bytes = {0}};
    CALL(orch, argument_get_scalar(&self_of(orch)->arguments, name, position, dtype, &value));
    memcpy(out, value.bytes, dtype ? chipd_dtype_size(dtype) : sizeof value.word);
    return orch->status;
}

static chipd_status get_struct(chipd_orch *orch, const char *name, size_t position, void *out,
                               size_t size) {
    memset(out, 0, size);
    return CALL(orch, argument_get_struct(&self_of(orch)->arguments, name, position, out, size));
}

static const chipd_callable *callable_of(chipd_orch *orch) {
    return self_of(orch)->op->program->callable;
}

static int32_t get_child_named(chipd_orch *orch, const char *name) {
    int32_t id = 0;
    CALL(orch, program_find_child(self_of(orch)->op->program, name ? name : "", &id));
    return id;
}

static const char *get_child_name(chipd_orch *orch, int32_t id) {
    size_t index = 0;
    if (callable_find_child(callable_of(orch), id, &index) != CHIPD_OK)
        return NULL;
    return callable_of(orch)->info.children[index].name;
}

/* ---- Views and intermediates ---- */

static void slice(chipd_orch *orch, const chipd_orch_tensor *of, const chipd_orch_range *ranges,
                  size_t count, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a slice", out,
                tensor_slice(&self_of(orch)->storages, of, ranges, count, out));
}

static void transpose(chipd_orch *orch, const chipd_orch_tensor *of, const uint32_t *axes,
                      chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a transpose", out,
                tensor_transpose(&self_of(orch)->storages, of, axes, out));
}

static void reshape(chipd_orch *orch, const chipd_orch_tensor *of, uint32_t rank,
                    const int64_t *shape, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "a reshape", out,
                tensor_reshape(&self_of(orch)->storages, of, rank, shape, out));
}

static void element(chipd_orch *orch, const chipd_orch_tensor *of, int64_t index,
                    chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "an element", out, tensor_element(&self_of(orch)->storages, of, index, out));
}

/* clear() fills a new intermediate with zeros. That is a task, but the orchestration does not mean
 * it by its last task, and its explicit edges are not for it. */
static chipd_status clear(struct orchestration *self, const chipd_orch_tensor *tensor) {
    struct operand all;
    TRY(operand_from_tensor(&self->storages, tensor, true, &all));
    chipd_orch_task last = self->tasks.last_task;
    size_t edges = self->tasks.edge_count;
    self->tasks.edge_count = 0;
    chipd_status status = all.bytes ? task_fill(&self->tasks, &all, NULL) : CHIPD_OK;
    self->tasks.edge_count = edges;
    self->tasks.last_task = last;
    return status;
}

static chipd_status make_intermediate(struct orchestration *self, struct type type, uint32_t rank,
                                      const int64_t *shape, uint32_t flags,
                                      chipd_orch_tensor *out) {
    uint64_t bytes;
    storage *made;
    profile_enter(self->op->profile, NAME_CHECK);
    TRY(type_tensor_bytes(type, rank, shape, &bytes));
    if (flags & ~CHIPD_NO_ZERO)
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", flags);
    TRY(storage_allocate(&self->storages, bytes, &made));
    storage_add_to_scope(&self->storages, made);
    tensor_make_dense(&self->storages, made, type, rank, shape, out);
    if (!(flags & CHIPD_NO_ZERO))
        TRY(clear(self, out));
    return end_call(self, CHIPD_OK);
}

static void allocate(chipd_orch *orch, chipd_dtype dtype, const chipd_record *record, uint32_t rank,
                     const int64_t *shape, uint32_t flags, chipd_orch_tensor *out) {
    GIVE_TENSOR(orch, "an intermediate", out,
                make_intermediate(self_of(orch),
                                  (struct type){dtype, dtype == CHIPD_RECORD ? record : NULL}, rank,
                                  shape, flags, out));
}

static chipd_status begin_scope(chipd_orch *orch) {
    storage_scope_begin(&self_of(orch)->storages);
    return orch->status;
}

static chipd_status end_scope(chipd_orch *orch) {
    return CALL(orch, storage_scope_end(&self_of(orch)->storages));
}

/* ---- Tasks ---- */

static struct orchestration *begin_task(chipd_orch *orch) {
    struct orchestration *self = self_of(orch);
    profile_enter(self->op->profile, NAME_CHECK);
    self->tasks.current_index = schedule_next_index(&self->schedule);
    return self;
}

/* end_task() names the task in its error. A cancellation or a deadline is not the doing of the task
 * that happens to meet it. */
static chipd_status end_task(struct orchestration *self, const char *name, chipd_status status) {
    self->public.last_task = self->tasks.last_task;
    bool is_own_failure = status && status != self->op->stop;
    if (is_own_failure && name)
        error_prepend("task %" PRIu64 " (%s)", self->tasks.current_index, name);
    else if (is_own_failure)
        error_prepend("task %" PRIu64, self->tasks.current_index);
    return end_call(self, status);
}

static chipd_status submit(chipd_orch *orch, int32_t child, const chipd_launch *launch,
                           const chipd_orch_arg *arguments, size_t count) {
    if (orch->status)
        return orch->status;
    struct orchestration *self = begin_task(orch);
    size_t index = 0;
    chipd_status status = callable_find_child(callable_of(orch), child, &index);
    if (status)
        return end_task(self, NULL, status);
    return end_task(self, program_kernel_name(self->op->program, index),
                    task_launch(&self->tasks, index, launch, arguments, count));
}

static chipd_status copy_tensors(struct orchestration *self, const chipd_orch_tensor *destination,
                                 const chipd_orch_tensor *source) {
    struct operand to, from;
    TRY_IN(operand_from_tensor(&self->storages, destination, true, &to), "the destination");
    TRY_IN(operand_from_tensor(&self->storages, source, false, &from), "the source");
    return task_copy(&self->tasks, &to, &from);
}

static chipd_status fill_tensor(struct orchestration *self, const chipd_orch_tensor *tensor,
                                const chipd_orch_arg *given) {
    struct operand to;
    struct scalar value;
    TRY(operand_from_tensor(&self->storages, tensor, true, &to));
    if (given->tag != CHIPD_SCALAR || given->dtype == CHIPD_RECORD)
        return FAIL(CHIPD_ERR_ARGUMENT, "the value must be a number");
    TRY(scalar_from_orch_arg(given, &value));
    if (to.view.type.record && value.word)
        return FAIL(CHIPD_ERR_ARGUMENT, "records can be filled only with 0");
    if (to.view.type.record)
        return task_fill(&self->tasks, &to, NULL);
    TRY(scalar_convert(&value, to.view.type.dtype, &value));
    return task_fill(&self->tasks, &to, value.bytes);
}

static chipd_status move_values(struct orchestration *self, const chipd_orch_tensor *tensor,
                                bool writes, chipd_dtype dtype, void *values, size_t count) {
    struct operand operand;
    TRY(operand_from_tensor(&self->storages, tensor, writes, &operand));
    struct view host = {.data = values,
                        .type = {dtype, dtype == CHIPD_RECORD ? tensor->record : NULL},
                        .rank = tensor->rank,
                        .shape = tensor->shape};
    TRY(view_measure(&host, &(struct extent){0}));
    if (count != view_count(&host))
        return FAIL(CHIPD_ERR_ARGUMENT, "the tensor has %" PRIu64 " elements, not %zu",
                    view_count(&host), count);
    return writes ? task_write(&self->tasks, &operand, &host)
                  : task_read(&self->tasks, &host, &operand);
}

/* TASK() is CALL() for a function that submits a task. */
#define TASK(orch, name, work, ...)  \
    ((orch)->status ? (orch)->status \
                    : end_task(self_of(orch), name, work(begin_task(orch), __VA_ARGS__)))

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
    chipd_status status = TASK(orch, "read", move_values, from, false, dtype, values, count);
    /* An orchestration that goes on after the failure reads zeros. */
    if (status && values) {
        bool has_records = dtype == CHIPD_RECORD && from && from->record;
        size_t size = has_records ? from->element_size : chipd_dtype_size(dtype);
        memset(values, 0, count * size);
    }
    return status;
}

static chipd_status write_values(chipd_orch *orch, const chipd_orch_tensor *to, chipd_dtype dtype,
                                 const void *values, size_t count) {
    return TASK(orch, "write", move_values, to, true, dtype, (void *)values, count);
}

static chipd_status after(chipd_orch *orch, chipd_orch_task task) {
    return CALL(orch, task_add_edge(&self_of(orch)->tasks, task));
}

/* ---- Messages ---- */

__attribute__((format(printf, 2, 0))) static void log_line(chipd_orch *orch, const char *format,
                                                           va_list values) {
    printed_text_add_line(&self_of(orch)->op->printed, &self_of(orch)->op->arena, format, values);
}

__attribute__((format(printf, 2, 0))) static chipd_status fail(chipd_orch *orch, const char *format,
                                                               va_list values) {
    error_set_list(format, values);
    return end_call(self_of(orch), CHIPD_ERR_RUN);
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

static chipd_status orchestrate(struct orchestration *self) {
    struct op *op = self->op;
    TRY(schedule_open(&self->schedule, op, self->public.queues));
    TRY(op_check_stopped(op));
    TRY(argument_table_init(&self->arguments, self->tasks.stage, &self->storages));
    self->public.tensor_count = self->arguments.tensor_count;
    self->public.scalar_count = self->arguments.scalar_count;
    atomic_store_explicit(&op->entry->busy_since, 0, memory_order_relaxed);
    crash_set_site(SITE_ORCHESTRATION, op->number);
    int result = op->program->orchestration.entry(&self->public);
    return result ? FAIL(CHIPD_ERR_RUN, "the orchestration returned %d", result) : CHIPD_OK;
}

/* orchestrate_on_thread() reports no failure to the pool, since the op's own end checks the device.
 */
static chipd_status orchestrate_on_thread(struct work_item *work_item) {
    struct orchestration *self = CONTAINER_OF(work_item, struct orchestration, work_item);
    profile_enter(self->op->profile, NAME_ORCHESTRATE);
    end_call(self, orchestrate(self));
    error_save(&self->error, schedule_close(&self->schedule));
    profile_enter(self->op->profile, NAME_DOWNLOAD);
    if (!self->schedule.fault.code) {
        storage_table_release(&self->storages);
        schedule_release(&self->schedule);
    }
    return CHIPD_OK;
}

static void finish(struct work_item *work_item) {
    struct orchestration *self = CONTAINER_OF(work_item, struct orchestration, work_item);
    struct stage *stage = self->tasks.stage;
    if (self->schedule.fault.code)
        event_fault_and_exit(error_restore(&self->schedule.fault));
    chipd_status status = error_restore(&self->error);
    error_clear(&self->error);
    /* If the schedule has opened, all commands so far have run, and only downloads can follow. */
    bool has_opened = self->schedule.streams[0] != NULL;
    self->op->has_commands = !has_opened || (!status && stage->downloads);
    self->done(stage, status);
}

static uint32_t choose_width(const struct op *op, const struct device *device) {
    /* With one stream, what the kernels print comes in order. */
    if (op->program->prints)
        return 1;
    return op->request->run->queues ? op->request->run->queues : device->usual_queues;
}

chipd_status orchestration_start(struct thread_pool *threads, struct stage *stage,
                                 void (*done)(struct stage *, chipd_status)) {
    struct op *op = stage->run->op;
    struct orchestration *self = arena_alloc(&op->arena, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    const struct device *device = stage->run->context->device;
    uint32_t block_dim = stage->run->launch.block_dim;
    *self = (struct orchestration){
        .public = {.api = &api,
                   .block_dim = block_dim ? block_dim : device->info->compute_units,
                   .queues = choose_width(op, device),
                   .profile = op->request->run->profile},
        .op = op,
        .tasks = {.op = op,
                  .stage = stage,
                  .schedule = &self->schedule,
                  .storages = &self->storages},
        .work_item = {.work = orchestrate_on_thread, .done = finish},
        .done = done,
    };
    storage_table_init(&self->storages, &self->schedule, op);
    thread_pool_start(threads, &self->work_item);
    return CHIPD_OK;
}
