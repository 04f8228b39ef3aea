/* Planning a copy to, from or between the resident tensors of one worker. */
#include "client/lib/job/job.h"
#include "core/tensor/copy.h"
#include "proto/layout.h"

static Chipd__Place place_of(const struct operand *resident) {
    return place_in(CHIPD__SPACE__SPACE_DEVICE, resident->buffer, resident_offset(&resident->view));
}

static void use_if_resident(chipd_job *job, const struct operand *operand, bool writes) {
    if (operand->worker)
        job_use_resident(job, resident_bits(operand->buffer, operand->serial), writes);
}

void copy_message_init(struct copy_message *message, Chipd__Place destination,
                       const struct view *to, Chipd__Place source, const struct view *from) {
    *message = (struct copy_message){CHIPD__COPY__INIT, destination, source, layout_to_message(to),
                                     layout_to_message(from)};
    Chipd__Copy *copy = &message->copy;
    copy->destination = &message->destination;
    copy->source = &message->source;
    const struct view *in_payload = source.space == CHIPD__SPACE__SPACE_PAYLOAD ? from : to;
    copy->size = view_count(to) * type_size(in_payload->type);
    if (!copy_is_flat(to, from)) {
        copy->destination_layout = &message->to;
        copy->source_layout = &message->from;
        copy->n_shape = to->rank;
        copy->shape = (int64_t *)to->shape;
    }
    message->request = codec_request(CHIPD__REQUEST__BODY_COPY, copy);
}

static chipd_status plan_one_request(chipd_job *job, Chipd__Place destination,
                                     const struct view *to, Chipd__Place source,
                                     const struct view *from) {
    struct copy_message message;
    copy_message_init(&message, destination, to, source, from);
    return job_set_request(job, &message.request);
}

static chipd_status plan_with_host(chipd_job *job, const struct copy_order *order) {
    bool up = order->to->worker;
    const struct operand *host = up ? order->from : order->to;
    const struct operand *resident = up ? order->to : order->from;
    job->tensors = arena_alloc(&job->arena, sizeof *job->tensors);
    if (!job->tensors)
        return FAIL_NO_MEMORY();
    struct view remote = resident->view;
    struct job_tensor *tensor = NULL;
    Chipd__Place place;
    TRY(view_keep(&job->arena, &remote));
    TRY(job_add_tensor(job, host, up ? CHIPD_IN : CHIPD_OUT, &remote, &tensor, &place));
    if (tensor->route == ROUTE_SHARED)
        return up ? plan_one_request(job, place_of(resident), &remote, place, &host->view)
                  : plan_one_request(job, place, &host->view, place_of(resident), &remote);
    tensor->route = ROUTE_RESIDENT;
    tensor->buffer = resident->buffer;
    job->wants_window = tensor->size > MAX_INLINE_BYTES;
    return CHIPD_OK;
}

chipd_status job_plan_copy(chipd_job *job, const void *data) {
    const struct copy_order *order = data;
    use_if_resident(job, order->to, true);
    use_if_resident(job, order->from, false);
    job->user_data = order->user_data;
    if (!view_count(&order->to->view))
        return CHIPD_OK;
    if (!order->to->worker || !order->from->worker)
        return plan_with_host(job, order);
    return plan_one_request(job, place_of(order->to), &order->to->view, place_of(order->from),
                            &order->from->view);
}

chipd_status job_plan_fill(chipd_job *job, const void *data) {
    const struct copy_order *order = data;
    const struct view *from = &order->from->view;
    struct view one = {from->data, from->type};
    use_if_resident(job, order->to, true);
    job->inline_up = type_size(one.type);
    job->tensors = arena_copy(
        &job->arena,
        &(struct job_tensor){.view = one, .remote = one, .size = job->inline_up, .tag = CHIPD_IN},
        sizeof *job->tensors);
    if (!job->tensors)
        return FAIL_NO_MEMORY();
    job->tensor_count = 1;
    struct copy_message message;
    copy_message_init(&message, place_of(order->to), &order->to->view,
                      place_in(CHIPD__SPACE__SPACE_PAYLOAD, 0, 0), from);
    message.copy.size = job->inline_up;
    return job_set_request(job, &message.request);
}
