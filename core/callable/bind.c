/* Binding has three steps: assign each argument to a parameter, check each pair, and match the
 * named sizes across all of them. */
#include "core/callable/bind.h"

#include "core/base/error.h"
#include "core/callable/shape_match.h"

#include <string.h>

/* In an `order`, this marks a parameter that has no argument yet. */
#define UNBOUND UINT16_MAX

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
            return signature_report_unknown(signature, name);
        if (order[at] != UNBOUND)
            return FAIL(CHIPD_ERR_ARGUMENT, "argument '%s' is given twice", name);
        order[at] = (uint16_t)i;
    }
    return CHIPD_OK;
}

/* assign() fills in `order`, first by name and then by position. It leaves UNBOUND where an
 * argument is missing. */
static chipd_status assign(const chipd_signature *signature, const struct argument *arguments,
                           size_t count, uint16_t *order) {
    for (size_t at = 0; at < signature->count; at++)
        order[at] = UNBOUND;
    TRY(assign_named(signature, arguments, count, order));
    size_t next_tensor = 0, next_scalar = 0;
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].name)
            continue;
        bool tensor = is_tensor(arguments[i].tag);
        size_t *next = tensor ? &next_tensor : &next_scalar;
        size_t at = *next;
        while (at < signature->count &&
               (order[at] != UNBOUND || is_tensor(signature->parameters[at].direction) != tensor))
            at++;
        if (at == signature->count)
            return FAIL(CHIPD_ERR_ARGUMENT, "argument %zu is one %s too many for (%s)", i + 1,
                        tensor ? "tensor" : "scalar", signature->text);
        order[at] = (uint16_t)i;
        *next = at + 1;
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
        if (parameter->kind || (parameter->lanes > 1 && parameter->type_name))
            text_add(&missing, ", a %s", parameter->type_name ? parameter->type_name : "handle");
        text_add(&missing, ")");
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "no argument for %s", missing.buffer);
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

static chipd_status match_tensors(const chipd_signature *signature,
                                  const struct argument *arguments, const uint16_t *order,
                                  struct shape_match *sizes) {
    for (size_t at = 0; at < signature->count; at++) {
        if (order[at] == UNBOUND)
            continue;
        const chipd_parameter *parameter = &signature->parameters[at];
        const struct argument *given = &arguments[order[at]];
        if (!given->is_null && is_tensor(given->tag))
            TRY_IN(shape_match_add(sizes, parameter, given->type, given->rank, given->shape),
                   "argument '%s'", parameter->name);
    }
    return CHIPD_OK;
}

static chipd_status match_scalars(const chipd_signature *signature,
                                  const struct argument *arguments, const uint16_t *order,
                                  struct shape_match *sizes) {
    for (size_t at = 0; at < signature->count; at++) {
        if (order[at] == UNBOUND)
            continue;
        const chipd_parameter *parameter = &signature->parameters[at];
        const struct argument *given = &arguments[order[at]];
        if (given->is_null || given->tag != CHIPD_SCALAR ||
            !signature_names_size(signature, parameter))
            continue;
        struct scalar size;
        if (scalar_convert(&size, CHIPD_I64, &given->value) == CHIPD_OK)
            TRY_IN(shape_match_add_size(sizes, parameter->name, (int64_t)size.word),
                   "argument '%s'", parameter->name);
    }
    return CHIPD_OK;
}

/* match_sizes() takes the tensors first, so that an error names the scalar that disagrees with
 * them. */
static chipd_status match_sizes(const chipd_signature *signature, const struct argument *arguments,
                                const uint16_t *order, struct shape_match *sizes) {
    TRY(match_tensors(signature, arguments, order, sizes));
    return signature->names_sizes ? match_scalars(signature, arguments, order, sizes) : CHIPD_OK;
}

static void note_if_writable(const chipd_parameter *parameter, struct argument *arguments,
                             size_t index) {
    const struct argument *given = &arguments[index];
    if (parameter->direction == CHIPD_ANY_TAG && given->tag == CHIPD_IN && given->bytes)
        arguments[given->same_as ? given->same_as - 1U : index].writable_through = parameter;
}

chipd_status bind_arguments(const chipd_signature *signature, struct argument *arguments,
                            size_t count, uint16_t *order, struct arena *scratch) {
    if (!signature)
        return bind_unchecked(arguments, count, order);
    uint16_t assigned[MAX_PARAMETERS];
    TRY(assign(signature, arguments, count, assigned));
    if (count < signature->count)
        return report_missing(signature, assigned);
    for (size_t at = 0; at < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        order[at] = assigned[at];
        TRY_IN(argument_check(parameter, &arguments[order[at]], scratch), "argument '%s'",
               parameter->name);
        note_if_writable(parameter, arguments, order[at]);
    }
    return match_sizes(signature, arguments, order, &(struct shape_match){.scratch = scratch});
}

static bool is_named(const struct argument *arguments, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (arguments[i].name && strcmp(arguments[i].name, name) == 0)
            return true;
    return false;
}

chipd_status bind_supply_sizes(const chipd_signature *signature, struct argument *arguments,
                               size_t *count, struct arena *scratch) {
    size_t given = *count;
    /* Placeholders take those parameters first, so that scalars by position go to the others. */
    for (size_t at = 0; at < signature->count && *count < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        if (signature_names_size(signature, parameter) &&
            !is_named(arguments, given, parameter->name))
            arguments[(*count)++] =
                (struct argument){.name = parameter->name, .tag = CHIPD_SCALAR, .is_null = true};
    }
    uint16_t order[MAX_PARAMETERS];
    struct shape_match sizes = {.scratch = scratch};
    TRY(assign(signature, arguments, *count, order));
    TRY(match_sizes(signature, arguments, order, &sizes));
    /* A placeholder gets its size, or is dropped if no argument settles that. */
    size_t end = *count;
    *count = given;
    for (size_t i = given; i < end; i++) {
        const char *name = arguments[i].name;
        int64_t size;
        if (shape_match_find_size(&sizes, name, &size))
            arguments[(*count)++] = (struct argument){
                .name = name, .tag = CHIPD_SCALAR, .value = {CHIPD_I64, .word = (uint64_t)size}};
    }
    return CHIPD_OK;
}

chipd_status bind_resolve_same(struct argument *arguments, size_t count) {
    for (struct argument *at = arguments; at < arguments + count; at++) {
        if (!at->same_as)
            continue;
        struct argument same = at->same_as <= count ? arguments[at->same_as - 1] : *at;
        if (same.same_as || !is_tensor(same.tag))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "argument %s can be the same only as a tensor that is given itself",
                        ARGUMENT_LABEL(at->name, (size_t)(at - arguments)));
        same.name = at->name;
        same.same_as = at->same_as;
        *at = same;
    }
    return CHIPD_OK;
}

chipd_status bind_infer_shape(const chipd_signature *signature, const struct argument *arguments,
                              size_t count, const char *name, uint32_t *rank, int64_t *shape) {
    int wanted = signature_find(signature, name);
    if (wanted < 0)
        return signature_report_unknown(signature, name);
    uint16_t order[MAX_PARAMETERS];
    TRY(assign(signature, arguments, count, order));
    CLEANUP(arena_release) struct arena scratch = {0};
    struct shape_match sizes = {.scratch = &scratch};
    TRY(match_sizes(signature, arguments, order, &sizes));
    return shape_match_resolve(&sizes, &signature->parameters[wanted], rank, shape);
}
