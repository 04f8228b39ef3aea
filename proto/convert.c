/* Conversions of signatures, devices and launches. A message has "" where a struct has NULL. */
#include "proto/convert.h"

#include "core/base/error.h"
#include "core/callable/launch.h"
#include "core/callable/signature.h"
#include "core/tensor/record_parse.h"
#include "proto/layout.h"

#include <string.h>

static char *or_empty(const char *string) {
    return (char *)(string ? string : "");
}

static const char *or_null(const char *string) {
    return *string ? string : NULL;
}

static Chipd__Parameter *parameter_to_message(struct arena *arena, const chipd_parameter *from) {
    Chipd__Parameter to = CHIPD__PARAMETER__INIT;
    to.name = (char *)from->name;
    to.direction = (Chipd__Direction)from->direction;
    to.dtype = (Chipd__DType)from->dtype;
    to.record = type_record_text(parameter_type(from));
    to.type_name = or_empty(from->type_name);
    to.lanes = from->type_name ? from->lanes : 0;
    to.element_bytes = from->type_name ? from->element_bytes : 0;
    to.kind = (Chipd__Kind)from->kind;
    to.any_sign = from->any_sign;
    to.has_shape = from->rank >= 0;
    to.n_shape = to.has_shape ? (size_t)from->rank : 0;
    to.shape = arena_array(arena, to.n_shape, sizeof(void *));
    if (!to.shape)
        return NULL;
    for (size_t i = 0; i < to.n_shape; i++) {
        Chipd__Dimension axis = CHIPD__DIMENSION__INIT;
        axis.size = from->shape[i].size;
        axis.name = or_empty(from->shape[i].name);
        axis.variadic = from->shape[i].variadic;
        to.shape[i] = arena_copy(arena, &axis, sizeof axis);
        if (!to.shape[i])
            return NULL;
    }
    return arena_copy(arena, &to, sizeof to);
}

chipd_status signature_to_message(struct arena *arena, const chipd_signature *signature,
                                  Chipd__Signature **out) {
    *out = NULL;
    if (!signature)
        return CHIPD_OK;
    Chipd__Signature message = CHIPD__SIGNATURE__INIT;
    message.n_parameters = signature->count;
    message.parameters = arena_array(arena, signature->count, sizeof(void *));
    if (!message.parameters)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < signature->count; i++) {
        message.parameters[i] = parameter_to_message(arena, &signature->parameters[i]);
        if (!message.parameters[i])
            return FAIL_NO_MEMORY();
    }
    *out = arena_copy(arena, &message, sizeof message);
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status signature_from_message(struct arena *arena, const Chipd__Signature *message,
                                    const chipd_signature **out) {
    *out = NULL;
    if (!message)
        return CHIPD_OK;
    CLEANUP(arena_release) struct arena scratch = {0};
    chipd_parameter *parameters = arena_array(&scratch, message->n_parameters, sizeof *parameters);
    if (!parameters)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < message->n_parameters; i++) {
        const Chipd__Parameter *from = message->parameters[i];
        chipd_dimension *shape = arena_array(&scratch, from->n_shape, sizeof *shape);
        if (!shape)
            return FAIL_NO_MEMORY();
        for (size_t j = 0; j < from->n_shape; j++)
            shape[j] = (chipd_dimension){or_null(from->shape[j]->name), from->shape[j]->size,
                                         from->shape[j]->variadic};
        parameters[i] = (chipd_parameter){
            .name = from->name,
            .direction = (chipd_direction)from->direction,
            .dtype = (chipd_dtype)from->dtype,
            .type_name = or_null(from->type_name),
            .lanes = from->lanes,
            .kind = (chipd_kind)from->kind,
            .any_sign = from->any_sign,
            .element_bytes = from->element_bytes,
            .rank = from->has_shape ? (int32_t)min_u64(from->n_shape, INT32_MAX) : -1,
            .shape = shape,
        };
        if (*from->record)
            TRY(record_parse(&scratch, from->record, &parameters[i].record));
    }
    return signature_create(arena, parameters, message->n_parameters, out);
}

chipd_status devices_to_message(struct arena *arena, const struct device_list *list,
                                Chipd__Devices **out) {
    Chipd__Devices message = CHIPD__DEVICES__INIT;
    message.bound = (uint32_t)list->bound;
    message.n_all = list->count;
    message.all = arena_array(arena, list->count, sizeof(void *));
    if (!message.all)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < list->count; i++) {
        const chipd_device_info *from = list->all[i];
        Chipd__Device to = CHIPD__DEVICE__INIT;
        to.selector = (char *)from->selector;
        to.name = (char *)from->name;
        to.platform = (char *)from->platform;
        to.driver = (char *)from->driver;
        to.uuid = (char *)from->uuid;
        to.memory_bytes = from->memory_bytes;
        to.max_buffer_bytes = from->max_buffer_bytes;
        to.compute_units = from->compute_units;
        message.all[i] = arena_copy(arena, &to, sizeof to);
        if (!message.all[i])
            return FAIL_NO_MEMORY();
    }
    *out = arena_copy(arena, &message, sizeof message);
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

static const char *printable_copy(struct arena *arena, const char *string) {
    char *copy = arena_string(arena, string);
    if (copy)
        text_sanitize(copy);
    return copy;
}

chipd_status devices_from_message(struct arena *arena, const Chipd__Devices *message,
                                  struct device_list *out) {
    if (!message || message->bound >= message->n_all)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: it names no device");
    const chipd_device_info **all = arena_array(arena, message->n_all, sizeof(void *));
    if (!all)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < message->n_all; i++) {
        const Chipd__Device *from = message->all[i];
        chipd_device_info to = {
            .selector = printable_copy(arena, from->selector),
            .name = printable_copy(arena, from->name),
            .platform = printable_copy(arena, from->platform),
            .driver = printable_copy(arena, from->driver),
            .uuid = printable_copy(arena, from->uuid),
            .memory_bytes = from->memory_bytes,
            .max_buffer_bytes = from->max_buffer_bytes,
            .compute_units = from->compute_units,
        };
        all[i] = arena_copy(arena, &to, sizeof to);
        if (!all[i] || !to.selector || !to.name || !to.platform || !to.driver || !to.uuid)
            return FAIL_NO_MEMORY();
    }
    *out = (struct device_list){all, message->n_all, message->bound};
    return CHIPD_OK;
}

Chipd__Launch launch_to_message(const chipd_launch *launch) {
    Chipd__Launch message = CHIPD__LAUNCH__INIT;
    message.rank = launch->rank;
    message.block_dim = launch->block_dim;
    message.n_grid = launch_axes(launch->grid);
    message.grid = (uint64_t *)launch->grid;
    message.n_block = launch_axes(launch->block);
    message.block = (uint64_t *)launch->block;
    message.n_offset = launch_axes(launch->offset);
    message.offset = (uint64_t *)launch->offset;
    return message;
}

static bool copy_axes(uint64_t to[3], const uint64_t *from, size_t count) {
    for (size_t i = 0; i < count && i < 3; i++)
        to[i] = from[i];
    return count <= 3;
}

chipd_status launch_from_message(const Chipd__Launch *message, chipd_launch *out) {
    *out = (chipd_launch){0};
    if (!message)
        return CHIPD_OK;
    out->rank = message->rank ? message->rank : (uint32_t)message->n_grid;
    out->block_dim = message->block_dim;
    if (!copy_axes(out->grid, message->grid, message->n_grid) ||
        !copy_axes(out->block, message->block, message->n_block) ||
        !copy_axes(out->offset, message->offset, message->n_offset))
        return FAIL(CHIPD_ERR_ARGUMENT, "a grid, block or offset has at most 3 axes");
    return CHIPD_OK;
}
