#include "core/bind.h"

#include "core/error.h"
#include "core/shape_match.h"

#include <inttypes.h>
#include <string.h>

#define UNBOUND UINT16_MAX

const char *argument_label(struct text text, const char *name, size_t index) {
    if (name)
        text_add(&text, "'%s'", name);
    else
        text_add(&text, "%zu", index + 1);
    return text.buffer;
}

chipd_status bind_report_overlap(const struct argument *arguments, size_t first, size_t second) {
    return FAIL(CHIPD_ERR_ARGUMENT, "arguments %s and %s are both written, and they overlap",
                ARGUMENT_LABEL(arguments[first].name, first),
                ARGUMENT_LABEL(arguments[second].name, second));
}

chipd_status bind_check_counts(size_t tensors, size_t scalars) {
    if (tensors > CHIPD_MAX_TENSORS)
        return FAIL(CHIPD_ERR_LIMIT, "%zu tensors are over the limit of %d", tensors,
                    CHIPD_MAX_TENSORS);
    if (scalars > CHIPD_MAX_SCALARS)
        return FAIL(CHIPD_ERR_LIMIT, "%zu scalars are over the limit of %d", scalars,
                    CHIPD_MAX_SCALARS);
    return CHIPD_OK;
}

static chipd_status assign_named(const chipd_signature *signature, const struct argument *arguments,
                                 size_t count, uint16_t *order) {
    for (size_t i = 0; i < count; i++) {
        const char *name = arguments[i].name;
        if (!name)
            continue;
        bool in_place = i < signature->count && strcmp(signature->parameters[i].name, name) == 0;
        int at = in_place ? (int)i : signature_find(signature, name);
        if (at < 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "there is no parameter '%s' in (%s)", name,
                        signature->text);
        if (order[at] != UNBOUND)
            return FAIL(CHIPD_ERR_ARGUMENT, "argument '%s' is given twice", name);
        order[at] = (uint16_t)i;
    }
    return CHIPD_OK;
}

static chipd_status assign(const chipd_signature *signature, const struct argument *arguments,
                           size_t count, uint16_t *order) {
    for (size_t at = 0; at < signature->count; at++)
        order[at] = UNBOUND;
    TRY(assign_named(signature, arguments, count, order));
    size_t next[2] = {0, 0}; /* among the scalars, and among the tensors */
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].name)
            continue;
        bool tensor = is_tensor(arguments[i].tag);
        size_t at = next[tensor];
        while (at < signature->count &&
               (order[at] != UNBOUND || is_tensor(signature->parameters[at].direction) != tensor))
            at++;
        if (at == signature->count)
            return FAIL(CHIPD_ERR_ARGUMENT, "argument %zu is one %s too many for (%s)", i + 1,
                        tensor ? "tensor" : "scalar", signature->text);
        order[at] = (uint16_t)i;
        next[tensor] = at + 1;
    }
    return CHIPD_OK;
}

static chipd_status report_missing(const chipd_signature *signature, const uint16_t *order) {
    struct text missing = TEXT_ON_STACK(1024);
    for (size_t at = 0; at < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        if (order[at] != UNBOUND)
            continue;
        text_add(&missing, "%s'%s' (%s ", missing.length ? ", " : "", parameter->name,
                 direction_name(parameter->direction));
        text_add_parameter_type(&missing, parameter);
        text_add(&missing, ")");
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "no argument for %s", missing.buffer);
}

static chipd_status report_mismatch(const chipd_parameter *parameter,
                                    const struct argument *argument, const char *detail) {
    struct text got = TEXT_ON_STACK(512), wanted = TEXT_ON_STACK(512);
    text_add(&got, "%s", direction_name(argument->tag));
    if (is_tensor(argument->tag)) {
        text_add(&got, " ");
        text_add_tensor(&got, argument->type, argument->rank, argument->shape);
    } else if (argument->type.record) {
        text_add(&got, " %s", type_label(argument->type));
    }
    text_add(&wanted, "%s ", direction_name(parameter->direction));
    text_add_parameter_type(&wanted, parameter);
    if (parameter->type_name)
        text_add(&wanted, " (the kernel takes %s)", parameter->type_name);
    return FAIL(CHIPD_ERR_ARGUMENT, "%s%sgot %s, wanted %s", detail, *detail ? "; " : "",
                got.buffer, wanted.buffer);
}

static chipd_status check_tensor(const chipd_parameter *parameter, const struct argument *argument,
                                 struct shape_match *sizes) {
    if (parameter_check_type(parameter, argument->type))
        return report_mismatch(parameter, argument, chipd_error());
    if (parameter->lanes == 3 && !argument->type.record && argument->rank &&
        argument->shape[argument->rank - 1] == 3) {
        struct text why = TEXT_ON_STACK(256);
        text_add(&why,
                 "a row of 3 has %zu bytes, and a vector of 3 has %" PRIu64
                 "; pad the rows to 4, or use vload3",
                 3 * type_size(argument->type), parameter->element_bytes);
        return report_mismatch(parameter, argument, why.buffer);
    }
    size_t element = parameter->element_bytes;
    if (element && argument->bytes % element) {
        chipd_status status = report_mismatch(parameter, argument, "");
        return FAIL(status, "%s, in a multiple of %zu elements", chipd_error(),
                    element / type_size(argument->type));
    }
    return shape_match_add(sizes, parameter, argument->type, argument->rank, argument->shape);
}

static chipd_status check_struct(const chipd_parameter *parameter,
                                 const struct argument *argument) {
    if (argument->type.record)
        return parameter_check_type(parameter, argument->type)
                   ? report_mismatch(parameter, argument, chipd_error())
                   : CHIPD_OK;
    if (argument->value.dtype != CHIPD_RECORD)
        return report_mismatch(parameter, argument, "a struct cannot be filled with a number");
    if (scalar_size(&argument->value) != parameter->element_bytes)
        return FAIL(CHIPD_ERR_ARGUMENT, "got %zu bytes, and the kernel's struct has %zu",
                    scalar_size(&argument->value), parameter->element_bytes);
    return CHIPD_OK;
}

static chipd_status check_argument(const chipd_parameter *parameter, struct argument *argument,
                                   struct shape_match *sizes) {
    if (parameter->direction == CHIPD_ANY_TAG ? !is_tensor(argument->tag)
                                              : parameter->direction != argument->tag)
        return report_mismatch(parameter, argument, "");
    if (is_tensor(argument->tag))
        return check_tensor(parameter, argument, sizes);
    if (argument->tag == CHIPD_LOCAL)
        return argument->value.word ? CHIPD_OK
                                    : FAIL(CHIPD_ERR_ARGUMENT, "local memory cannot have 0 bytes");
    if (parameter->record)
        return check_struct(parameter, argument);
    if (parameter->type_name && parameter->lanes > 1)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "a %s cannot be passed by value", parameter->type_name);
    /* Drivers take any size for a type that they do not name, so a guess would go unnoticed. */
    if (parameter->type_name && !parameter->dtype)
        return FAIL(
            CHIPD_ERR_UNSUPPORTED,
            "the driver does not say what %s is; declare it in a signature, as in '%s: f32'",
            parameter->type_name, parameter->name);
    return parameter->dtype ? scalar_convert(&argument->value, parameter->dtype, &argument->value)
                            : CHIPD_OK;
}

static chipd_status bind_unchecked(const struct argument *arguments, size_t count,
                                   uint16_t *order) {
    for (size_t i = 0; i < count; i++) {
        order[i] = (uint16_t)i;
        for (size_t earlier = 0; arguments[i].name && earlier < i; earlier++)
            if (arguments[earlier].name && strcmp(arguments[earlier].name, arguments[i].name) == 0)
                return FAIL(CHIPD_ERR_ARGUMENT, "argument '%s' is given twice", arguments[i].name);
    }
    return CHIPD_OK;
}

chipd_status bind_arguments(const chipd_signature *signature, struct argument *arguments,
                            size_t count, uint16_t *order, struct arena *scratch) {
    if (!signature)
        return bind_unchecked(arguments, count, order);
    uint16_t assigned[MAX_PARAMETERS];
    TRY(assign(signature, arguments, count, assigned));
    if (count < signature->count)
        return report_missing(signature, assigned);
    struct shape_match sizes = {.scratch = scratch};
    for (size_t at = 0; at < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        order[at] = assigned[at];
        TRY_IN(check_argument(parameter, &arguments[order[at]], &sizes), "argument '%s'",
               parameter->name);
    }
    return CHIPD_OK;
}

chipd_status bind_infer_shape(const chipd_signature *signature, const struct argument *arguments,
                              size_t count, const char *name, uint32_t *rank, int64_t *shape) {
    int wanted = signature_find(signature, name);
    if (wanted < 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no parameter '%s' in (%s)", name,
                    signature->text);
    uint16_t order[MAX_PARAMETERS];
    TRY(assign(signature, arguments, count, order));
    CLEANUP(arena_release) struct arena scratch = {0};
    struct shape_match sizes = {.scratch = &scratch};
    for (size_t at = 0; at < signature->count; at++) {
        if (order[at] == UNBOUND || !is_tensor(arguments[order[at]].tag))
            continue;
        const struct argument *given = &arguments[order[at]];
        TRY_IN(shape_match_add(&sizes, &signature->parameters[at], given->type, given->rank,
                               given->shape),
               "argument '%s'", signature->parameters[at].name);
    }
    return shape_match_resolve(&sizes, &signature->parameters[wanted], rank, shape);
}
