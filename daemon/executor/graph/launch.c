/* The task that launches a child. A kernel works on a view where it lies if it can, and else on a
 * stand-in, which the same queue fills before and empties after. */
#include "core/callable/callable.h"
#include "core/tensor/view_overlap.h"
#include "daemon/executor/graph/graph.h"

#include <string.h>

struct passing {
    uint16_t parameter;
    uint16_t twin; /* the first operand that is the very same view; mostly its own */
    bool needs_stand_in, is_written;
    struct block *stand_in;
};

struct launching {
    struct task task;
    struct passing *passings; /* for each operand */
    size_t child;
    const struct kernel *kernel;
    chipd_launch shape;
    struct device_argument *bound; /* for each parameter */
    bool by_address, has_stand_ins;
};

static const chipd_parameter *parameter_of(const struct launching *self, size_t operand) {
    return &self->kernel->signature->parameters[self->passings[operand].parameter];
}

/* ---- Arguments ---- */

chipd_status scalar_from_arg(const chipd_orch_arg *given, struct scalar *out) {
    if (given->tag == CHIPD_SCALAR && given->dtype == CHIPD_RECORD) {
        *out = (struct scalar){CHIPD_RECORD, .borrowed = {given->value.bytes, given->size}};
        return given->value.bytes ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "the struct is NULL");
    }
    size_t size = given->dtype ? chipd_dtype_size(given->dtype) : sizeof(uint64_t);
    if (!size || size > sizeof(uint64_t))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a scalar's type", (int)given->dtype);
    *out = (struct scalar){given->dtype, .bytes = {0}};
    out->word = given->value.u64 << (64 - 8 * size) >> (64 - 8 * size);
    return CHIPD_OK;
}

static chipd_status read_argument(const struct graph *graph, const chipd_orch_arg *given,
                                  struct argument *argument, struct operand *operand) {
    *argument = (struct argument){.name = given->name, .tag = given->tag};
    if (!is_tensor(given->tag))
        return scalar_from_arg(given, &argument->value);
    if (!is_read(given->tag) && !is_written(given->tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a tag", (int)given->tag);
    if (!given->value.tensor && given->tag == CHIPD_IN) {
        static storage nothing;
        *operand = (struct operand){&nothing};
        argument->is_null = true;
        return CHIPD_OK;
    }
    TRY(operand_read(graph, given->value.tensor, is_written(given->tag), operand));
    argument->is_null = operand->storage->is_null;
    argument->type = operand->view.type;
    argument->rank = operand->view.rank;
    argument->shape = operand->view.shape;
    argument->bytes = operand->bytes;
    return CHIPD_OK;
}

static chipd_status bind(struct graph *graph, struct launching *self, const chipd_orch_arg *given,
                         size_t count) {
    const chipd_signature *signature = self->kernel->signature;
    size_t tensors = 0, room = max_u64(count, signature->count);
    for (size_t i = 0; i < count; i++)
        tensors += is_tensor(given[i].tag);
    TRY(bind_check_counts(tensors, count - tensors));
    struct arena *scratch = &graph->run->op->scratch;
    arena_reset(scratch);
    struct argument *arguments = arena_alloc(scratch, room * sizeof *arguments);
    struct operand *operands = self->task.operands =
        arena_alloc(scratch, tensors * sizeof *operands);
    self->passings = arena_alloc(scratch, tensors * sizeof *self->passings);
    self->bound = arena_alloc(scratch, room * sizeof *self->bound);
    if (!arguments || !operands || !self->passings || !self->bound)
        return FAIL_NO_MEMORY();
    uint16_t order[MAX_PARAMETERS], operand_of[MAX_PARAMETERS];
    for (size_t i = 0; i < count; i++) {
        TRY_IN(read_argument(graph, &given[i], &arguments[i], operands + self->task.count),
               "argument %s", ARGUMENT_LABEL(given[i].name, i));
        operand_of[i] = (uint16_t)self->task.count;
        self->task.count += is_tensor(given[i].tag);
    }
    if (signature->names_sizes && count < signature->count)
        TRY(bind_supply_sizes(signature, arguments, &count, scratch));
    TRY(bind_arguments(signature, arguments, count, order, scratch));
    for (size_t at = 0; at < count; at++) {
        self->bound[at] = (struct device_argument){.given = &arguments[order[at]]};
        uint16_t operand = is_tensor(arguments[order[at]].tag) ? operand_of[order[at]] : UINT16_MAX;
        if (operand != UINT16_MAX)
            self->passings[operand] =
                (struct passing){(uint16_t)at, operand, .is_written = operands[operand].writes};
    }
    return CHIPD_OK;
}

/* ---- Overlaps ---- */

static bool is_same_view(const struct operand *a, const struct operand *b) {
    if (a->view.data != b->view.data || a->bytes != b->bytes || a->is_dense != b->is_dense)
        return false;
    size_t size = a->view.rank * sizeof(int64_t);
    return a->is_dense ||
           (a->view.rank == b->view.rank && memcmp(a->view.shape, b->view.shape, size) == 0 &&
            memcmp(a->view.strides, b->view.strides, size) == 0);
}

/* A reshaped view is written back whole. */
static struct view whole_of(const struct operand *operand, const storage **in) {
    struct view view = operand->view;
    for (*in = operand->storage; (*in)->copies; *in = (*in)->source->memory) {
        const chipd_orch_tensor *source = (*in)->source;
        view = (struct view){VIEW_ORIGIN + source->offset,
                             tensor_type(source),
                             false,
                             source->rank,
                             source->shape,
                             source->strides};
        if (source->serial != source->memory->serial)
            break;
    }
    return view;
}

static bool reshaped_overlap(const struct operand *a, const struct operand *b) {
    const storage *first, *second;
    struct view one = whole_of(a, &first), other = whole_of(b, &second);
    return first == second && views_overlap(&one, &other);
}

static chipd_status compare(struct launching *self, size_t earlier, size_t later) {
    const struct operand *a = &self->task.operands[earlier], *b = &self->task.operands[later];
    bool both_write = a->writes && b->writes, overlap;
    if (a->storage != b->storage) {
        overlap =
            both_write && (a->storage->copies || b->storage->copies) && reshaped_overlap(a, b);
    } else if (is_same_view(a, b)) {
        uint16_t twin = self->passings[later].twin = self->passings[earlier].twin;
        self->passings[twin].is_written |= b->writes;
        return CHIPD_OK;
    } else {
        overlap = (a->writes || b->writes) && views_overlap(&a->view, &b->view);
    }
    if (overlap && both_write)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "arguments '%s' and '%s' are both written, and they overlap",
                    parameter_of(self, earlier)->name, parameter_of(self, later)->name);
    self->passings[a->writes ? later : earlier].needs_stand_in |= overlap;
    return CHIPD_OK;
}

static chipd_status find_overlaps(struct launching *self) {
    for (size_t later = 1; later < self->task.count; later++)
        for (size_t earlier = 0; earlier < later && self->task.operands[later].bytes; earlier++)
            if (self->task.operands[earlier].bytes)
                TRY(compare(self, earlier, later));
    return CHIPD_OK;
}

/* ---- Where the kernel finds its tensors ---- */

static uint64_t alignment_wanted(const struct launching *self, size_t operand) {
    const chipd_parameter *parameter = parameter_of(self, operand);
    if (parameter->kind)
        return FULL_ALIGNMENT;
    uint64_t size = parameter->element_bytes;
    return max_u64(self->kernel->compiled->alignment, min_u64(size & -size, FULL_ALIGNMENT));
}

static chipd_status choose_routes(struct graph *graph, struct task *task) {
    struct launching *self = CONTAINER_OF(task, struct launching, task);
    const struct device *device = graph->run->context->device;
    bool can_address = self->kernel->compiled->takes_addresses;
    uint64_t copied = 0;
    /* A GPU's addresses have to be found first, which pays only for parts of a tensor. */
    self->by_address = can_address && device->uses_host_memory;
    for (size_t i = 0; i < task->count; i++) {
        const struct operand *operand = &task->operands[i];
        struct passing *passing = &self->passings[i];
        if (!operand->bytes)
            continue;
        uint64_t within = (uint64_t)(operand->view.data - VIEW_ORIGIN);
        struct device_argument *bound = &self->bound[passing->parameter];
        *bound =
            (struct device_argument){operand->storage->memory, operand->storage->offset + within,
                                     operand->bytes, bound->given};
        uint64_t alignment = can_address ? alignment_wanted(self, i) : device->alignment;
        /* An input that the kernel could write is copied, unless the task writes that view anyway.
         */
        bool needs_protection =
            bound->given->writable_through && !self->passings[passing->twin].is_written;
        self->passings[passing->twin].needs_stand_in |= passing->needs_stand_in ||
                                                        needs_protection || !operand->is_dense ||
                                                        bound->offset & (alignment - 1);
        self->has_stand_ins |= self->passings[passing->twin].needs_stand_in;
        self->by_address |= can_address && within && !self->passings[passing->twin].needs_stand_in;
        copied += self->passings[passing->twin].needs_stand_in ? operand->bytes : 0;
    }
    return copied ? storage_make_room(graph, copied) : CHIPD_OK;
}

static chipd_status move_stand_in(struct graph *graph, const struct launching *self, size_t i,
                                  struct queue *queue, enum span_name way) {
    const struct operand *operand = &self->task.operands[i];
    struct side own = operand_side(operand);
    struct side dense =
        side_in_block(self->passings[i].stand_in, operand->view.type, &operand->view);
    TRY(task_transfer(graph, queue, way == NAME_GATHER ? &dense : &own,
                      way == NAME_GATHER ? &own : &dense, NULL));
    schedule_note(&graph->schedule, way, operand->bytes);
    return CHIPD_OK;
}

/* Outputs too, since what the kernel does not write must stay. */
static chipd_status gather(struct graph *graph, struct launching *self, struct queue *queue) {
    for (size_t i = 0; i < self->task.count; i++) {
        struct passing *passing = &self->passings[i], *first = &self->passings[passing->twin];
        if (!first->needs_stand_in)
            continue;
        if (passing == first) {
            TRY(pool_take(&queue->context->device_pool, self->task.operands[i].bytes, queue,
                          &passing->stand_in));
            TRY(move_stand_in(graph, self, i, queue, NAME_GATHER));
        }
        self->bound[passing->parameter].memory = first->stand_in->memory;
        self->bound[passing->parameter].offset = 0;
    }
    return CHIPD_OK;
}

static chipd_status find_address(struct graph *graph, struct device_memory *memory) {
    struct device *device = graph->run->context->device;
    uint64_t address;
    TRY(device->ops->load_builtins(device));
    TRY(storage_pin(graph, sizeof address));
    TRY(schedule_locate(&graph->schedule, memory, graph->pinned->host));
    memcpy(&address, graph->pinned->host, sizeof address);
    memory->address = address;
    return CHIPD_OK;
}

static chipd_status enqueue(struct graph *graph, struct launching *self, struct queue *queue) {
    if (self->has_stand_ins)
        TRY(gather(graph, self, queue));
    for (size_t i = 0; self->by_address && i < self->task.count; i++) {
        struct device_memory *memory = self->bound[self->passings[i].parameter].memory;
        if (memory && !memory->address)
            TRY(find_address(graph, memory));
    }
    struct fence **done = self->has_stand_ins ? NULL : schedule_fence(&graph->schedule);
    TRY(queue->ops->launch(
        queue->own, self->kernel->compiled,
        &(struct device_launch){&self->shape, self->bound, done, self->by_address}));
    schedule_note(&graph->schedule, NAME_OF_FIRST_CHILD + (unsigned)self->child, 0);
    journal_count(&queue->context->journal->tasks, 1);
    for (size_t i = 0; self->has_stand_ins && i < self->task.count; i++)
        if (self->passings[i].stand_in && self->passings[i].is_written)
            TRY(move_stand_in(graph, self, i, queue, NAME_SCATTER));
    return CHIPD_OK;
}

static chipd_status dispatch(struct graph *graph, struct task *task, struct queue *queue) {
    struct launching *self = CONTAINER_OF(task, struct launching, task);
    chipd_status status = launch_is_empty(&self->shape) ? CHIPD_OK : enqueue(graph, self, queue);
    for (size_t i = 0; self->has_stand_ins && i < task->count; i++)
        pool_give(&queue->context->device_pool, self->passings[i].stand_in, queue);
    return status;
}

chipd_status task_launch(struct graph *graph, size_t child, const chipd_launch *launch,
                         const chipd_orch_arg *given, size_t count) {
    const struct program *program = graph->run->op->program;
    struct launching self = {
        {program_kernel_name(program, child), .prepare = choose_routes, .dispatch = dispatch},
        .child = child,
        .kernel = program->kernels[child]};
    TRY(bind(graph, &self, given, count));
    TRY(launch_resolve(launch ? launch : &(chipd_launch){0}, &self.kernel->compiled->limits,
                       graph->public.block_dim, &self.shape));
    TRY(find_overlaps(&self));
    return task_submit(graph, &self.task);
}
