/* The worker's side of <chipd/orchestration.h>. While the function runs, its thread has the run and
 * the op's arenas to itself. */
#include "core/callable.h"
#include "core/clock.h"
#include "core/dtype.h"
#include "daemon/executor/run.h"

#include <inttypes.h>

/* An orchestration stays at most twice this many tasks ahead of the device. */
#define WINDOW_TASKS 1024
#define WINDOW_POLL_NS (50 * NS_PER_US)

struct tensor {
    chipd_orch_tensor public;
    const struct orchestration *owner;
    struct device_argument on_device;
    bool is_input; /* of the run, so not to be written */
    bool is_null;
};

struct orchestration {
    chipd_orch public;
    struct run *run;
    struct tensor *tensors;   /* one for each of the run's arguments */
    struct list blocks;       /* of intermediates */
    uint64_t tasks, launches; /* a task with an empty grid launches nothing */
    struct fence *window;
    struct saved_error error;
    struct errand errand;
    void (*done)(struct run *, chipd_status);
};

static const chipd_orch_tensor stand_in = {CHIPD_F32, 1, (const int64_t[CHIPD_MAX_RANK]){0}, 0,
                                           sizeof(float)};

static struct orchestration *orchestration_of(chipd_orch *public) {
    return CONTAINER_OF(public, struct orchestration, public);
}

/* Names and positions are the signature's if there is one, else those that the caller gave. */
static chipd_status find_argument(const struct run *run, bool tensor, const char *name,
                                  size_t position, size_t *index) {
    const chipd_signature *signature = run->op->program->signature;
    const char *kind = tensor ? "tensor" : "scalar";
    size_t seen = 0;
    for (size_t at = 0; at < run->count; at++) {
        *index = run->order[at];
        if (is_tensor(run->arguments[*index].tag) != tensor)
            continue;
        const char *own = signature ? signature->parameters[at].name : run->arguments[*index].name;
        if (name ? own && strcmp(own, name) == 0 : seen == position)
            return CHIPD_OK;
        seen++;
    }
    if (name)
        return FAIL(CHIPD_ERR_ARGUMENT, "the orchestration wants a %s named '%s'", kind, name);
    return FAIL(CHIPD_ERR_ARGUMENT,
                "the orchestration wants the %s at index %zu, and the run has %zu", kind, position,
                seen);
}

static const chipd_orch_tensor *get_tensor(chipd_orch *public, const char *name, size_t position) {
    struct orchestration *self = orchestration_of(public);
    size_t index = 0;
    if (self->error.code ||
        error_save(&self->error, find_argument(self->run, true, name, position, &index)))
        return &stand_in;
    return &self->tensors[index].public;
}

static chipd_status read_scalar(const struct run *run, const char *name, size_t position,
                                chipd_dtype dtype, struct scalar *value) {
    size_t index = 0;
    TRY(find_argument(run, false, name, position, &index));
    const struct argument *argument = &run->arguments[index];
    if (dtype || argument->value.dtype == CHIPD_RECORD)
        TRY_IN(scalar_convert(value, dtype ? dtype : CHIPD_U64, &argument->value), "argument %s",
               ARGUMENT_LABEL(name ? name : argument->name, index));
    else
        value->word = argument->value.word;
    return CHIPD_OK;
}

static chipd_status get_scalar(chipd_orch *public, const char *name, size_t position,
                               chipd_dtype dtype, void *out) {
    struct orchestration *self = orchestration_of(public);
    struct scalar value = {.bytes = {0}};
    if (!self->error.code)
        error_save(&self->error, read_scalar(self->run, name, position, dtype, &value));
    memcpy(out, value.bytes, dtype ? chipd_dtype_size(dtype) : sizeof value.word);
    return self->error.code;
}

static chipd_status read_struct(const struct run *run, const char *name, size_t position, void *out,
                                size_t size) {
    size_t index = 0;
    TRY(find_argument(run, false, name, position, &index));
    const struct argument *argument = &run->arguments[index];
    if (argument->value.dtype != CHIPD_RECORD || scalar_size(&argument->value) != size)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "argument %s is a %s of %zu bytes, and the orchestration wants a struct of %zu",
                    ARGUMENT_LABEL(name ? name : argument->name, index),
                    argument->type.record ? "record" : "number", scalar_size(&argument->value),
                    size);
    memcpy(out, scalar_bytes(&argument->value), size);
    return CHIPD_OK;
}

static chipd_status get_struct(chipd_orch *public, const char *name, size_t position, void *out,
                               size_t size) {
    struct orchestration *self = orchestration_of(public);
    memset(out, 0, size);
    if (!self->error.code)
        error_save(&self->error, read_struct(self->run, name, position, out, size));
    return self->error.code;
}

static chipd_status back_with_memory(struct orchestration *self, struct tensor *tensor,
                                     uint64_t bytes, bool zeroed) {
    struct executor *executor = self->run->executor;
    struct block *block;
    TRY(pool_take(&executor->device_pool, bytes, &block));
    list_append(&self->blocks, &block->link);
    tensor->on_device = (struct device_argument){block->memory, 0, bytes};
    return zeroed ? executor->device->ops->zero(executor->device, block->memory, 0, bytes)
                  : CHIPD_OK;
}

static chipd_status create_tensor(struct orchestration *self, struct type type, uint32_t rank,
                                  const int64_t *shape, uint32_t flags, struct tensor **out) {
    uint64_t bytes;
    TRY(type_tensor_bytes(type, rank, shape, &bytes));
    if (flags & ~CHIPD_NO_ZERO)
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", flags);
    struct arena *arena = &self->run->op->arena;
    chipd_orch_tensor wanted = {type.dtype,
                                rank,
                                arena_copy(arena, shape, rank * sizeof *shape),
                                bytes / type_size(type),
                                type_size(type),
                                type.record};
    *out = arena_copy(arena, &(struct tensor){wanted, .owner = self}, sizeof **out);
    if (!wanted.shape || !*out)
        return FAIL_NO_MEMORY();
    if (!bytes)
        return CHIPD_OK;
    pthread_mutex_lock(&self->run->executor->device_lock);
    chipd_status status = back_with_memory(self, *out, bytes, !(flags & CHIPD_NO_ZERO));
    pthread_mutex_unlock(&self->run->executor->device_lock);
    return status;
}

static const chipd_orch_tensor *allocate_typed(struct orchestration *self, struct type type,
                                               uint32_t rank, const int64_t *shape,
                                               uint32_t flags) {
    if (self->error.code)
        return &stand_in;
    struct tensor *tensor = NULL;
    chipd_status status = create_tensor(self, type, rank, shape, flags, &tensor);
    if (!status)
        return &tensor->public;
    error_prepend("an intermediate");
    error_save(&self->error, status);
    return &stand_in;
}

static const chipd_orch_tensor *allocate(chipd_orch *public, chipd_dtype dtype, uint32_t rank,
                                         const int64_t *shape, uint32_t flags) {
    return allocate_typed(orchestration_of(public), (struct type){dtype}, rank, shape, flags);
}

static const chipd_orch_tensor *allocate_like(chipd_orch *public, const chipd_orch_tensor *model,
                                              uint32_t flags) {
    struct type type = {model->dtype, model->record};
    return allocate_typed(orchestration_of(public), type, model->rank, model->shape, flags);
}

static chipd_status read_task_argument(const struct orchestration *self,
                                       const chipd_orch_arg *given, struct argument *argument) {
    *argument = (struct argument){.name = given->name, .tag = given->tag};
    if (given->tag == CHIPD_SCALAR && given->dtype == CHIPD_RECORD) {
        argument->value =
            (struct scalar){CHIPD_RECORD, .borrowed = {given->value.bytes, given->size}};
        return given->value.bytes ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "the struct is NULL");
    }
    if (given->tag == CHIPD_SCALAR || given->tag == CHIPD_LOCAL) {
        size_t size = given->dtype ? chipd_dtype_size(given->dtype) : sizeof(uint64_t);
        if (!size || size > sizeof(uint64_t))
            return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a scalar's type", (int)given->dtype);
        argument->value.dtype = given->dtype;
        memcpy(argument->value.bytes, &given->value, size);
        return CHIPD_OK;
    }
    if (!is_read(given->tag) && !is_written(given->tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a tag", (int)given->tag);
    const struct tensor *tensor = (const struct tensor *)given->value.tensor;
    if (!tensor || given->value.tensor == &stand_in || tensor->owner != self)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is not a tensor of this run");
    argument->is_null = tensor->is_null;
    if (tensor->is_input && !tensor->is_null && is_written(given->tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "it is an input of the run, so no task may write it");
    argument->type = (struct type){tensor->public.dtype, tensor->public.record};
    argument->rank = tensor->public.rank;
    argument->shape = tensor->public.shape;
    argument->bytes = tensor->on_device.size;
    return CHIPD_OK;
}

static chipd_status bind_task(struct orchestration *self, const struct kernel *kernel,
                              const chipd_orch_arg *given, size_t count,
                              struct device_argument **out) {
    size_t tensors = 0;
    for (size_t i = 0; i < count; i++)
        tensors += is_tensor(given[i].tag);
    TRY(bind_check_counts(tensors, count - tensors));
    struct arena *scratch = &self->run->op->scratch;
    arena_reset(scratch);
    struct argument *arguments = arena_alloc(scratch, count * sizeof *arguments);
    uint16_t *order = arena_alloc(scratch, count * sizeof *order);
    struct device_argument *bound = arena_array(scratch, count, sizeof *bound);
    if (!arguments || !order || !bound)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY_IN(read_task_argument(self, &given[i], &arguments[i]), "argument %s",
               ARGUMENT_LABEL(given[i].name, i));
    TRY(bind_arguments(kernel->signature, arguments, count, order, scratch));
    for (size_t at = 0; at < count; at++) {
        if (is_tensor(given[order[at]].tag))
            bound[at] = ((const struct tensor *)given[order[at]].value.tensor)->on_device;
        bound[at].given = &arguments[order[at]];
        bound[at].value = bound[at].given->value;
    }
    *out = bound;
    return CHIPD_OK;
}

/* Waits for the tasks before the last window, and starts the next one at `newest`. */
static chipd_status advance_window(struct orchestration *self, struct fence *newest) {
    struct device *device = self->run->executor->device;
    chipd_status status = CHIPD_OK;
    struct timespec pause = clock_timespec(WINDOW_POLL_NS);
    while (self->window &&
           (status = device->ops->fence_poll(device, self->window)) == CHIPD_PENDING)
        nanosleep(&pause, NULL);
    device->ops->fence_destroy(device, self->window);
    self->window = newest;
    return status;
}

static chipd_status launch_task(struct orchestration *self, const struct kernel *kernel,
                                const chipd_launch *asked, const chipd_orch_arg *given,
                                size_t count) {
    struct executor *executor = self->run->executor;
    struct device *device = executor->device;
    struct device_argument *arguments = NULL;
    chipd_launch launch;
    TRY(bind_task(self, kernel, given, count, &arguments));
    TRY(launch_resolve(asked ? asked : &(chipd_launch){0}, &kernel->compiled->limits,
                       self->public.block_dim, &launch));
    if (launch_is_empty(&launch))
        return CHIPD_OK;

    struct fence *fence = NULL;
    bool closes_window = ++self->launches % WINDOW_TASKS == 0;
    struct device_launch task = {&launch, arguments, closes_window ? &fence : NULL,
                                 stopwatch_next(self->run->op)};
    pthread_mutex_lock(&executor->device_lock);
    chipd_status status = device->ops->launch(device, kernel->compiled, &task);
    if (closes_window)
        device->ops->flush(device);
    pthread_mutex_unlock(&executor->device_lock);
    if (status)
        return status;
    journal_count(&executor->journal->tasks, 1);
    return closes_window ? advance_window(self, fence) : CHIPD_OK;
}

static chipd_status submit_task(struct orchestration *self, int32_t child,
                                const chipd_launch *launch, const chipd_orch_arg *arguments,
                                size_t count) {
    const struct program *program = self->run->op->program;
    TRY(op_check_cancelled(self->run->op));
    uint64_t task = self->tasks++;
    size_t index = 0;
    TRY_IN(callable_find_child(program->callable, child, &index), "task %" PRIu64, task);
    TRY_IN(launch_task(self, program->kernels[index], launch, arguments, count),
           "task %" PRIu64 " (%s)", task, program->callable->info.children[index].name);
    return CHIPD_OK;
}

static chipd_status submit(chipd_orch *public, int32_t child, const chipd_launch *launch,
                           const chipd_orch_arg *arguments, size_t count) {
    struct orchestration *self = orchestration_of(public);
    if (!self->error.code)
        error_save(&self->error, submit_task(self, child, launch, arguments, count));
    return self->error.code;
}

__attribute__((format(printf, 2, 0))) static chipd_status fail(chipd_orch *public,
                                                               const char *format, va_list values) {
    struct orchestration *self = orchestration_of(public);
    error_set_list(format, values);
    error_save(&self->error, CHIPD_ERR_RUN);
    return self->error.code;
}

static const struct chipd_orch_api api = {
    .tensor = get_tensor,
    .scalar = get_scalar,
    .alloc = allocate,
    .submit = submit,
    .fail = fail,
    .alloc_like = allocate_like,
    .structure = get_struct,
};

static void orchestrate_on_thread(struct errand *errand) {
    struct orchestration *self = CONTAINER_OF(errand, struct orchestration, errand);
    struct executor *executor = self->run->executor;
    int result = self->run->op->program->orchestration.entry(&self->public);
    if (result)
        error_save(&self->error, FAIL(CHIPD_ERR_RUN, "the orchestration returned %d", result));
    executor->device->ops->fence_destroy(executor->device, self->window);
    pthread_mutex_lock(&executor->device_lock);
    for (struct block *block; (block = LIST_POP(&self->blocks, struct block, link));)
        pool_give(&executor->device_pool, block);
    pthread_mutex_unlock(&executor->device_lock);
}

static void finish(struct errand *errand) {
    struct orchestration *self = CONTAINER_OF(errand, struct orchestration, errand);
    chipd_status status = error_restore(&self->error);
    error_clear(&self->error);
    self->done(self->run, status);
}

chipd_status orchestration_start(struct run *run, void (*done)(struct run *, chipd_status)) {
    struct orchestration *self = arena_alloc(&run->op->arena, sizeof *self);
    struct tensor *tensors = arena_array(&run->op->arena, run->count, sizeof *tensors);
    if (!self || !tensors)
        return FAIL_NO_MEMORY();
    uint32_t block_dim = run->launch.block_dim;
    *self = (struct orchestration){
        .public = {.api = &api,
                   .block_dim = block_dim ? block_dim : run->executor->device->info->compute_units},
        .run = run,
        .tensors = tensors,
        .errand = {.work = orchestrate_on_thread, .done = finish},
        .done = done,
    };
    list_init(&self->blocks);
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        if (!is_tensor(argument->tag))
            continue;
        self->public.tensor_count++;
        if (argument->is_null) {
            tensors[i] = (struct tensor){stand_in, self, .is_input = true, .is_null = true};
            continue;
        }
        tensors[i] = (struct tensor){
            .public = {argument->type.dtype, argument->rank, argument->shape,
                       argument->bytes / type_size(argument->type), type_size(argument->type),
                       argument->type.record},
            .owner = self,
            .on_device = run->placed[i].on_device,
            .is_input = argument->tag == CHIPD_IN,
        };
    }
    self->public.scalar_count = run->count - self->public.tensor_count;
    threads_start(&run->executor->orchestrators, &self->errand);
    return CHIPD_OK;
}
