/* The Run request: checking all of it, and then starting it. */
#include "daemon/executor/run.h"

#include "core/callable.h"
#include "core/dtype.h"
#include "daemon/executor/requests.h"

#include <inttypes.h>

/* Looks without allocating, since it is asked again and again while the op waits. */
static bool must_wait_for_buffers(struct op *op) {
    const Chipd__Run *message = op->request->run;
    struct buffer *buffer;
    for (size_t i = 0; i < message->n_arguments; i++)
        if (session_find_place(op->session, message->arguments[i]->place, 0, &buffer) ==
            CHIPD_PENDING)
            return true;
    return false;
}

static chipd_status read_scalar(const Chipd__Argument *message, struct argument *argument) {
    chipd_dtype dtype = argument->tag == CHIPD_LOCAL ? CHIPD_NO_DTYPE : (chipd_dtype)message->dtype;
    if (dtype && !dtype_of(dtype))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not an element type", (int)dtype);
    size_t size = dtype ? chipd_dtype_size(dtype) : sizeof(uint64_t);
    if (message->value.len != size)
        return FAIL(CHIPD_ERR_ARGUMENT, "its value has %zu bytes, not %zu", message->value.len,
                    size);
    argument->value.dtype = dtype;
    memcpy(argument->value.bytes, message->value.data, size);
    return CHIPD_OK;
}

static chipd_status read_argument(struct session *session, const Chipd__Argument *message,
                                  struct argument *argument, struct placed *placed) {
    argument->name = *message->name ? message->name : NULL;
    argument->tag = (chipd_direction)message->tag;
    if (argument->name)
        TRY(text_check_name(argument->name));
    if (argument->tag == CHIPD_SCALAR || argument->tag == CHIPD_LOCAL)
        return read_scalar(message, argument);
    if (!is_read(argument->tag) && !is_written(argument->tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a tag", (int)argument->tag);
    argument->dtype = (chipd_dtype)message->dtype;
    argument->rank = (uint32_t)message->n_shape;
    argument->shape = message->shape;
    TRY(dtype_tensor_bytes(argument->dtype, message->n_shape, message->shape, &argument->bytes));
    placed->no_zero = message->no_zero;
    placed->offset = message->place ? message->place->offset : 0;
    return session_find_place(session, message->place, argument->bytes, &placed->buffer);
}

static chipd_status check_places(const struct run *run) {
    uint64_t payload = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        const struct placed *placed = &run->placed[i];
        if (!placed->buffer && is_read(argument->tag))
            payload += min_u64(argument->bytes, UINT32_MAX);
        for (size_t j = 0; placed->buffer && is_written(argument->tag) && j < i; j++)
            if (run->placed[j].buffer == placed->buffer && is_written(run->arguments[j].tag) &&
                ranges_overlap(placed->offset, argument->bytes, run->placed[j].offset,
                               run->arguments[j].bytes))
                return bind_report_overlap(run->arguments, j, i);
    }
    if (payload != run->op->frame.payload_size)
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: the inputs take %" PRIu64 " bytes, and the payload has %zu",
                    payload, run->op->frame.payload_size);
    return CHIPD_OK;
}

static chipd_status read_run(struct op *op, struct run *run) {
    const Chipd__Run *message = op->request->run;
    size_t count = message->n_arguments, tensors = 0;
    for (size_t i = 0; i < count; i++)
        tensors += is_tensor((chipd_direction)message->arguments[i]->tag);
    TRY(bind_check_counts(tensors, count - tensors));
    *run = (struct run){
        .op = op,
        .executor = op->session->executor,
        .count = count,
        .arguments = arena_array(&op->arena, count, sizeof *run->arguments),
        .placed = arena_array(&op->arena, count, sizeof *run->placed),
        .order = arena_array(&op->arena, count, sizeof *run->order),
    };
    struct buffer **buffers = arena_array(&op->arena, count, sizeof(void *));
    if (!run->arguments || !run->placed || !run->order || !buffers)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        TRY_IN(
            read_argument(op->session, message->arguments[i], &run->arguments[i], &run->placed[i]),
            "argument %s", ARGUMENT_LABEL(run->arguments[i].name, i));
        buffers[i] = run->placed[i].buffer;
    }
    op_hold_buffers(op, buffers, count);
    TRY(bind_arguments(op->program->signature, run->arguments, count, run->order, &op->arena));
    TRY(check_places(run));
    return launch_from_message(message->launch, &run->launch);
}

/* One work-item for each element, as the kernel sees them, of the first written tensor. */
static void choose_default_grid(struct run *run, const chipd_signature *signature) {
    for (size_t at = 0; at < run->count; at++) {
        const struct argument *argument = &run->arguments[run->order[at]];
        if (!is_written(argument->tag))
            continue;
        size_t element = parameter_element_bytes(&signature->parameters[at]);
        run->launch.rank = 1;
        run->launch.grid[0] =
            argument->bytes / (element ? element : chipd_dtype_size(argument->dtype));
        return;
    }
}

static chipd_status launch(struct run *run, const chipd_launch *resolved,
                           struct device_argument *arguments) {
    if (launch_is_empty(resolved))
        return CHIPD_OK;
    for (size_t at = 0; at < run->count; at++) {
        arguments[at] = run->placed[run->order[at]].on_device;
        arguments[at].value = run->arguments[run->order[at]].value;
    }
    struct device *device = run->executor->device;
    TRY(device->ops->launch(device, run->op->program->kernels[0]->compiled, resolved, arguments,
                            run->downloads ? NULL : op_fence(run->op)));
    journal_count(&run->executor->journal->tasks, 1);
    return CHIPD_OK;
}

static chipd_status run_kernel(struct run *run) {
    struct executor *executor = run->executor;
    const struct kernel *kernel = run->op->program->kernels[0];
    if (!launch_names_grid(&run->launch) && !run->launch.block_dim)
        choose_default_grid(run, kernel->signature);
    chipd_launch resolved;
    TRY(launch_resolve(&run->launch, &kernel->compiled->limits,
                       executor->device->info->compute_units, &resolved));
    struct device_argument *arguments =
        arena_alloc(&run->op->arena, run->count * sizeof *arguments);
    if (!arguments)
        return FAIL_NO_MEMORY();

    op_consider_sharing_fence(run->op);
    pthread_mutex_lock(&executor->device_lock);
    chipd_status status = staging_begin(run);
    if (!status)
        status = launch(run, &resolved, arguments);
    status = staging_finish(run, status);
    pthread_mutex_unlock(&executor->device_lock);
    return status;
}

static void finish_composite(struct run *run, chipd_status status) {
    for (size_t i = 0; i < run->count; i++)
        if (run->placed[i].buffer)
            run->placed[i].buffer->reservations--;
    pthread_mutex_lock(&run->executor->device_lock);
    status = staging_finish(run, status);
    pthread_mutex_unlock(&run->executor->device_lock);
    op_end(run->op, status);
}

static void run_composite(struct run *run) {
    const chipd_launch *asked = &run->launch;
    if (launch_names_grid(asked) || launch_axes(asked->block) || launch_axes(asked->offset)) {
        op_end(run->op, FAIL(CHIPD_ERR_ARGUMENT, "a composite chooses its own grids and blocks; "
                                                 "it takes only a block_dim"));
        return;
    }
    for (size_t i = 0; i < run->count; i++)
        if (run->placed[i].buffer)
            run->placed[i].buffer->reservations++;
    pthread_mutex_lock(&run->executor->device_lock);
    chipd_status status = staging_begin(run);
    pthread_mutex_unlock(&run->executor->device_lock);
    if (!status)
        status = orchestration_start(run, finish_composite);
    if (status)
        finish_composite(run, status);
}

static chipd_status prepare(struct op *op, struct run **out) {
    const ProtobufCBinaryData *hash = &op->request->run->callable;
    TRY(codec_check_hash(hash));
    if (must_wait_for_buffers(op))
        return CHIPD_PENDING;
    TRY(program_acquire(op->session->executor, hash->data, &op->program));
    memcpy(op->entry->callable, hash->data, CHIPD_HASH_BYTES);
    atomic_store_explicit(&op->entry->state, JOURNAL_EXECUTING, memory_order_release);
    *out = arena_alloc(&op->arena, sizeof **out);
    return *out ? read_run(op, *out) : FAIL_NO_MEMORY();
}

bool run_start(struct op *op) {
    struct run *run = NULL;
    chipd_status status = prepare(op, &run);
    if (status == CHIPD_PENDING)
        return false;
    if (status)
        op_end(op, status);
    else if (callable_is_composite(op->program->callable))
        run_composite(run);
    else
        op_end(op, run_kernel(run));
    return true;
}
