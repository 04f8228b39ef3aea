#include "daemon/executor/staging/run.h"

#include "core/tensor/record.h"
#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/staging/launch_rules.h"
#include "daemon/executor/staging/transfer.h"
#include "proto/layout.h"

#include <inttypes.h>

chipd_status run_await_arguments(struct op *op) {
    const Chipd__Run *message = op->request->run;
    for (size_t i = 0; i < message->n_arguments; i++) {
        TRY(op_await_place(op, message->arguments[i]->place));
        if (message->arguments[i]->layout)
            TRY(builtins_require(&op->program->cache->builtins, BUILTIN_COPIES));
        /* A composite loads it only when a task turns out to need it. */
        if (message->arguments[i]->refuses_writes && message->arguments[i]->place &&
            !op->entry->is_composite)
            TRY(builtins_require(&op->program->cache->builtins, BUILTIN_DIGEST));
    }
    return CHIPD_OK;
}

static chipd_status read_scalar(struct op *op, const Chipd__Argument *message,
                                struct argument *argument) {
    if (argument->tag == CHIPD_SCALAR && message->dtype)
        TRY(type_from_message(&op->arena, message->dtype, message->record, &argument->type));
    size_t size = argument->type.dtype ? type_size(argument->type) : sizeof(uint64_t);
    bool is_vector = argument->type.dtype && !argument->type.record && message->n_shape;
    argument->rank = is_vector ? 1 : 0;
    argument->shape = message->shape;
    if (is_vector) {
        if (message->n_shape > 1 || message->shape[0] < 1 || message->shape[0] > MAX_LANES)
            return FAIL(CHIPD_ERR_ARGUMENT, "a vector has 1 to %d lanes", MAX_LANES);
        size *= (size_t)message->shape[0];
    }
    if (message->value.len != size)
        return FAIL(CHIPD_ERR_ARGUMENT, "its value has %zu bytes, not %zu", message->value.len,
                    size);
    argument->value.dtype = argument->type.dtype;
    if (argument->type.record || is_vector) {
        argument->value.dtype = CHIPD_RECORD;
        argument->value.borrowed.start = message->value.data;
        argument->value.borrowed.size = size;
    } else {
        memcpy(argument->value.bytes, message->value.data, size);
    }
    return CHIPD_OK;
}

static chipd_status read_place(struct op *op, const Chipd__Argument *message,
                               const struct argument *argument, struct run_tensor *tensor) {
    TRY(session_find_place(op->session, message->place, &tensor->buffer));
    if (!tensor->buffer && message->layout)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a run's payload has no layouts");
    if (!tensor->buffer)
        return CHIPD_OK;
    /* This is the tensor as the kernel sees it. */
    struct side seen = {
        .view = {VIEW_ORIGIN, argument->type, false, argument->rank, argument->shape}};
    tensor->view = seen.view;
    if (message->layout)
        TRY(layout_from_message(&op->arena, message->layout, argument->rank, argument->shape,
                                &tensor->view));
    TRY(view_place(&tensor->view, message->place->offset, tensor->buffer->size,
                   &(struct extent){0}));
    tensor->is_plain = !message->layout || copy_is_flat(&tensor->view, &seen.view);
    struct side stored = side_in_buffer(tensor->buffer, tensor->view);
    if (!tensor->is_plain && is_read(argument->tag))
        TRY(transfer_check(&seen, &stored));
    if (!tensor->is_plain && is_written(argument->tag))
        TRY(transfer_check(&stored, &seen));
    return CHIPD_OK;
}

static chipd_status read_argument(struct op *op, const Chipd__Argument *message,
                                  struct argument *argument, struct run_tensor *tensor) {
    argument->name = *message->name ? message->name : NULL;
    argument->tag = (chipd_direction)message->tag;
    if (argument->name)
        TRY(text_check_name(argument->name));
    if (message->is_null || message->same_as) {
        argument->tag = CHIPD_IN;
        argument->is_null = !message->same_as;
        argument->same_as = (uint16_t)min_u64(message->same_as, UINT16_MAX);
    } else if (argument->tag == CHIPD_SCALAR || argument->tag == CHIPD_LOCAL) {
        TRY(read_scalar(op, message, argument));
    } else {
        if (!is_read(argument->tag) && !is_written(argument->tag))
            return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a tag", (int)argument->tag);
        argument->rank = (uint32_t)message->n_shape;
        argument->shape = message->shape;
        TRY(type_from_message(&op->arena, message->dtype, message->record, &argument->type));
        TRY(type_tensor_bytes(argument->type, message->n_shape, message->shape, &argument->bytes));
        tensor->no_zero = message->no_zero;
        tensor->refuses_writes = message->refuses_writes;
        TRY(read_place(op, message, argument, tensor));
    }
    if (argument->type.record && argument->type.record->has_big_endian)
        return FAIL(CHIPD_ERR_ARGUMENT, "a kernel sees no big-endian fields");
    return CHIPD_OK;
}

/* place_tensors() applies the launch rules to the tensors in buffers. Those in the payload are
 * copies already, and an argument that is the same as another gets what that one gets. */
static chipd_status place_tensors(struct run *run) {
    const struct device *device = run->context->device;
    struct launch_operand *operands = arena_alloc(&run->op->arena, run->count * sizeof *operands);
    if (!operands)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        const struct run_tensor *tensor = &run->tensors[i];
        if (!tensor->buffer || !argument->bytes)
            continue;
        operands[count++] = (struct launch_operand){
            .memory = tensor->buffer,
            .view = &tensor->view,
            .bytes = argument->bytes,
            .index = (uint16_t)i,
            .is_written = is_written(argument->tag),
            .is_plain = tensor->is_plain,
            .is_unreachable = !tensor->buffer->memory,
            /* A buffer that stands in for the client's memory is a copy already. */
            .is_unprotected = argument->writable_through && !buffer_stands_in(tensor->buffer)};
    }
    const struct launch_rules rules = {.merges_same_views = false,
                                       .may_use_addresses = false,
                                       .device_alignment = device->alignment};
    uint16_t refused[2];
    if (!launch_rules_compare(&rules, operands, count, refused))
        return bind_report_overlap(run->arguments, refused[0], refused[1]);
    launch_rules_place(&rules, operands, count);
    for (size_t i = 0; i < count; i++) {
        run->tensors[operands[i].index].is_in_place = !operands[i].is_staged;
        /* A tensor that is too large will be refused, so the run need not wait for its room. */
        if (operands[i].is_staged)
            run->staged_bytes += min_u64(operands[i].bytes, device->info->max_buffer_bytes);
    }
    return CHIPD_OK;
}

static chipd_status check_payload_size(const struct run *run) {
    uint64_t payload = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        if (!run->tensors[i].buffer && is_read(argument->tag) && !argument->same_as)
            payload += min_u64(argument->bytes, UINT32_MAX);
    }
    if (payload != run->op->frame.payload_size)
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: the inputs take %" PRIu64 " bytes, and the payload has %zu",
                    payload, run->op->frame.payload_size);
    return CHIPD_OK;
}

/* plan_input_checks() keeps `refuses_writes` only for the inputs that a kernel could write. */
static void plan_input_checks(struct run *run) {
    for (size_t i = 0; i < run->count; i++) {
        struct argument *argument = &run->arguments[i];
        if (!bind_may_be_written(run->op->program->signature, argument))
            run->tensors[i].refuses_writes = false;
        /* A composite's tasks protect their own inputs. */
        if (run->op->entry->is_composite)
            argument->writable_through = NULL;
    }
}

static chipd_status declare_accesses(const struct run *run) {
    bool follows_addresses = false;
    for (size_t i = 0; i < run->count; i++) {
        const struct run_tensor *tensor = &run->tensors[i];
        if (tensor->buffer) {
            struct side side = side_in_buffer(tensor->buffer, tensor->view);
            TRY(side_declare_access(run->op, &side, is_written(run->arguments[i].tag)));
        }
        if (run->op->scheduler->buffers->with_address &&
            argument_may_hold_addresses(&run->arguments[i]))
            follows_addresses = true;
    }
    /* The next executor's memory has other addresses. */
    run->op->entry->is_unrepeatable = follows_addresses;
    return follows_addresses ? op_declare_following_addresses(run->op) : CHIPD_OK;
}

chipd_status run_read(struct op *op, struct run *run) {
    const Chipd__Run *message = op->request->run;
    size_t count = message->n_arguments, tensors = 0;
    for (size_t i = 0; i < count; i++)
        if (is_tensor((chipd_direction)message->arguments[i]->tag))
            tensors++;
    TRY(bind_check_counts(tensors, count - tensors));
    *run = (struct run){
        .op = op,
        .context = op->scheduler->context,
        .count = count,
        .arguments = arena_array(&op->arena, count, sizeof *run->arguments),
        .tensors = arena_array(&op->arena, count, sizeof *run->tensors),
        .order = arena_array(&op->arena, count, sizeof *run->order),
    };
    if (!run->arguments || !run->tensors || !run->order)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY_IN(read_argument(op, message->arguments[i], &run->arguments[i], &run->tensors[i]),
               "argument %s", ARGUMENT_LABEL(run->arguments[i].name, i));
    TRY(bind_resolve_same(run->arguments, count));
    TRY(bind_arguments(op->program->signature, run->arguments, count, run->order, &op->arena));
    plan_input_checks(run);
    TRY(place_tensors(run));
    TRY(check_payload_size(run));
    TRY(launch_from_message(message->launch, &run->launch));
    return declare_accesses(run);
}
