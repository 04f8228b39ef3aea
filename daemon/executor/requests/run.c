/* The Run request: checking a run, scheduling it, and starting its kernel or its composite. */
#include "core/callable/callable.h"
#include "core/callable/default_grid.h"
#include "daemon/executor/graph/orchestration.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/active_queue.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/ordering.h"
#include "daemon/executor/scheduler/writes.h"
#include "daemon/executor/staging/launch.h"
#include "daemon/executor/staging/stage.h"

#define MAX_PROFILE_LEVEL 3

/* What the request keeps in its op's arena. */
struct run_plan {
    struct run run;
    struct stage stage;
    struct thread_pool *orchestrators;
};

/* ---- Once the run has its queue ---- */

/* launch() has room in `arguments` for those of all parameters. */
static chipd_status launch(struct stage *stage, struct device_argument *arguments) {
    const struct run *run = stage->run;
    if (launch_is_empty(&run->launch))
        return CHIPD_OK;
    struct op *op = run->op;
    struct write *before = op->writes;
    for (size_t at = 0; at < run->count; at++) {
        size_t index = run->order[at];
        arguments[at] = stage->tensors[index].on_device;
        arguments[at].given = &run->arguments[index];
        if (is_written(run->arguments[index].tag))
            TRY(stage_will_write(stage, index));
    }
    struct launch_command command = {
        .kernel = op->program->kernels[0]->compiled, .shape = &run->launch, .arguments = arguments};
    chipd_status status = launch_enqueue(&(struct encoder){op->queue}, &command,
                                         &(struct launch_label){.profile = op->profile},
                                         stage->downloads ? NULL : op_fence(op));
    if (status)
        op_forget_writes(op, before);
    return status;
}

static chipd_status queue_kernel_run(struct op *op, struct stage *stage) {
    struct device_argument *arguments =
        arena_alloc(&op->arena, stage->run->count * sizeof *arguments);
    if (!arguments)
        return FAIL_NO_MEMORY();
    op_consider_sharing_fence(op);
    chipd_status status = stage_begin(stage);
    if (!status)
        status = launch(stage, arguments);
    return stage_finish(stage, status);
}

static void enqueue_kernel(struct op *op, void *data) {
    struct run_plan *plan = data;
    op_submit(op, queue_kernel_run(op, &plan->stage));
}

static void finish_composite(struct stage *stage, chipd_status status) {
    struct op *op = stage->run->op;
    if (!status && op->is_given_up)
        status = op_check_stopped(op);
    op_submit(op, stage_finish(stage, status));
}

static void enqueue_composite(struct op *op, void *data) {
    struct run_plan *plan = data;
    assert(op == plan->run.op);
    chipd_status status = stage_begin(&plan->stage);
    if (!status)
        status = orchestration_start(plan->orchestrators, &plan->stage, finish_composite);
    if (status)
        finish_composite(&plan->stage, status);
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

/* begin_observing() sets up printing and the profile. It takes the turn to print, so it must be the
 * last step that may have to wait. */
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
    TRY(run_await_arguments(op));
    TRY(begin_observing(op));
    struct run_plan *plan = arena_alloc(&op->arena, sizeof *plan);
    if (!plan)
        return FAIL_NO_MEMORY();
    TRY(run_read(op, &plan->run));
    TRY(resolve_launch(&plan->run));
    TRY(stage_init(&plan->stage, &plan->run));
    plan->orchestrators = services->orchestrators;
    bool is_composite = op->entry->is_composite;
    op_schedule(op,
                &(struct placement){.kind = queue_kind_for(op),
                                    .needs_own_queue = is_composite,
                                    .similarity_key = op->decoded,
                                    .staged_bytes = plan->run.staged_bytes,
                                    .enqueue = is_composite ? enqueue_composite : enqueue_kernel,
                                    .plan = plan});
    return CHIPD_OK;
}
