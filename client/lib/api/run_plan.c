/* A run's small tensors ride in its own request and reply. Large ones go through temporary device
 * buffers, and those in shared buffers or on the device stay where they are. */
#include "client/lib/api/run_plan.h"

#include "client/lib/args/args.h"
#include "core/callable/default_grid.h"
#include "core/tensor/record.h"
#include "core/tensor/view_overlap.h"
#include "proto/convert.h"
#include "proto/layout.h"

#include <inttypes.h>

/* ---- Checking ---- */

static bool share_bytes(const struct listed_argument *a, const struct listed_argument *b) {
    if (a->operand.buffer != b->operand.buffer ||
        !extents_overlap(a->operand.extent, b->operand.extent))
        return false;
    struct view first = listed_operand(a).view;
    struct view second = listed_operand(b).view;
    return views_overlap(&first, &second);
}

/* check_overlaps() refuses two written tensors that share bytes. */
static chipd_status check_overlaps(const chipd_args *args, const struct argument *view) {
    for (size_t i = 0; i < args->count; i++)
        for (size_t j = 0; is_written(view[i].tag) && j < i; j++)
            if (is_written(view[j].tag) && share_bytes(&args->listed[i], &args->listed[j]))
                return bind_report_overlap(view, j, i);
    return CHIPD_OK;
}

/* check_arguments() holds the arguments against the signature, so that nothing is uploaded for a
 * run that must fail. The executor checks them again. `*bound` gets the list's own arguments, and
 * after them the sizes that the signature supplies. */
static chipd_status check_arguments(const struct registration *registration, const chipd_args *args,
                                    chipd_launch launch, struct arena *scratch,
                                    struct argument **bound, size_t *count) {
    const chipd_signature *signature = registration->signature;
    *count = args->count;
    TRY(args_view(args, chipd_signature_count(signature), scratch, bound));
    if (signature && signature->names_sizes)
        TRY(bind_supply_sizes(signature, *bound, count, scratch));
    uint16_t order[MAX_PARAMETERS];
    TRY(bind_arguments(signature, *bound, *count, order, scratch));
    if (registration->is_kernel && signature)
        TRY(default_grid_choose(signature, *bound, order, &launch));
    return check_overlaps(args, *bound);
}

/* ---- Describing ---- */

/* The message for one argument, with the messages that it may point to. */
struct argument_message {
    Chipd__Argument argument;
    Chipd__Place place;
    Chipd__Layout layout;
};

/* add_host_tensor() adds a tensor in the caller's memory to the plan, and chooses its route. It
 * leaves `*place` alone for an inline one. */
static chipd_status add_host_tensor(struct job_plan *plan, chipd_worker *worker,
                                    const struct operand *operand, const struct argument *argument,
                                    Chipd__Place *place) {

    uint64_t largest = worker->info.device->max_buffer_bytes;
    if (argument->bytes > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes are over the device's limit of %" PRIu64 " for one buffer",
                    argument->bytes, largest);
    struct view remote = {.data = VIEW_ORIGIN,
                          .type = argument->type,
                          .rank = argument->rank,
                          .shape = operand->view.shape};
    TRY(record_copy(plan->arena, remote.type.record, RECORD_AS_IT_IS, &remote.type.record));
    struct job_tensor *tensor = NULL;
    TRY(plan_add_tensor(plan, &worker->shared, operand, argument->tag, &remote, &tensor, place));
    if (tensor->route == ROUTE_SHARED)
        return CHIPD_OK;
    uint64_t up = is_read(tensor->tag) ? tensor->size : 0;
    uint64_t down = is_written(tensor->tag) ? tensor->size : 0;
    if (plan->inline_up + up <= MAX_INLINE_BYTES && plan->inline_down + down <= MAX_INLINE_BYTES) {
        plan->inline_up += up;
        plan->inline_down += down;
        return CHIPD_OK;
    }
    tensor->route = ROUTE_BULK;
    tensor->buffer = connection_new_buffer_id(&worker->connection);
    plan->bulk_bytes += tensor->size;
    plan->wants_window = true;
    *place = place_in(CHIPD__SPACE__SPACE_TEMPORARY, tensor->buffer, 0);
    return CHIPD_OK;
}

/* describe_place() says in the message where the executor finds a tensor that is not empty. */
static chipd_status describe_place(struct job_plan *plan, chipd_worker *worker,
                                   const struct listed_argument *listed,
                                   struct argument_message *message) {
    struct operand operand = listed_operand(listed);
    if (operand.worker && operand.worker != worker)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is a resident tensor of another connection");
    if (operand.worker) {
        plan_use_resident(plan, operand.buffer, operand.serial, is_written(listed->argument.tag));
        message->place =
            place_in(CHIPD__SPACE__SPACE_DEVICE, operand.buffer, resident_offset(&operand.view));
    } else {
        TRY(add_host_tensor(plan, worker, &operand, &listed->argument, &message->place));
    }
    if (message->place.space == CHIPD__SPACE__SPACE_PAYLOAD)
        return CHIPD_OK;
    message->argument.place = &message->place;
    /* The library packs a large tensor itself. The executor converts one that it finds in place. */
    bool is_in_place = operand.worker || message->place.space == CHIPD__SPACE__SPACE_SHARED;
    if (is_in_place && !listed->is_plain) {
        message->layout = layout_to_message(&operand.view);
        message->argument.layout = &message->layout;
    }
    return CHIPD_OK;
}

/* describe_argument() fills in one message. `listed` is NULL for a size that the signature has
 * supplied. A scalar goes as it was given, not as it was bound. */
static chipd_status describe_argument(struct job_plan *plan, chipd_worker *worker,
                                      const struct listed_argument *listed,
                                      const struct argument *bound,
                                      struct argument_message *message) {
    const struct argument *from = listed ? &listed->argument : bound;
    message->argument = (Chipd__Argument)CHIPD__ARGUMENT__INIT;
    message->place = (Chipd__Place)CHIPD__PLACE__INIT;
    Chipd__Argument *to = &message->argument;
    to->name = (char *)(bound->name ? bound->name : "");
    to->tag = (Chipd__Direction)from->tag;
    to->is_null = from->is_null;
    to->same_as = bound->same_as;
    to->dtype = (Chipd__DType)(from->type.dtype ? from->type.dtype : from->value.dtype);
    to->record = type_record_text(from->type);
    to->n_shape = from->rank;
    to->shape = (int64_t *)bound->shape;
    if (!listed || !is_tensor(from->tag)) {
        to->value.data = (uint8_t *)scalar_bytes(&from->value);
        to->value.len = scalar_size(&from->value);
        return CHIPD_OK;
    }
    to->no_zero = (listed->operand.flags & CHIPD_NO_ZERO) != 0;
    /* The worker prepares a check for each argument that asks for one, needed or not. */
    to->refuses_writes = (listed->operand.flags & CHIPD_REFUSE_WRITES) &&
                         bind_may_be_written(plan->registration->signature, bound);
    return from->bytes ? describe_place(plan, worker, listed, message) : CHIPD_OK;
}

chipd_status plan_run(struct job_plan *plan, chipd_worker *worker, const chipd_args *args,
                      const chipd_run_config *config) {
    struct arena *scratch = &worker->jobs.scratch;
    arena_reset(scratch);
    struct argument *bound = NULL;
    Chipd__Run run = CHIPD__RUN__INIT;
    TRY(check_arguments(plan->registration, args, config->launch, scratch, &bound,
                        &run.n_arguments));

    Chipd__Launch launch = launch_to_message(&config->launch);
    run.callable = (ProtobufCBinaryData){CHIPD_HASH_BYTES, plan->registration->hash};
    run.launch = &launch;
    run.profile = config->profile;
    run.queues = config->queues;
    run.priority = config->priority;
    run.timeout_ms = config->timeout_ms;
    plan->is_profiled = config->profile;
    run.wants_printed = plan->registration->prints;
    run.arguments = arena_alloc(scratch, run.n_arguments * sizeof(void *));
    struct argument_message *messages = arena_alloc(scratch, run.n_arguments * sizeof *messages);
    if (!run.arguments || !messages)
        return FAIL_NO_MEMORY();
    TRY(plan_reserve_tensors(plan, args->tensor_count));
    for (size_t i = 0; i < run.n_arguments; i++) {
        const struct listed_argument *listed = i < args->count ? &args->listed[i] : NULL;
        TRY_IN(describe_argument(plan, worker, listed, &bound[i], &messages[i]), "argument %s",
               ARGUMENT_LABEL(bound[i].name, i));
        run.arguments[i] = &messages[i].argument;
    }
    /* This matters only for a retry, which only a job with large tensors can have. */
    for (size_t i = 0; plan->bulk_bytes && i < run.n_arguments; i++)
        if (argument_may_hold_addresses(&bound[i]))
            plan->may_hold_addresses = true;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_RUN, &run);
    return plan_set_request(plan, &request);
}
