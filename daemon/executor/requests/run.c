/* The Run request: checking a run, scheduling it, and starting its kernel or its composite. */
#include "daemon/executor/staging/run.h"
#include "core/callable/callable.h"
#include "core/callable/default_grid.h"
#include "daemon/executor/graph/orchestration.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/active_queue.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/ordering.h"

#define MAX_PROFILE_LEVEL 3

/* ---- Once the run has its queue ---- */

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
    journal_count(&run->context->journal->tasks, 1);
    return CHIPD_OK;
}

static chipd_status queue_kernel_run(struct run *run) {
    struct device_argument *arguments =
        arena_alloc(&run->op->arena, run->count * sizeof *arguments);
    if (!arguments)
        return FAIL_NO_MEMORY();
    op_consider_sharing_fence(run->op);
    chipd_status status = staging_begin(run);
    if (!status)
        status = launch(run, arguments);
    return staging_finish(run, status);
}

static void enqueue_kernel(struct op *op, void *run) {
    op_submit(op, queue_kernel_run(run));
}

static void finish_composite(struct run *run, chipd_status status) {
    if (!status && run->op->is_given_up)
        status = op_check_stopped(run->op);
    op_submit(run->op, staging_finish(run, status));
}

static void enqueue_composite(struct op *op, void *plan) {
    (void)op;
    struct run *run = plan;
    chipd_status status = staging_begin(run);
    if (!status)
        status = orchestration_start(run, finish_composite);
    if (status)
        finish_composite(run, status);
}

/* ---- Before that ---- */

static chipd_status acquire_program(struct services *services, struct op *op) {
    const ProtobufCBinaryData *hash = &op->request->run->callable;
    TRY(codec_check_hash(hash));
    memcpy(op->entry->callable, hash->data, CHIPD_HASH_BYTES);
    chipd_status status = program_acquire(services->programs, hash->data, &op->program);
    op_journal_state(op, status == CHIPD_PENDING ? JOURNAL_LOADING : JOURNAL_ADMITTED);
    op->entry->is_composite = !status && callable_is_composite(op->program->callable);
    return status;
}

/* This is the last step that may have to wait, since it takes the turn to print. */
static chipd_status begin_observing(struct op *op) {
    const Chipd__Run *message = op->request->run;
    if (message->profile > MAX_PROFILE_LEVEL)
        return FAIL(CHIPD_ERR_ARGUMENT, "a profile's level is 0 to %d, not %u", MAX_PROFILE_LEVEL,
                    message->profile);
    if (op->program->prints)
        TRY(printing_begin(&op->scheduler->printing, &op->printed, message->wants_printed));
    return message->profile ? profile_create(message->profile, &op->profile) : CHIPD_OK;
}

static chipd_status resolve_launch(struct run *run) {
    const struct program *program = run->op->program;
    chipd_launch asked = run->launch;
    uint32_t queues = run->op->request->run->queues;
    if (queues > CHIPD_MAX_QUEUES)
        return FAIL(CHIPD_ERR_LIMIT, "%u queues are over the limit of %d", queues,
                    CHIPD_MAX_QUEUES);
    if (callable_is_composite(program->callable)) {
        if (launch_names_grid(&asked) || launch_axes(asked.block) || launch_axes(asked.offset))
            return FAIL(CHIPD_ERR_ARGUMENT, "a composite chooses its own grids and blocks; "
                                            "it takes only a block_dim");
        return CHIPD_OK;
    }
    TRY(default_grid_choose(program->signature, run->arguments, run->order, &asked));
    return launch_resolve(&asked, &program->kernels[0]->compiled->limits,
                          run->context->device->info->compute_units, &run->launch);
}

static enum queue_kind queue_kind_for(const struct op *op) {
    if (op->profile)
        return QUEUE_TIMED;
    return op->program->prints ? QUEUE_PRINTING : QUEUE_PLAIN;
}

chipd_status handle_run(struct services *services, struct op *op) {
    if (!op->program)
        TRY(acquire_program(services, op));
    TRY(op_check_stopped(op));
    TRY(run_wait_for_arguments(op));
    TRY(begin_observing(op));
    struct run *run = arena_alloc(&op->arena, sizeof *run);
    if (!run)
        return FAIL_NO_MEMORY();
    TRY(run_read(op, run));
    TRY(resolve_launch(run));
    run->orchestrators = services->orchestrators;
    bool is_composite = op->entry->is_composite;
    op_schedule(op,
                &(struct placement){.kind = queue_kind_for(op),
                                    .needs_own_queue = is_composite,
                                    .similarity_key = op->decoded,
                                    .staged_bytes = staging_plan(run),
                                    .enqueue = is_composite ? enqueue_composite : enqueue_kernel,
                                    .plan = run});
    return CHIPD_OK;
}
