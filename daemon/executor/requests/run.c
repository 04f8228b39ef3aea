/* The Run request: starting a kernel or a composite. */
#include "daemon/executor/staging/run.h"

#include "core/callable.h"
#include "core/default_grid.h"
#include "daemon/executor/requests/requests.h"

static chipd_status launch(struct run *run, struct device_argument *arguments) {
    if (launch_is_empty(&run->launch))
        return CHIPD_OK;
    struct op *op = run->op;
    struct write *before = op->writes;
    for (size_t at = 0; at < run->count; at++) {
        arguments[at] = run->placed[run->order[at]].on_device;
        arguments[at].given = &run->arguments[run->order[at]];
        if (is_written(arguments[at].given->tag))
            TRY(staging_will_write(run, &run->placed[run->order[at]]));
    }
    chipd_status status = op->queue->ops->launch(
        op->queue->own, op->program->kernels[0]->compiled,
        &(struct device_launch){&run->launch, arguments, run->downloads ? NULL : op_fence(op)});
    if (status) {
        op_forget_writes(op, before);
        return status;
    }
    profile_note(op->profile, 0, NAME_OF_FIRST_CHILD, 0, 0);
    journal_count(&run->executor->journal->tasks, 1);
    return CHIPD_OK;
}

static chipd_status run_kernel(struct run *run) {
    struct device_argument *arguments =
        arena_alloc(&run->op->arena, run->count * sizeof *arguments);
    if (!arguments)
        return FAIL_NO_MEMORY();
    op_consider_sharing_fence(run->op);
    chipd_status status = staging_begin(run);
    return staging_finish(run, status ? status : launch(run, arguments));
}

static void finish_composite(struct run *run, chipd_status status) {
    if (!status && run->op->is_given_up)
        status = op_check_stopped(run->op);
    op_end(run->op, staging_finish(run, status));
}

static void run_composite(struct run *run) {
    chipd_status status = staging_begin(run);
    if (!status)
        status = orchestration_start(run, finish_composite);
    if (status)
        finish_composite(run, status);
}

static void proceed(struct op *op, chipd_status status) {
    if (status)
        op_end(op, status);
    else if (callable_is_composite(op->program->callable))
        run_composite(op->turn.placement.plan);
    else
        op_end(op, run_kernel(op->turn.placement.plan));
}

static chipd_status resolve_launch(struct run *run) {
    const struct program *program = run->op->program;
    const chipd_launch *asked = &run->launch;
    uint32_t queues = run->op->request->run->queues;
    if (queues > CHIPD_MAX_QUEUES)
        return FAIL(CHIPD_ERR_LIMIT, "%u queues are over the limit of %d", queues,
                    CHIPD_MAX_QUEUES);
    if (callable_is_composite(program->callable))
        return launch_names_grid(asked) || launch_axes(asked->block) || launch_axes(asked->offset)
                   ? FAIL(CHIPD_ERR_ARGUMENT, "a composite chooses its own grids and blocks; "
                                              "it takes only a block_dim")
                   : CHIPD_OK;
    TRY(default_grid_choose(program->signature, run->arguments, run->order, &run->launch));
    chipd_launch resolved;
    TRY(launch_resolve(asked, &program->kernels[0]->compiled->limits,
                       run->executor->device->info->compute_units, &resolved));
    run->launch = resolved;
    return CHIPD_OK;
}

static chipd_status acquire_program(struct op *op) {
    const ProtobufCBinaryData *hash = &op->request->run->callable;
    TRY(codec_check_hash(hash));
    memcpy(op->entry->callable, hash->data, CHIPD_HASH_BYTES);
    chipd_status status = program_acquire(op->session->executor, hash->data, &op->program);
    op_set_state(op, status == CHIPD_PENDING ? JOURNAL_LOADING : JOURNAL_ADMITTED);
    op->entry->is_composite = !status && callable_is_composite(op->program->callable);
    return status;
}

static chipd_status begin(struct op *op) {
    if (!op->program)
        TRY(acquire_program(op));
    TRY(op_check_stopped(op));
    TRY(run_wait_for_arguments(op));
    TRY(observing_begin(op));
    struct run *run = arena_alloc(&op->arena, sizeof *run);
    if (!run)
        return FAIL_NO_MEMORY();
    TRY(run_read(op, run));
    TRY(resolve_launch(run));
    enum queue_kind kind = op->profile           ? QUEUE_TIMED
                           : op->program->prints ? QUEUE_PRINTING
                                                 : QUEUE_PLAIN;
    op_take_turn(op, &(struct placement){kind, callable_is_composite(op->program->callable),
                                         op->decoded, staging_plan(run), proceed, run});
    return CHIPD_OK;
}

bool run_start(struct op *op) {
    chipd_status status = begin(op);
    return !status || op_end_unless_pending(op, status);
}
