/* From a Run message to arguments that have been checked. */
#include "daemon/executor/staging/run.h"
#include "core/callable/callable.h"
#include "core/tensor/record.h"
#include "daemon/executor/scheduler/accesses.h"
#include "proto/layout.h"

#include <inttypes.h>

/* Looks without allocating, since it is asked again and again while the op waits. */
chipd_status run_wait_for_arguments(struct op *op) {
    const Chipd__Run *message = op->request->run;
    for (size_t i = 0; i < message->n_arguments; i++) {
        TRY(op_await_place(op, message->arguments[i]->place));
        if (message->arguments[i]->layout)
            TRY(builtins_require(&op->program->cache->builtins, BUILTIN_COPIES));
        if (message->arguments[i]->refuses_writes && message->arguments[i]->place)
            TRY(builtins_require(&op->program->cache->builtins, BUILTIN_DIGEST));
    }
    return CHIPD_OK;
}

static chipd_status read_scalar(struct op *op, const Chipd__Argument *message,
                                struct argument *argument) {
    if (argument->tag == CHIPD_SCALAR && message->dtype)
        TRY(type_from_message(&op->arena, message->dtype, message->record, &argument->type));
    size_t size = argument->type.dtype ? type_size(argument->type) : sizeof(uint64_t);
    argument->rank = argument->type.dtype && !argument->type.record && message->n_shape;
    argument->shape = message->shape;
    if (argument->rank &&
        (message->n_shape > 1 || message->shape[0] < 1 || message->shape[0] > MAX_LANES))
        return FAIL(CHIPD_ERR_ARGUMENT, "a vector has 1 to %d lanes", MAX_LANES);
    size *= argument->rank ? (size_t)message->shape[0] : 1;
    if (message->value.len != size)
        return FAIL(CHIPD_ERR_ARGUMENT, "its value has %zu bytes, not %zu", message->value.len,
                    size);
    argument->value.dtype = argument->type.dtype;
    if (argument->type.record || argument->rank) {
        argument->value.dtype = CHIPD_RECORD;
        argument->value.borrowed.start = message->value.data;
        argument->value.borrowed.size = size;
    } else {
        memcpy(argument->value.bytes, message->value.data, size);
    }
    return CHIPD_OK;
}

static chipd_status read_place(struct op *op, const Chipd__Argument *message,
                               const struct argument *argument, struct placed *placed) {
    TRY(session_find_place(op->session, message->place, &placed->buffer));
    if (!placed->buffer)
        return message->layout
                   ? FAIL(CHIPD_ERR_PROTOCOL, "malformed message: a run's payload has no layouts")
                   : CHIPD_OK;
    struct side seen = {
        .view = {VIEW_ORIGIN, argument->type, false, argument->rank, argument->shape}};
    placed->view = seen.view;
    if (message->layout)
        TRY(layout_from_message(&op->arena, message->layout, argument->rank, argument->shape,
                                &placed->view));
    TRY(view_place(&placed->view, message->place->offset, placed->buffer->size,
                   &(struct extent){0}));
    placed->plain = !message->layout || copy_is_flat(&placed->view, &seen.view);
    struct side stored = side_of(placed);
    if (!placed->plain && is_read(argument->tag))
        TRY(transfer_check(&seen, &stored));
    if (!placed->plain && is_written(argument->tag))
        TRY(transfer_check(&stored, &seen));
    return CHIPD_OK;
}

static chipd_status read_argument(struct op *op, const Chipd__Argument *message,
                                  struct argument *argument, struct placed *placed) {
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
        placed->no_zero = message->no_zero;
        placed->refuses_writes = message->refuses_writes;
        TRY(read_place(op, message, argument, placed));
    }
    if (argument->type.record && argument->type.record->has_big_endian)
        return FAIL(CHIPD_ERR_ARGUMENT, "a kernel sees no big-endian fields");
    return CHIPD_OK;
}

static chipd_status check_places(const struct run *run) {
    uint64_t payload = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        const struct placed *placed = &run->placed[i];
        if (!placed->buffer && is_read(argument->tag) && !argument->same_as)
            payload += min_u64(argument->bytes, UINT32_MAX);
        for (size_t j = 0; placed->buffer && is_written(argument->tag) && j < i; j++)
            if (is_written(run->arguments[j].tag) && placed_overlap(placed, &run->placed[j]))
                return bind_report_overlap(run->arguments, j, i);
    }
    if (payload != run->op->frame.payload_size)
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: the inputs take %" PRIu64 " bytes, and the payload has %zu",
                    payload, run->op->frame.payload_size);
    return CHIPD_OK;
}

static void plan_input_checks(struct run *run) {
    bool is_composite = callable_is_composite(run->op->program->callable);
    for (size_t i = 0; i < run->count; i++) {
        struct placed *placed = &run->placed[i];
        /* A composite's tasks protect their own inputs. */
        if (is_composite)
            run->arguments[i].writable_through = NULL;
        placed->refuses_writes &= run->arguments[i].writable_through != NULL;
        run->digests += placed->refuses_writes && placed->buffer;
    }
}

static chipd_status claim_memory(const struct run *run) {
    bool follows_addresses = false;
    for (size_t i = 0; i < run->count; i++) {
        const struct placed *placed = &run->placed[i];
        struct side side = placed->buffer ? side_of(placed) : (struct side){NULL};
        if (placed->buffer)
            TRY(side_declare_access(run->op, &side, is_written(run->arguments[i].tag)));
        follows_addresses |= run->op->scheduler->buffers->with_address &&
                             argument_may_hold_addresses(&run->arguments[i]);
    }
    /* The next executor's memory has other addresses. */
    run->op->entry->is_unrepeatable = follows_addresses;
    return follows_addresses ? op_declare_following_addresses(run->op) : CHIPD_OK;
}

chipd_status run_read(struct op *op, struct run *run) {
    const Chipd__Run *message = op->request->run;
    size_t count = message->n_arguments, tensors = 0;
    for (size_t i = 0; i < count; i++)
        tensors += is_tensor((chipd_direction)message->arguments[i]->tag);
    TRY(bind_check_counts(tensors, count - tensors));
    *run = (struct run){
        .op = op,
        .context = op->scheduler->context,
        .count = count,
        .arguments = arena_array(&op->arena, count, sizeof *run->arguments),
        .placed = arena_array(&op->arena, count, sizeof *run->placed),
        .order = arena_array(&op->arena, count, sizeof *run->order),
    };
    if (!run->arguments || !run->placed || !run->order)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY_IN(read_argument(op, message->arguments[i], &run->arguments[i], &run->placed[i]),
               "argument %s", ARGUMENT_LABEL(run->arguments[i].name, i));
    TRY(bind_resolve_same(run->arguments, count));
    TRY(bind_arguments(op->program->signature, run->arguments, count, run->order, &op->arena));
    TRY(check_places(run));
    plan_input_checks(run);
    TRY(launch_from_message(message->launch, &run->launch));
    return claim_memory(run);
}
