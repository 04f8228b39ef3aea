#include "daemon/executor/graph/launch_task.h"

#include "core/callable/default_grid.h"
#include "daemon/executor/staging/launch.h"
#include "daemon/executor/staging/launch_rules.h"

#include <string.h>

/* The check of a run's input that refuses writes, and whose copy the kernel could write. */
struct write_check {
    struct digest digest;
    size_t argument; /* the input's index in the run */
};

/* What the task keeps beside each of its launch operands. */
struct binding {
    struct operand *operand;
    struct block *staging_buffer; /* NULL unless it is staged, and the first of its memory */
    struct write_check *check;    /* NULL unless it needs one */
};

/* Its arrays lie in the op's scratch arena. */
struct launch_task {
    struct task task;
    size_t child;
    const struct kernel *kernel;
    chipd_launch shape;
    struct device_argument *arguments; /* for each parameter */

    struct launch_rules rules;
    /* There is one of each for every tensor that is not empty, in the order given. A launch
     * operand's `index` is that of its parameter. */
    struct launch_operand *operands;
    struct binding *bindings;
    size_t count;
    struct launch_placement placement;
};

/* ---- Arguments ---- */

chipd_status scalar_from_orch_arg(const chipd_orch_arg *given, struct scalar *out) {
    if (given->tag == CHIPD_SCALAR && given->dtype == CHIPD_RECORD) {
        *out = (struct scalar){CHIPD_RECORD, .borrowed = {given->value.bytes, given->size}};
        return given->value.bytes ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "the struct is NULL");
    }
    size_t size = given->dtype ? chipd_dtype_size(given->dtype) : sizeof(uint64_t);
    if (!size || size > sizeof(uint64_t))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a scalar's type", (int)given->dtype);
    uint64_t own_bits = UINT64_MAX >> (64 - 8 * size);
    *out = (struct scalar){given->dtype, .bytes = {0}};
    out->word = given->value.u64 & own_bits;
    return CHIPD_OK;
}

/* read_argument() sets `operand` only for a tensor. */
static chipd_status read_argument(const struct storage_table *storages, const chipd_orch_arg *given,
                                  struct argument *argument, struct operand *operand) {
    *argument = (struct argument){.name = given->name, .tag = given->tag};
    if (!is_tensor(given->tag))
        return scalar_from_orch_arg(given, &argument->value);
    if (!is_read(given->tag) && !is_written(given->tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a tag", (int)given->tag);
    if (!given->value.tensor && given->tag == CHIPD_IN) {
        static storage nothing;
        *operand = (struct operand){.storage = &nothing};
        argument->is_null = true;
        return CHIPD_OK;
    }
    TRY(operand_from_tensor(storages, given->value.tensor, is_written(given->tag), operand));
    argument->is_null = operand->storage->is_null;
    argument->type = operand->view.type;
    argument->rank = operand->view.rank;
    argument->shape = operand->view.shape;
    argument->bytes = operand->bytes;
    return CHIPD_OK;
}

/* find_origin() follows a reshaped storage back to the view that has memory. It stops early at one
 * whose scope has ended, which task_submit() will refuse. It returns NULL if there is no memory. */
static struct launch_origin *find_origin(const storage *reshaped, struct arena *scratch) {
    const chipd_orch_tensor *source = reshaped->source;
    while (source->serial == source->memory->serial && source->memory->kind == STORAGE_RESHAPED)
        source = source->memory->source;
    struct launch_origin *origin = arena_alloc(scratch, sizeof *origin);
    if (origin)
        *origin = (struct launch_origin){.memory = source->memory,
                                         .view = {.data = VIEW_ORIGIN + source->offset,
                                                  .type = tensor_type(source),
                                                  .rank = source->rank,
                                                  .shape = source->shape,
                                                  .strides = source->strides}};
    return origin;
}

/* plan_write_check() is for a tensor that the kernel could write. It may block, to compile a
 * kernel. */
static chipd_status plan_write_check(const struct task_context *context, struct binding *binding) {
    const storage *in = binding->operand->storage;
    if (!in->is_input || !context->stage->run->tensors[in->argument].refuses_writes)
        return CHIPD_OK;
    struct builtins *builtins = &context->op->program->cache->builtins;
    TRY(builtins_load_digest(builtins));
    struct write_check check = {{.kernel = builtins->digest, .flags = context->stage->flags},
                                in->argument};
    binding->check = arena_copy(&context->op->scratch, &check, sizeof check);
    return binding->check ? CHIPD_OK : FAIL_NO_MEMORY();
}

/* add_operand() describes a tensor that is not empty to the launch rules. */
static chipd_status add_operand(const struct task_context *context, struct launch_task *self,
                                struct operand *operand, uint16_t parameter) {
    const struct launch_origin *origin = NULL;
    if (operand->storage->kind == STORAGE_RESHAPED) {
        origin = find_origin(operand->storage, &context->op->scratch);
        if (!origin)
            return FAIL_NO_MEMORY();
    }
    self->bindings[self->count] = (struct binding){.operand = operand};
    self->operands[self->count] = (struct launch_operand){
        .memory = operand->storage,
        .view = &operand->view,
        .origin = origin,
        .bytes = operand->bytes,
        .index = parameter,
        .is_written = operand->writes,
        .is_plain = operand->is_dense,
        .is_unprotected = self->arguments[parameter].given->writable_through != NULL,
        .parameter = &self->kernel->signature->parameters[parameter]};
    if (self->operands[self->count].is_unprotected)
        TRY(plan_write_check(context, &self->bindings[self->count]));
    self->count++;
    return CHIPD_OK;
}

/* resolve_shape() turns the shape that the task has asked for into the one that it runs with. */
static chipd_status resolve_shape(const struct task_context *context, struct launch_task *self,
                                  const struct argument *arguments, const uint16_t *order) {
    const struct run *run = context->stage->run;
    chipd_launch asked = self->shape;
    if (!asked.block_dim)
        asked.block_dim = run->launch.block_dim;
    /* In version 1, which stored callables have, the default is a group for each compute unit. */
    if (run->op->program->orchestration.api_version > 1)
        TRY(default_grid_choose(self->kernel->signature, arguments, order, &asked));
    return launch_resolve(&asked, &self->kernel->compiled->limits,
                          run->context->device->info->compute_units, &self->shape);
}

/* bind() checks the arguments against the kernel's signature. It fills in the task's arrays, and
 * resolves its shape. */
static chipd_status bind(struct task_context *context, struct launch_task *self,
                         const chipd_orch_arg *given, size_t count) {
    const chipd_signature *signature = self->kernel->signature;
    size_t tensors = 0, room = max_u64(count, signature->count);
    for (size_t i = 0; i < count; i++)
        if (is_tensor(given[i].tag))
            tensors++;
    TRY(bind_check_counts(tensors, count - tensors));
    struct arena *scratch = &context->op->scratch;
    arena_reset(scratch);
    struct argument *arguments = arena_alloc(scratch, room * sizeof *arguments);
    self->arguments = arena_alloc(scratch, room * sizeof *self->arguments);
    self->task.operands = arena_alloc(scratch, tensors * sizeof *self->task.operands);
    self->operands = arena_alloc(scratch, tensors * sizeof *self->operands);
    self->bindings = arena_alloc(scratch, tensors * sizeof *self->bindings);
    if (!arguments || !self->arguments || !self->task.operands || !self->operands ||
        !self->bindings)
        return FAIL_NO_MEMORY();

    uint16_t argument_of_tensor[CHIPD_MAX_TENSORS];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        TRY_IN(
            read_argument(context->storages, &given[i], &arguments[i], self->task.operands + found),
            "argument %s", ARGUMENT_LABEL(given[i].name, i));
        if (is_tensor(given[i].tag))
            argument_of_tensor[found++] = (uint16_t)i;
    }
    self->task.count = found;
    if (signature->names_sizes && count < signature->count)
        TRY(bind_supply_sizes(signature, arguments, &count, scratch));
    uint16_t order[MAX_PARAMETERS], parameter_of_argument[MAX_PARAMETERS];
    TRY(bind_arguments(signature, arguments, count, order, scratch));
    for (size_t at = 0; at < count; at++) {
        self->arguments[at] = (struct device_argument){.given = &arguments[order[at]]};
        parameter_of_argument[order[at]] = (uint16_t)at;
    }
    for (size_t i = 0; i < found; i++)
        if (self->task.operands[i].bytes)
            TRY(add_operand(context, self, &self->task.operands[i],
                            parameter_of_argument[argument_of_tensor[i]]));
    return resolve_shape(context, self, arguments, order);
}

/* ---- Where the kernel finds its tensors ---- */

/* place_tensors() is the task's `prepare`, since only by then do reshaped views have memory. */
static chipd_status place_tensors(struct task_context *context, struct task *task) {
    struct launch_task *self = CONTAINER_OF(task, struct launch_task, task);
    for (size_t i = 0; i < self->count; i++) {
        const struct operand *operand = self->bindings[i].operand;
        struct device_argument *argument = &self->arguments[self->operands[i].index];
        argument->memory = operand->storage->memory;
        argument->offset = operand->storage->offset + (uint64_t)(operand->view.data - VIEW_ORIGIN);
        argument->size = operand->bytes;
        self->operands[i].memory_offset = operand->storage->offset;
    }
    self->placement = launch_rules_place(&self->rules, self->operands, self->count);
    if (!self->placement.staged_bytes)
        return CHIPD_OK;
    return storage_table_make_room(context->storages, self->placement.staged_bytes);
}

/* move_staged() copies a view to its staging buffer for NAME_GATHER, and back for NAME_SCATTER. */
static chipd_status move_staged(struct task_context *context, const struct binding *binding,
                                const struct encoder *encoder, enum span_name way) {
    const struct operand *operand = binding->operand;
    struct side own = operand_side(operand);
    struct side staged = side_in_block(binding->staging_buffer, operand->view.type, &operand->view);
    if (way == NAME_GATHER)
        TRY(task_transfer(encoder, &staged, &own, NULL));
    else
        TRY(task_transfer(encoder, &own, &staged, NULL));
    schedule_note(context->schedule, way, operand->bytes);
    return CHIPD_OK;
}

/* gather() fills the staging buffers. It fills those of outputs too, since what the kernel does not
 * write must stay as it is. */
static chipd_status gather(struct task_context *context, struct launch_task *self,
                           const struct encoder *encoder) {
    for (size_t i = 0; i < self->count; i++) {
        const struct launch_operand *operand = &self->operands[i];
        if (!operand->is_staged)
            continue;
        struct binding *first = &self->bindings[operand->first];
        if (operand->first == i) {
            TRY(pool_take(&encoder->queue->context->device_pool, operand->bytes, encoder->queue,
                          &first->staging_buffer));
            TRY(move_staged(context, first, encoder, NAME_GATHER));
        }
        self->arguments[operand->index].memory = first->staging_buffer->memory;
        self->arguments[operand->index].offset = 0;
        struct write_check *check = self->bindings[i].check;
        if (check) {
            check->digest.tensor = self->arguments[operand->index];
            TRY(digest_take(&check->digest, encoder));
        }
    }
    return CHIPD_OK;
}

/* scatter() copies what the kernel has written back, and looks for changes to its inputs. */
static chipd_status scatter(struct task_context *context, const struct launch_task *self,
                            const struct encoder *encoder) {
    for (size_t i = 0; i < self->count; i++) {
        const struct binding *binding = &self->bindings[i];
        if (binding->staging_buffer && self->operands[i].any_is_written)
            TRY(move_staged(context, binding, encoder, NAME_SCATTER));
        if (binding->check)
            TRY(digest_compare(&binding->check->digest, encoder, binding->check->argument, NULL));
    }
    return CHIPD_OK;
}

/* find_address() asks the device for the memory's address, and blocks until it has it. */
static chipd_status find_address(struct task_context *context, struct device_memory *memory) {
    struct storage_table *storages = context->storages;
    struct device *device = storages->context->device;
    uint64_t address;
    TRY(device->ops->load_builtins(device));
    TRY(storage_table_pin(storages, sizeof address));
    TRY(schedule_locate(context->schedule, memory, storages->pinned->host));
    memcpy(&address, storages->pinned->host, sizeof address);
    memory->address = address;
    return CHIPD_OK;
}

/* ---- The launch ---- */

static chipd_status add_commands(struct task_context *context, struct launch_task *self,
                                 const struct encoder *encoder) {
    struct schedule *schedule = context->schedule;
    bool has_staging_buffers = self->placement.staged_bytes != 0;
    if (has_staging_buffers)
        TRY(gather(context, self, encoder));
    for (size_t i = 0; self->placement.by_address && i < self->count; i++) {
        struct device_memory *memory = self->arguments[self->operands[i].index].memory;
        if (!memory->address)
            TRY(find_address(context, memory));
    }
    struct launch_command command = {.kernel = self->kernel->compiled,
                                     .shape = &self->shape,
                                     .arguments = self->arguments,
                                     .by_address = self->placement.by_address};
    struct launch_label label = {.profile = context->op->profile,
                                 .stream = task_stream(schedule->task),
                                 .kernel = self->child,
                                 .task = task_index(schedule->task)};
    if (!has_staging_buffers)
        return launch_enqueue(encoder, &command, &label, schedule_fence(schedule));
    TRY(launch_enqueue(encoder, &command, &label, NULL));
    return scatter(context, self, encoder);
}

static chipd_status encode_launch(struct task_context *context, struct task *task,
                                  const struct encoder *encoder) {
    struct launch_task *self = CONTAINER_OF(task, struct launch_task, task);
    if (launch_is_empty(&self->shape))
        return CHIPD_OK;
    chipd_status status = add_commands(context, self, encoder);
    struct pool *pool = &encoder->queue->context->device_pool;
    for (size_t i = 0; self->placement.staged_bytes && i < self->count; i++) {
        pool_give(pool, self->bindings[i].staging_buffer, encoder->queue);
        if (self->bindings[i].check)
            pool_give(pool, self->bindings[i].check->digest.sums, encoder->queue);
    }
    return status;
}

chipd_status task_launch(struct task_context *context, size_t child, const chipd_launch *shape,
                         const chipd_orch_arg *given, size_t count) {
    const struct program *program = context->op->program;
    const struct device *device = context->storages->context->device;
    const struct kernel *kernel = program->kernels[child];
    struct launch_task self = {.task = {.name = program_kernel_name(program, child),
                                        .prepare = place_tensors,
                                        .encode = encode_launch},
                               .child = child,
                               .kernel = kernel,
                               .shape = shape ? *shape : (chipd_launch){0},
                               .rules = {.merges_same_views = true,
                                         .may_use_addresses = kernel->compiled->takes_addresses,
                                         .prefers_addresses = device->uses_host_memory,
                                         .device_alignment = device->alignment,
                                         .kernel_alignment = kernel->compiled->alignment}};
    TRY(bind(context, &self, given, count));
    uint16_t refused[2];
    if (!launch_rules_compare(&self.rules, self.operands, self.count, refused))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "arguments '%s' and '%s' are both written, and they overlap",
                    kernel->signature->parameters[refused[0]].name,
                    kernel->signature->parameters[refused[1]].name);
    return task_submit(context, &self.task);
}
