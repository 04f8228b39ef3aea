/* The Run request: starting a kernel or a composite. */
#include "daemon/executor/run.h"

#include "core/callable.h"
#include "core/parameter.h"
#include "daemon/executor/requests.h"

/* One work-item for each element, as the kernel sees them, of the first written tensor. */
static void choose_default_grid(struct run *run, const chipd_signature *signature) {
    for (size_t at = 0; at < run->count; at++) {
        const struct argument *argument = &run->arguments[run->order[at]];
        if (!is_written(argument->tag) || signature->parameters[at].direction == CHIPD_IN)
            continue;
        const chipd_parameter *parameter = &signature->parameters[at];
        if (is_image(parameter)) {
            uint64_t sizes[4];
            image_sizes(parameter, argument, sizes);
            memcpy(run->launch.grid, sizes, sizeof run->launch.grid);
            run->launch.rank = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
            run->launch.grid[2] = run->launch.rank == 3 ? sizes[2] : 0;
            return;
        }
        /* A pointer to bytes says nothing about the elements. */
        size_t element =
            parameter->element_bytes > 1 ? parameter->element_bytes : type_size(argument->type);
        run->launch.rank = 1;
        run->launch.grid[0] = argument->bytes / element;
        return;
    }
}

static chipd_status launch(struct run *run, const chipd_launch *resolved,
                           struct device_argument *arguments) {
    if (launch_is_empty(resolved))
        return CHIPD_OK;
    for (size_t at = 0; at < run->count; at++) {
        arguments[at] = run->placed[run->order[at]].on_device;
        arguments[at].given = &run->arguments[run->order[at]];
        arguments[at].value = arguments[at].given->value;
    }
    struct device *device = run->executor->device;
    TRY(device->ops->launch(device, run->op->program->kernels[0]->compiled,
                            &(struct device_launch){resolved, arguments,
                                                    run->downloads ? NULL : op_fence(run->op),
                                                    stopwatch_next(run->op)}));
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
    TRY(op_check_cancelled(op));
    TRY(run_wait_for_arguments(op));
    if (!op->program)
        TRY(program_acquire(op->session->executor, hash->data, &op->program));
    TRY(observing_begin(op));
    memcpy(op->entry->callable, hash->data, CHIPD_HASH_BYTES);
    atomic_store_explicit(&op->entry->state, JOURNAL_EXECUTING, memory_order_release);
    *out = arena_alloc(&op->arena, sizeof **out);
    return *out ? run_read(op, *out) : FAIL_NO_MEMORY();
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
