/* Completing the bindings from the signature, and turning them into arguments. */
#include "client/taskctl/submit/arguments.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/operands/destination.h"
#include "client/taskctl/operands/dtype_option.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/submit/bare_output.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/cast.h"
#include "client/taskctl/submit/scalars.h"
#include "client/taskctl/submit/sizes.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/bits.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/type.h"

#include <assert.h>
#include <string.h>

/* parameter_of() returns the binding's parameter, or NULL if there is no signature. It fails if
 * the signature has none of that name. */
static const chipd_parameter *parameter_of(const chipd_signature *signature,
                                           const struct binding *binding) {
    const chipd_parameter *parameter = NULL;
    if (signature)
        check_in(binding->label, chipd_signature_find(signature, binding->name, &parameter));
    return parameter;
}

static struct element_type cast_of(const struct bindings *bindings,
                                   const chipd_parameter *parameter,
                                   const struct binding *binding) {
    return bindings->cast ? binding_cast_type(parameter, binding) : (struct element_type){0};
}

/* first_input() returns the input that bare outputs follow. That is the first in the order of
 * the parameters, or without a signature, of the command line. */
static struct model_input first_input(const struct bindings *bindings,
                                      const chipd_signature *signature) {
    size_t count = signature ? chipd_signature_count(signature) : bindings->count;
    for (size_t i = 0; i < count; i++) {
        const chipd_parameter *parameter =
            signature ? chipd_signature_parameter(signature, i) : NULL;
        const struct binding *input = bindings_find_if(
            bindings, parameter ? parameter->name : bindings->all[i].name, option_is_input);
        if (input && !input->is_null)
            return (struct model_input){&input->array, parameter,
                                        cast_of(bindings, parameter, input)};
    }
    return (struct model_input){NULL};
}

uint64_t binding_local_bytes(const struct bindings *bindings, const struct binding *binding) {
    uint64_t bytes = 0;
    sizes_parse(bindings->command, bindings->point, OPTION_LOCAL, binding->value, 1, &bytes, 1);
    return bytes;
}

/* resolve_type() gives a list, or a file of raw bytes, the type that is wanted of it. */
static void resolve_type(struct binding *binding, struct element_type type) {
    array_state_type(&binding->array, type.dtype);
    array_require_type(&binding->array, binding->label);
    if (!binding_is_literal(binding))
        return;
    if (!type.dtype || type.record)
        fail_usage("%s: %s; give a .npy file", binding->label,
                   type.record ? "a list cannot hold records"
                               : "the parameter's type is not known, so a list has none");
    binding->array = literal_parse(binding->value, type.dtype, binding->label);
    binding->has_derived_type = true;
}

/* needs_shape() is true for a bare --out, and for one that makes a new resident tensor. */
static bool needs_shape(const struct binding *binding) {
    return !binding->value || binding->is_new;
}

/* lacks_a_tensor() says whether a parameter other than a scalar has no binding. */
static bool lacks_a_tensor(const struct bindings *bindings, const chipd_signature *signature) {
    for (size_t i = 0; i < chipd_signature_count(signature); i++) {
        const chipd_parameter *parameter = chipd_signature_parameter(signature, i);
        if (parameter->direction != CHIPD_SCALAR &&
            !bindings_find_if(bindings, parameter->name, option_is_argument))
            return true;
    }
    return false;
}

/* resolve_output() gives an output its type, its shape and its memory. The shape comes from the
 * command line, or else from the signature and the `known` arguments, or else from the first
 * input. */
static void resolve_output(const struct bindings *bindings, struct binding *binding,
                           const chipd_signature *signature, const chipd_args *known) {
    struct array *array = &binding->array;
    struct model_input model = first_input(bindings, signature);
    const chipd_parameter *parameter = parameter_of(signature, binding);
    if (array->resident || array->data)
        return;
    if (!array->type.dtype) {
        array->type = bare_output_type(parameter, &model);
        binding->has_derived_type = true;
    }
    chipd_status status = CHIPD_OK;
    if (needs_shape(binding))
        status = chipd_signature_shape(signature, known, binding->name, &array->rank, array->shape);
    if (status == CHIPD_ERR_NOT_FOUND && model.array) {
        bare_output_shape(array, parameter, &model);
    } else if (status == CHIPD_ERR_NOT_FOUND && lacks_a_tensor(bindings, signature)) {
        /* An empty tensor will do, since the run is refused with a list of all that is missing. */
        *array = (struct array){.type = {CHIPD_U8}, .rank = 1};
    } else if (status == CHIPD_ERR_NOT_FOUND || !array->type.dtype) {
        fail_usage("%s: nothing says what it is, so %s", binding->label,
                   binding->is_new
                       ? format("make it first, as in: taskctl copy f32:4x8 %s", binding->value)
                       : format("give it as in %s=f32:4x8", binding->label));
    } else {
        check(status);
    }
    if (binding->is_new)
        *array = resident_create_like(connection_get(bindings->command), array, false);
    else
        array_allocate(array, binding->label);
}

static void add_argument(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                         const chipd_signature *signature) {
    static const chipd_direction tags[] = {
        [OPTION_IN] = CHIPD_IN, [OPTION_INOUT] = CHIPD_INOUT, [OPTION_OUT] = CHIPD_OUT};
    const chipd_parameter *parameter = parameter_of(signature, binding);
    if (binding->is_null) {
        check(chipd_args_null(args, binding->name));
    } else if (option_is_tensor(binding->option)) {
        chipd_tensor tensor = binding_tensor(binding);
        check(chipd_args_tensor(args, binding->name, tags[binding->option], &tensor));
    } else if (binding->option == OPTION_SET) {
        binding_add_scalar(bindings, args, binding, parameter);
    } else if (binding->option == OPTION_SAME) {
        check(chipd_args_same(args, binding->name, binding->value));
    } else {
        assert(binding->option == OPTION_LOCAL);
        check(chipd_args_local(args, binding->name, binding_local_bytes(bindings, binding)));
    }
}

/* resolve_outputs() resolves either the bare outputs or the others, and adds them to `known`. */
static void resolve_outputs(struct bindings *bindings, const chipd_signature *signature,
                            chipd_args *known, bool bare) {
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (at->option == OPTION_OUT && !at->is_null && needs_shape(at) == bare) {
            resolve_output(bindings, at, signature, known);
            add_argument(bindings, known, at, signature);
        }
    }
}

static void resolve_arrays(struct bindings *bindings, const chipd_signature *signature) {
    struct binding *end = bindings->all + bindings->count;
    chipd_args *known = args_create_for_command();
    for (struct binding *at = bindings->all; at < end; at++) {
        if (!option_is_argument(at->option))
            continue;
        resolve_type(at, parameter_type(parameter_of(signature, at)));
        if (option_is_input(at->option) || at->option == OPTION_SET)
            add_argument(bindings, known, at, signature);
    }
    /* The outputs that have a shape come first, since one of them may settle a bare one's. */
    resolve_outputs(bindings, signature, known, false);
    resolve_outputs(bindings, signature, known, true);
}

chipd_args *bindings_to_args(struct bindings *bindings, const chipd_signature *signature) {
    chipd_args *args = args_create_for_command();
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (option_is_argument(at->option))
            add_argument(bindings, args, at, signature);
    return args;
}

static void resolve_cast(const struct bindings *bindings, struct binding *binding,
                         const chipd_parameter *parameter) {
    binding->cast_to = cast_of(bindings, parameter, binding);
    if (binding->cast_to.dtype)
        array_require_numbers(&binding->array, binding->label);
    /* Results would be cast back to one byte, from the very type that NumPy means by i8 or u8. */
    bool is_wide = binding->cast_to.dtype == CHIPD_I64 || binding->cast_to.dtype == CHIPD_U64;
    if (is_wide && binding_is_result(binding) && binding->value &&
        (strncmp(binding->value, "i8:", 3) == 0 || strncmp(binding->value, "u8:", 3) == 0))
        dtype_option_fail_ambiguous(binding->label, binding->array.type.dtype);
}

static bool types_differ(const chipd_signature *first, const chipd_signature *second) {
    if (chipd_signature_count(first) != chipd_signature_count(second))
        return true;
    for (size_t i = 0; i < chipd_signature_count(first); i++) {
        const chipd_parameter *a = chipd_signature_parameter(first, i),
                              *b = chipd_signature_parameter(second, i);
        if (a->element_bytes != b->element_bytes ||
            !types_agree(parameter_type(a), parameter_type(b)))
            return true;
    }
    return false;
}

/* forget_derived_types() has lists read again and outputs made again. A swept macro may change
 * the parameters' types, and each variant is to get what it would get if it ran alone. */
static void forget_derived_types(struct bindings *bindings) {
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (!at->has_derived_type)
            continue;
        chipd_resident_close(at->array.resident);
        memory_release(at->array.data);
        struct array open = {.rank = at->array.rank};
        memcpy(open.shape, at->array.shape, sizeof open.shape);
        at->array = open;
        at->original = (struct array){.count = 0};
        at->has_derived_type = false;
    }
}

chipd_args *bindings_resolve(struct bindings *bindings, const chipd_signature *signature) {
    if (bindings->derived_from && signature && types_differ(bindings->derived_from, signature))
        forget_derived_types(bindings);
    bindings->derived_from = signature;
    resolve_arrays(bindings, signature);
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        const struct binding *result = bindings_find_if(bindings, at->name, option_is_output);
        if (option_is_tensor(at->option) && !at->is_null)
            resolve_cast(bindings, at, parameter_of(signature, at));
        else if (at->option == OPTION_SAVE)
            destination_check(&at->destination, result->array.type);
        else if (at->option == OPTION_EXPECT)
            resolve_type(at, result->array.type);
    }
    return bindings_to_args(bindings, signature);
}
