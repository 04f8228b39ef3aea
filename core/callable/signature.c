/* Making signatures from parameters, merging a declared one into a compiled one, and looking into
 * them. */
#include "core/callable/signature.h"

#include "core/base/error.h"
#include "core/base/nearest.h"
#include "core/tensor/record.h"

#include <inttypes.h>
#include <string.h>

static void text_add_parameters(struct text *text, const chipd_parameter *all, size_t count) {
    for (size_t i = 0; i < count; i++) {
        text_add(text, "%s", i ? ", " : "");
        if (all[i].direction != CHIPD_SCALAR)
            text_add(text, "%s ", direction_name(all[i].direction));
        text_add(text, "%s: ", all[i].name);
        text_add_parameter_type(text, &all[i]);
    }
}

static chipd_status check_shape(const chipd_parameter *parameter) {
    if (parameter->rank > CHIPD_MAX_RANK)
        return FAIL(CHIPD_ERR_LIMIT, "rank %d is over the limit of %d", parameter->rank,
                    CHIPD_MAX_RANK);
    if (parameter->rank >= 0 && !is_tensor(parameter->direction))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "only a tensor has a shape; put in, out or inout before it");
    int variadics = 0;
    for (int32_t i = 0; i < parameter->rank; i++) {
        const chipd_dimension *axis = &parameter->shape[i];
        if (axis->name)
            TRY(text_check_name(axis->name));
        if (axis->size < -1 || (axis->size >= 0 && (axis->name || axis->variadic)))
            return FAIL(CHIPD_ERR_ARGUMENT, "axis %d is neither fixed, named nor free", i);
        if (axis->variadic)
            variadics++;
    }
    if (variadics > 1)
        return FAIL(CHIPD_ERR_ARGUMENT, "a shape can have only one '...'");
    return CHIPD_OK;
}

static chipd_status check_parameter(const chipd_parameter *parameter) {
    TRY(text_check_name(parameter->name));
    if (!*parameter->name)
        return FAIL(CHIPD_ERR_ARGUMENT, "it has no name");
    if (!direction_name(parameter->direction))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not a direction", (int)parameter->direction);
    if (parameter->dtype || parameter->record)
        TRY(type_check(parameter_type(parameter)));
    if (parameter->kind > CHIPD_SAMPLER || parameter->lanes > CHIPD_MAX_RECORD_BYTES ||
        (parameter->kind && is_image(parameter) != is_tensor(parameter->direction)))
        return FAIL(CHIPD_ERR_ARGUMENT, "it is of no kind that chipd " CHIPD_VERSION " knows");
    if (parameter->record && parameter->record->has_big_endian)
        return FAIL(CHIPD_ERR_ARGUMENT, "a kernel sees no big-endian fields");
    if (parameter->type_name)
        TRY(text_check_name(parameter->type_name));
    return check_shape(parameter);
}

static chipd_status check_parameters(const chipd_parameter *all, size_t count) {
    size_t tensors = 0;
    for (size_t i = 0; i < count; i++)
        if (is_tensor(all[i].direction))
            tensors++;
    if (tensors > CHIPD_MAX_TENSORS || count - tensors > CHIPD_MAX_SCALARS)
        return FAIL(CHIPD_ERR_LIMIT, "%zu tensors and %zu scalars are over the limit of %d and %d",
                    tensors, count - tensors, CHIPD_MAX_TENSORS, CHIPD_MAX_SCALARS);
    for (size_t i = 0; i < count; i++) {
        TRY_IN(check_parameter(&all[i]), "parameter '%.64s'", all[i].name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(all[earlier].name, all[i].name) == 0)
                return FAIL(CHIPD_ERR_ARGUMENT, "two parameters are named '%s'", all[i].name);
    }
    return CHIPD_OK;
}

/* copy_string() replaces a borrowed string, which may be NULL, with the arena's copy. It returns
 * false without memory. */
static bool copy_string(struct arena *arena, const char **string) {
    if (!*string)
        return true;
    *string = arena_string(arena, *string);
    return *string != NULL;
}

/* copy_parameter_deeply() replaces all that the parameter borrows with copies, and fills in its
 * defaults. It returns false without memory. */
static bool copy_parameter_deeply(struct arena *arena, chipd_parameter *parameter) {
    size_t rank = parameter->rank > 0 ? (size_t)parameter->rank : 0;
    chipd_dimension *shape = arena_copy(arena, parameter->shape, rank * sizeof *shape);
    parameter->shape = shape;
    if (!parameter->lanes)
        parameter->lanes = 1;
    if (!parameter->element_bytes && (parameter->type_name || parameter->record))
        parameter->element_bytes =
            type_size(parameter_type(parameter)) * lanes_room(parameter->lanes);
    bool ok = shape && copy_string(arena, &parameter->name) &&
              copy_string(arena, &parameter->type_name) &&
              !record_copy(arena, parameter->record, RECORD_AS_IT_IS, &parameter->record);
    for (size_t i = 0; ok && i < rank; i++)
        ok = copy_string(arena, &shape[i].name);
    return ok;
}

chipd_status signature_create(struct arena *arena, const chipd_parameter *parameters, size_t count,
                              const chipd_signature **out) {
    TRY(check_parameters(parameters, count));
    /* A first pass measures the text. */
    struct text text = {0};
    text_add_parameters(&text, parameters, count);
    text = (struct text){arena_array(arena, text.length + 1, 1), text.length + 1, 0};
    chipd_signature *signature = arena_alloc(arena, sizeof *signature);
    chipd_parameter *copies = arena_copy(arena, parameters, count * sizeof *copies);
    if (!signature || !copies || !text.buffer)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        if (!copy_parameter_deeply(arena, &copies[i]))
            return FAIL_NO_MEMORY();
    text_add_parameters(&text, parameters, count);
    *signature = (chipd_signature){.count = count, .parameters = copies, .text = text.buffer};
    for (size_t i = 0; i < count; i++)
        signature->names_sizes |= signature_names_size(signature, &copies[i]);
    *out = signature;
    return CHIPD_OK;
}

/* declare_unknown() believes a declaration of a type that the compiler did not describe, as long as
 * the sizes agree. */
static chipd_status declare_unknown(chipd_parameter *compiled, struct type declared) {
    uint64_t bytes = type_size(declared);
    if (compiled->element_bytes == 1)
        compiled->element_bytes = bytes;
    bool may_be_part = is_tensor(compiled->direction) && !declared.record;
    bool fits =
        may_be_part ? compiled->element_bytes % bytes == 0 : compiled->element_bytes == bytes;
    if (!fits)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "declared as %s, of %" PRIu64 " bytes, but the kernel's type has %" PRIu64,
                    type_label(declared), bytes, compiled->element_bytes);
    return CHIPD_OK;
}

static bool directions_agree(chipd_direction a, chipd_direction b) {
    if (a == CHIPD_ANY_TAG || b == CHIPD_ANY_TAG)
        return is_tensor(a) == is_tensor(b);
    return a == b;
}

static chipd_status merge_parameter(chipd_parameter *compiled, const chipd_parameter *declared) {
    if (!directions_agree(compiled->direction, declared->direction))
        return FAIL(CHIPD_ERR_ARGUMENT, "declared as %s, but the kernel's is %s",
                    direction_name(declared->direction), direction_name(compiled->direction));
    if (declared->dtype && parameter_is_unknown(compiled) && !compiled->kind)
        TRY(declare_unknown(compiled, parameter_type(declared)));
    else if (declared->dtype && !parameter_points_to_bytes(compiled) &&
             parameter_check_type(compiled, parameter_type(declared)))
        return FAIL(CHIPD_ERR_ARGUMENT, "declared as %s, but the kernel takes %s%s%s",
                    type_label(parameter_type(declared)),
                    compiled->type_name ? compiled->type_name : dtype_label(compiled->dtype),
                    *chipd_error() ? ": " : "", chipd_error());
    if (declared->direction != CHIPD_ANY_TAG)
        compiled->direction = declared->direction;
    if (declared->dtype && !compiled->kind) {
        compiled->any_sign = false;
        if (declared->record || dtype_of(declared->dtype)->part)
            compiled->lanes =
                (uint32_t)(compiled->element_bytes / type_size(parameter_type(declared)));
        compiled->dtype = declared->dtype;
        compiled->record = declared->record;
    }
    compiled->rank = declared->rank;
    compiled->shape = declared->shape;
    return CHIPD_OK;
}

chipd_status signature_merge(struct arena *arena, const chipd_signature *compiled,
                             const chipd_signature *declared, const chipd_signature **out) {
    chipd_parameter *merged =
        arena_copy(arena, compiled->parameters, compiled->count * sizeof *merged);
    if (!merged)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < declared->count; i++) {
        const chipd_parameter *parameter = &declared->parameters[i];
        int at = signature_find(compiled, parameter->name);
        /* A signature that declares every parameter names those that the binary does not. */
        if (at < 0 && declared->count == compiled->count) {
            const char *unnamed = parameter_default_name(arena, i);
            if (unnamed && strcmp(merged[i].name, unnamed) == 0) {
                merged[i].name = parameter->name;
                at = (int)i;
            }
        }
        if (at < 0)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the signature declares '%s', but the kernel takes (%s)", parameter->name,
                        compiled->text);
        TRY_IN(merge_parameter(&merged[at], parameter), "parameter '%s'", parameter->name);
    }
    return signature_create(arena, merged, compiled->count, out);
}

int signature_find(const chipd_signature *signature, const char *name) {
    for (size_t i = 0; i < signature->count; i++)
        if (strcmp(signature->parameters[i].name, name) == 0)
            return (int)i;
    return -1;
}

bool signature_names_size(const chipd_signature *signature, const chipd_parameter *parameter) {
    if (parameter->direction != CHIPD_SCALAR || parameter->record || parameter->kind ||
        parameter->lanes > 1)
        return false;
    for (const chipd_parameter *at = signature->parameters;
         at < signature->parameters + signature->count; at++)
        for (int32_t i = 0; i < at->rank; i++)
            if (at->shape[i].name && !at->shape[i].variadic &&
                strcmp(at->shape[i].name, parameter->name) == 0)
                return true;
    return false;
}

chipd_status signature_report_unknown(const chipd_signature *signature, const char *name) {
    struct nearest nearest = {name};
    for (size_t i = 0; i < chipd_signature_count(signature); i++)
        nearest_consider(&nearest, signature->parameters[i].name);
    /* A long signature would bury the suggestion, so it is cut. */
    struct text parameters = TEXT_ON_STACK(256);
    text_add(&parameters, "%s", chipd_signature_text(signature));
    return FAIL(CHIPD_ERR_ARGUMENT, "there is no parameter '%s' in (%s)%s%s%s", name,
                parameters.buffer, NEAREST_HINT(nearest));
}

chipd_status chipd_signature_find(const chipd_signature *signature, const char *name,
                                  const chipd_parameter **out) {
    if (!name || !out)
        return FAIL(CHIPD_ERR_ARGUMENT, "finding a parameter needs a name and a place for it");
    int at = signature ? signature_find(signature, name) : -1;
    *out = at < 0 ? NULL : &signature->parameters[at];
    return at < 0 ? signature_report_unknown(signature, name) : CHIPD_OK;
}

size_t chipd_signature_count(const chipd_signature *signature) {
    return signature ? signature->count : 0;
}

const chipd_parameter *chipd_signature_parameter(const chipd_signature *signature, size_t index) {
    return index < chipd_signature_count(signature) ? &signature->parameters[index] : NULL;
}

const char *chipd_signature_text(const chipd_signature *signature) {
    return signature ? signature->text : "";
}
