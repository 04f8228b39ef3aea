/* The public calls on runs: checking the arguments, choosing their routes, packing the request. */
#include "client/lib/args/args.h"
#include "client/lib/job/job.h"
#include "core/base/clock.h"
#include "core/base/sized.h"
#include "core/callable/callable.h"
#include "core/callable/default_grid.h"
#include "core/tensor/record.h"
#include "core/tensor/view_overlap.h"
#include "proto/convert.h"
#include "proto/layout.h"

#include <inttypes.h>

static bool share_bytes(const struct listed_argument *a, const struct listed_argument *b) {
    if (a->operand.buffer != b->operand.buffer ||
        !extents_overlap(a->operand.extent, b->operand.extent))
        return false;
    struct view first = listed_operand(a).view, second = listed_operand(b).view;
    return views_overlap(&first, &second);
}

static chipd_status check_overlaps(const chipd_args *args, const struct argument *view) {
    for (size_t i = 0; i < args->count; i++)
        for (size_t j = 0; is_written(view[i].tag) && j < i; j++)
            if (is_written(view[j].tag) && share_bytes(&args->listed[i], &args->listed[j]))
                return bind_report_overlap(view, j, i);
    return CHIPD_OK;
}

/* The executor checks again. This is so that nothing is uploaded for a run that must fail. Past the
 * list's own arguments come the sizes that the signature supplies. */
static chipd_status check(const chipd_job *job, const chipd_args *args, chipd_launch launch,
                          struct arena *scratch, struct argument **view, size_t *count) {
    const chipd_signature *signature = job->registration->signature;
    *count = args->count;
    TRY(args_view(args, chipd_signature_count(signature), scratch, view));
    if (signature && signature->names_sizes)
        TRY(bind_supply_sizes(signature, *view, count, scratch));
    uint16_t order[MAX_PARAMETERS];
    TRY(bind_arguments(signature, *view, *count, order, scratch));
    if (job->registration->is_kernel && signature)
        TRY(default_grid_choose(signature, *view, order, &launch));
    return check_overlaps(args, *view);
}

struct argument_message {
    Chipd__Argument argument;
    Chipd__Place place;
    Chipd__Layout layout;
};

static chipd_status route_from_host(chipd_job *job, const struct operand *operand,
                                    const struct argument *argument, Chipd__Place *place) {
    chipd_worker *worker = job->worker;
    uint64_t largest = worker->info.device->max_buffer_bytes;
    if (argument->bytes > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes are over the device's limit of %" PRIu64 " for one buffer",
                    argument->bytes, largest);
    struct view seen = {VIEW_ORIGIN, argument->type, false, argument->rank, operand->view.shape};
    TRY(record_copy(&job->arena, seen.type.record, RECORD_AS_IT_IS, &seen.type.record));
    struct job_tensor *tensor = NULL;
    TRY(job_add_tensor(job, operand, argument->tag, &seen, &tensor, place));
    if (tensor->route == ROUTE_SHARED)
        return CHIPD_OK;
    uint64_t up = is_read(tensor->tag) ? tensor->size : 0;
    uint64_t down = is_written(tensor->tag) ? tensor->size : 0;
    if (job->inline_up + up <= MAX_INLINE_BYTES && job->inline_down + down <= MAX_INLINE_BYTES) {
        job->inline_up += up;
        job->inline_down += down;
        return CHIPD_OK;
    }
    tensor->route = ROUTE_BULK;
    tensor->buffer = ++worker->last_buffer_id;
    job->bulk_bytes += tensor->size;
    job->wants_window = true;
    *place = place_in(CHIPD__SPACE__SPACE_TEMPORARY, tensor->buffer, 0);
    return CHIPD_OK;
}

static chipd_status describe_place(chipd_job *job, const struct listed_argument *listed,
                                   struct argument_message *message) {
    struct operand operand = listed_operand(listed);
    if (operand.worker && operand.worker != job->worker)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is a resident tensor of another connection");
    if (operand.worker) {
        job_use_resident(job, resident_bits(operand.buffer, operand.serial),
                         is_written(listed->argument.tag));
        message->place =
            place_in(CHIPD__SPACE__SPACE_DEVICE, operand.buffer, resident_offset(&operand.view));
    } else {
        TRY(route_from_host(job, &operand, &listed->argument, &message->place));
    }
    if (message->place.space == CHIPD__SPACE__SPACE_PAYLOAD)
        return CHIPD_OK;
    message->argument.place = &message->place;
    if (!listed->plain && (operand.worker || message->place.space == CHIPD__SPACE__SPACE_SHARED)) {
        message->layout = layout_to_message(&operand.view);
        message->argument.layout = &message->layout;
    }
    return CHIPD_OK;
}

/* `listed` is NULL for a size that was supplied. Scalars go as they were given. */
static chipd_status describe(chipd_job *job, const struct listed_argument *listed,
                             const struct argument *bound, struct argument_message *message) {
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
    to->refuses_writes = listed->operand.flags & CHIPD_REFUSE_WRITES && bound->writable_through &&
                         job->registration->is_kernel;
    return from->bytes ? describe_place(job, listed, message) : CHIPD_OK;
}

static chipd_status plan_request(chipd_job *job, const chipd_args *args,
                                 const chipd_run_config *config) {
    struct arena *scratch = &job->worker->scratch;
    arena_reset(scratch);
    struct argument *bound = NULL;
    Chipd__Run run = CHIPD__RUN__INIT;
    TRY(check(job, args, config->launch, scratch, &bound, &run.n_arguments));

    Chipd__Launch launch = launch_to_message(&config->launch);
    run.callable = (ProtobufCBinaryData){CHIPD_HASH_BYTES, job->registration->hash};
    run.launch = &launch;
    run.profile = config->profile;
    run.queues = config->queues;
    run.priority = config->priority;
    run.timeout_ms = job->timeout_ms = config->timeout_ms;
    job->is_profiled = config->profile;
    run.wants_printed = job->registration->prints;
    run.arguments = arena_alloc(scratch, run.n_arguments * sizeof(void *));
    struct argument_message *messages = arena_alloc(scratch, run.n_arguments * sizeof *messages);
    job->tensors = arena_alloc(&job->arena, args->tensor_count * sizeof *job->tensors);
    if (!run.arguments || !messages || !job->tensors)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < run.n_arguments; i++) {
        TRY_IN(describe(job, i < args->count ? &args->listed[i] : NULL, &bound[i], &messages[i]),
               "argument %s", ARGUMENT_LABEL(bound[i].name, i));
        run.arguments[i] = &messages[i].argument;
    }
    for (size_t i = 0; job->bulk_bytes && i < run.n_arguments; i++)
        job->may_hold_addresses |= argument_may_hold_addresses(&bound[i]);
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_RUN, &run);
    return job_set_request(job, &request);
}

struct run_order {
    const chipd_callable *callable;
    const chipd_args *args;
    chipd_group_job *whole;
    chipd_run_config config;
    uint64_t since, deadline; /* 0 without a timeout */
};

static chipd_status read_config(struct run_order *order, const chipd_run_config *config) {
    TRY(SIZED_READ(chipd_run_config, &order->config, config));
    if (order->config.timeout_ms) {
        order->since = clock_now();
        order->deadline = clock_after_ms(order->since, order->config.timeout_ms);
    }
    return CHIPD_OK;
}

static chipd_status register_for(chipd_worker *worker, const struct run_order *order) {
    uint64_t timeout = order->config.timeout_ms;
    uint64_t gone = timeout ? min_u64((clock_now() - order->since) / NS_PER_MS, timeout - 1) : 0;
    chipd_status status = chipd_register_within(worker, order->callable, timeout - gone, NULL);
    if (status != CHIPD_ERR_DEADLINE || !gone)
        return status;
    /* The worker's message has only the time that was left. */
    struct text limit = TEXT_ON_STACK(32);
    text_add_duration(&limit, timeout);
    return FAIL(status, "%s: compiling it: it was not done within its deadline of %s",
                callable_label(order->callable), limit.buffer);
}

/* CHIPD_PENDING if the callable must be registered first. */
static chipd_status plan_run(chipd_job *job, const void *data) {
    static const chipd_args no_args;
    const struct run_order *order = data;
    job->registration = order->callable ? registration_find(job->worker, order->callable) : NULL;
    if (!job->registration)
        return CHIPD_PENDING;
    job->user_data = order->config.user_data;
    job->on_report = order->config.on_report;
    job->whole = order->whole;
    job->since = order->since;
    job->deadline = order->deadline;
    TRY_IN(plan_request(job, order->args ? order->args : &no_args, &order->config), "run of %s",
           job->registration->label);
    return CHIPD_OK;
}

chipd_status chipd_run(chipd_worker *worker, const chipd_callable *callable, const chipd_args *args,
                       const chipd_run_config *config) {
    struct run_order order = {callable, args};
    TRY(read_config(&order, config));
    chipd_status status;
    while ((status = job_perform(worker, plan_run, &order)) == CHIPD_PENDING)
        TRY(register_for(worker, &order));
    return status;
}

chipd_status run_rehearse(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config) {
    struct run_order order = {callable, args};
    TRY(read_config(&order, config));
    chipd_status status;
    while ((status = job_rehearse(worker, plan_run, &order)) == CHIPD_PENDING)
        TRY(register_for(worker, &order));
    return status;
}

chipd_status run_submit_part(chipd_worker *worker, const chipd_callable *callable,
                             const chipd_args *args, const chipd_run_config *config,
                             chipd_group_job *whole, chipd_job **out) {
    struct run_order order = {callable, args, whole};
    TRY(read_config(&order, config));
    enum job_audience audience = whole ? JOB_HIDDEN : JOB_REPORTED;
    chipd_status status;
    while ((status = job_submit(worker, plan_run, &order, audience, out)) == CHIPD_PENDING)
        TRY(register_for(worker, &order));
    return status;
}

chipd_status chipd_submit(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config, chipd_job **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the job");
    *out = NULL;
    return run_submit_part(worker, callable, args, config, NULL, out);
}
