#include "client/lib/job.h"

#include "proto/convert.h"

#include <inttypes.h>

static bool share_bytes(const struct listed_argument *a, const struct listed_argument *b) {
    if (!extents_overlap(a->extent, b->extent))
        return false;
    struct view first = listed_view(a), second = listed_view(b);
    return views_overlap(&first, &second);
}

static chipd_status check_overlaps(const chipd_args *args, const struct argument *view) {
    for (size_t i = 0; i < args->count; i++)
        for (size_t j = 0; is_written(view[i].tag) && j < i; j++)
            if (is_written(view[j].tag) && share_bytes(&args->listed[i], &args->listed[j]))
                return bind_report_overlap(view, j, i);
    return CHIPD_OK;
}

/* The executor checks again. This is so that nothing is uploaded for a run that must fail. */
static chipd_status check(const chipd_job *job, const chipd_args *args, struct arena *scratch) {
    struct argument *view = NULL;
    TRY(args_view(args, scratch, &view));
    uint16_t order[MAX_PARAMETERS];
    TRY(bind_arguments(job->registration->signature, view, args->count, order, scratch));
    return check_overlaps(args, view);
}

static void widen(struct extent *extent, struct extent more) {
    *extent = (struct extent){extent->end ? min_u64(extent->start, more.start) : more.start,
                              max_u64(extent->end, more.end)};
}

static chipd_status choose_route(chipd_job *job, struct job_tensor *tensor, bool plain,
                                 Chipd__Place *place) {
    chipd_worker *worker = job->worker;
    uint64_t largest = worker->info.device->max_buffer_bytes;
    if (tensor->size > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes are over the device's limit of %" PRIu64 " for one buffer",
                    tensor->size, largest);
    TRY(shared_find(worker, tensor->extent.start, tensor->extent.end - tensor->extent.start,
                    &tensor->shared));
    if (plain && tensor->shared && tensor->shared->id) {
        tensor->route = ROUTE_SHARED;
        place->space = CHIPD__SPACE__SPACE_SHARED;
        place->buffer = tensor->shared->id;
        place->offset = (uint64_t)(tensor->view.data - tensor->shared->start);
        return CHIPD_OK;
    }
    uint64_t up = is_read(tensor->tag) ? tensor->size : 0;
    uint64_t down = is_written(tensor->tag) ? tensor->size : 0;
    if (job->inline_up + up <= MAX_INLINE_BYTES && job->inline_down + down <= MAX_INLINE_BYTES) {
        job->inline_up += up;
        job->inline_down += down;
        return CHIPD_OK;
    }
    tensor->route = ROUTE_BULK;
    job->bulk_bytes += tensor->size;
    place->space = CHIPD__SPACE__SPACE_DEVICE;
    place->buffer = tensor->buffer = ++worker->last_buffer_id;
    return CHIPD_OK;
}

struct argument_message {
    Chipd__Argument argument;
    Chipd__Place place;
};

static chipd_status describe(chipd_job *job, const struct listed_argument *listed,
                             struct argument_message *message) {
    const struct argument *from = &listed->argument;
    *message = (struct argument_message){CHIPD__ARGUMENT__INIT, CHIPD__PLACE__INIT};
    Chipd__Argument *to = &message->argument;
    to->name = (char *)listed->name;
    to->tag = (Chipd__Direction)from->tag;
    if (!is_tensor(from->tag)) {
        to->dtype = (Chipd__DType)from->value.dtype;
        to->value.data = (uint8_t *)from->value.bytes;
        to->value.len = from->value.dtype ? chipd_dtype_size(from->value.dtype) : sizeof(uint64_t);
        return CHIPD_OK;
    }
    to->dtype = (Chipd__DType)from->dtype;
    to->n_shape = from->rank;
    to->shape = (int64_t *)listed->shape;
    to->no_zero = listed->no_zero;
    if (!from->bytes)
        return CHIPD_OK;
    struct job_tensor *tensor = &job->tensors[job->tensor_count++];
    *tensor = (struct job_tensor){listed_view(listed), listed->extent, from->dtype, from->bytes,
                                  from->tag};
    /* The list may change as soon as the job is submitted. */
    size_t axes = from->rank * sizeof(int64_t);
    tensor->view.shape = arena_copy(&job->arena, listed->shape, axes);
    tensor->view.strides = arena_copy(&job->arena, listed->strides, axes);
    if (!tensor->view.shape || !tensor->view.strides)
        return FAIL_NO_MEMORY();
    TRY(choose_route(job, tensor, listed->plain, &message->place));
    widen(&job->touched, tensor->extent);
    if (is_written(tensor->tag) || tensor->route == ROUTE_SHARED)
        widen(&job->contested, tensor->extent);
    to->place = tensor->route == ROUTE_INLINE ? NULL : &message->place;
    return CHIPD_OK;
}

chipd_status job_plan(chipd_job *job, const chipd_args *args, const chipd_launch *launch) {
    struct arena *scratch = &job->worker->scratch;
    arena_reset(scratch);
    TRY(check(job, args, scratch));

    Chipd__Run run = CHIPD__RUN__INIT;
    Chipd__Launch launch_message = launch_to_message(launch);
    run.callable = (ProtobufCBinaryData){CHIPD_HASH_BYTES, job->registration->hash};
    run.launch = &launch_message;
    run.n_arguments = args->count;
    run.arguments = arena_alloc(scratch, args->count * sizeof(void *));
    struct argument_message *messages = arena_alloc(scratch, args->count * sizeof *messages);
    job->tensors = arena_alloc(&job->arena, args->tensor_count * sizeof *job->tensors);
    if (!run.arguments || !messages || !job->tensors)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < args->count; i++) {
        const struct listed_argument *listed = &args->listed[i];
        TRY_IN(describe(job, listed, &messages[i]), "argument %s",
               ARGUMENT_LABEL(*listed->name ? listed->name : NULL, i));
        run.arguments[i] = &messages[i].argument;
    }

    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_RUN, &run);
    job->head = arena_alloc(&job->arena, chipd__request__get_packed_size(&request));
    if (!job->head)
        return FAIL_NO_MEMORY();
    job->head_size = chipd__request__pack(&request, job->head);
    return CHIPD_OK;
}
