/* From bindings to a run's arguments, once the signature is known. */
#include "bindings.h"
#include "connection.h"
#include "outcome.h"
#include "source.h"

#include <string.h>

/* NULL if there is no signature. */
static const chipd_parameter *parameter_of(const chipd_signature *signature,
                                           const struct binding *binding) {
    const chipd_parameter *parameter;
    for (size_t i = 0; (parameter = chipd_signature_parameter(signature, i)); i++)
        if (strcmp(parameter->name, binding->name) == 0)
            return parameter;
    if (signature)
        fail_usage("%s: there is no parameter '%s' in (%s)", binding->label, binding->name,
                   chipd_signature_text(signature));
    return NULL;
}

/* CHIPD_NO_DTYPE if it is open. */
static struct element_type declared_type(const chipd_signature *signature,
                                         const struct binding *binding) {
    const chipd_parameter *parameter = parameter_of(signature, binding);
    return parameter ? (struct element_type){parameter->dtype, parameter->record}
                     : (struct element_type){0};
}

/* The record with only those fields that the other has too, and the rest as padding. */
static const chipd_record *common_fields(const chipd_record *record, const chipd_record *other,
                                         const char *what) {
    const chipd_record_info *info = chipd_record_inspect(record);
    chipd_field *fields = allocate(info->field_count * sizeof *fields);
    size_t count = 0;
    for (size_t i = 0; i < info->field_count; i++)
        if (field_of(other, info->fields[i].name))
            fields[count++] = info->fields[i];
    return count ? record_from(fields, count, info->bytes, what) : NULL;
}

static struct element_type type_to_cast_to(const chipd_signature *signature,
                                           const struct binding *binding) {
    const chipd_parameter *parameter = parameter_of(signature, binding);
    struct element_type type = declared_type(signature, binding), own = binding->array.type;
    /* The run names any member of the kernel's struct that is missing. */
    if (type.record || own.record) {
        bool differs =
            type.record && own.record && !chipd_parameter_takes(parameter, own.dtype, own.record);
        type.record = differs ? common_fields(type.record, own.record, binding->label) : NULL;
        return type.record ? type : (struct element_type){0};
    }
    /* To a kernel, a complex number is a pair. */
    if (type.dtype && dtype_is_complex(own.dtype) && parameter->lanes % 2 == 0)
        type.dtype = type.dtype == CHIPD_F32   ? CHIPD_C64
                     : type.dtype == CHIPD_F64 ? CHIPD_C128
                                               : type.dtype;
    return type;
}

/* In the order of the parameters, or without a signature, of the command line. */
static const struct array *first_input(const struct bindings *bindings,
                                       const chipd_signature *signature) {
    for (size_t i = 0; i < (signature ? chipd_signature_count(signature) : bindings->count); i++) {
        const char *name =
            signature ? chipd_signature_parameter(signature, i)->name : bindings->all[i].name;
        const struct binding *input = bindings_find(bindings, name, OPTION_IN, OPTION_INOUT);
        if (input)
            return &input->array;
    }
    return NULL;
}

static chipd_tensor tensor_of(const struct binding *binding) {
    chipd_tensor tensor = array_as_tensor(&binding->array);
    tensor.cast_to = binding->cast_to.dtype;
    tensor.cast_to_record = binding->cast_to.record;
    /* A field that the kernel does not have is left alone. */
    if (tensor.cast_to_record)
        tensor.record = common_fields(tensor.record, tensor.cast_to_record, binding->label);
    return tensor;
}

static void add_tensor(chipd_args *args, const struct binding *binding) {
    static const chipd_direction tags[] = {
        [OPTION_IN] = CHIPD_IN, [OPTION_INOUT] = CHIPD_INOUT, [OPTION_OUT] = CHIPD_OUT};
    chipd_tensor tensor = tensor_of(binding);
    check(chipd_args_tensor(args, binding->name, tags[binding->option], &tensor));
}

static void resolve_list(struct binding *binding, struct element_type type) {
    if (!binding_is_literal(binding))
        return;
    if (!type.dtype || type.record)
        fail_usage("%s: %s; give a .npy file", binding->label,
                   type.record ? "a list cannot hold records"
                               : "the parameter's type is not known, so a list has none");
    binding->array = literal_parse(binding->value, type.dtype, binding->label);
}

/* An input's record that fits says more than the kernel can: names, halves, and what a union holds.
 */
static struct element_type output_type(const chipd_parameter *parameter,
                                       const struct array *model) {
    if (!parameter || !parameter->dtype)
        return model ? model->type : (struct element_type){0};
    bool fits = model && model->type.record &&
                type_bytes(model->type) == parameter->element_bytes &&
                chipd_parameter_takes(parameter, CHIPD_RECORD, model->type.record);
    return fits ? model->type : (struct element_type){parameter->dtype, parameter->record};
}

static bool needs_shape(const struct binding *binding) {
    return !binding->value || binding->is_new;
}

static void resolve_output(const struct bindings *bindings, struct binding *binding,
                           const chipd_signature *signature, const chipd_args *known) {
    struct array *array = &binding->array;
    const struct array *model = first_input(bindings, signature);
    const chipd_parameter *parameter = parameter_of(signature, binding);
    if (array->resident)
        return;
    if (!array->type.dtype)
        array->type = output_type(parameter, model);
    chipd_status status =
        needs_shape(binding)
            ? chipd_signature_shape(signature, known, binding->name, &array->rank, array->shape)
            : CHIPD_OK;
    if (status == CHIPD_ERR_NOT_FOUND && model) {
        array->rank = model->rank;
        memcpy(array->shape, model->shape, sizeof array->shape);
        /* A vector for each record. */
        if (model->type.record && !array->type.record && parameter && parameter->lanes > 1 &&
            array->rank < CHIPD_MAX_RANK)
            array->shape[array->rank++] =
                (int64_t)(parameter->element_bytes / type_bytes(array->type));
    } else if (status == CHIPD_ERR_NOT_FOUND || !array->type.dtype) {
        fail_usage("%s: nothing says what it is, so %s", binding->label,
                   binding->is_new
                       ? format("make it first, as in: taskctl copy f32:4x8 %s", binding->value)
                       : format("give it as in %s=f32:4x8", binding->label));
    } else {
        check(status);
    }
    if (binding->is_new)
        *array = resident_like(connect_to_worker(bindings->command), array);
    else
        array_allocate(array, binding->label);
}

static void add_struct(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                       const chipd_signature *signature) {
    struct array array = array_named(bindings->command, binding->value, binding->label);
    binding->array = array.count == 1 ? array_plain(&array, binding->label) : array;
    if (bindings->cast)
        binding->cast_to = type_to_cast_to(signature, binding);
    chipd_tensor tensor = tensor_of(binding);
    check(chipd_args_value(args, binding->name, &tensor));
}

static void add_scalar(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                       const chipd_signature *signature) {
    struct element_type type = declared_type(signature, binding);
    bool raw = strncmp(binding->value, "word:", 5) == 0;
    if (type.record && (raw || number_recognize(binding->value)))
        fail_usage("%s: it is the struct %s; give a .npy file that holds one", binding->label,
                   type_text(type));
    if (type.record || (!type.dtype && !raw && !number_recognize(binding->value))) {
        add_struct(bindings, args, binding, signature);
        return;
    }
    struct number number = raw ? number_parse(binding->value + 5, CHIPD_U64, binding->label)
                               : number_parse(binding->value, type.dtype, binding->label);
    uint64_t word;
    memcpy(&word, number.bytes, sizeof word);
    check(raw ? chipd_args_word(args, binding->name, word)
              : chipd_args_scalar(args, binding->name, number.dtype, number.bytes));
}

static void resolve_arrays(struct bindings *bindings, const chipd_signature *signature) {
    struct binding *end = bindings->all + bindings->count;
    chipd_args *known = new_args();
    for (struct binding *at = bindings->all; at < end; at++) {
        if (at->option <= OPTION_INOUT) {
            resolve_list(at, declared_type(signature, at));
            add_tensor(known, at);
        }
    }
    /* An output with a shape may settle a bare one's. */
    for (int bare = 0; bare <= 1; bare++) {
        for (struct binding *at = bindings->all; at < end; at++) {
            if (at->option == OPTION_OUT && needs_shape(at) == bare) {
                resolve_output(bindings, at, signature, known);
                add_tensor(known, at);
            }
        }
    }
}

chipd_args *bindings_resolve(struct bindings *bindings, const chipd_signature *signature) {
    resolve_arrays(bindings, signature);
    chipd_args *args = new_args();
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        const struct binding *result = bindings_find(bindings, at->name, OPTION_INOUT, OPTION_OUT);
        if (bindings->cast && at->option <= OPTION_OUT)
            at->cast_to = type_to_cast_to(signature, at);
        if (at->option <= OPTION_OUT)
            add_tensor(args, at);
        else if (at->option == OPTION_SET)
            add_scalar(bindings, args, at, signature);
        else if (at->option == OPTION_LOCAL)
            check(
                chipd_args_local(args, at->name, parse_count(at->option, at->value, 1, INT64_MAX)));
        else if (at->option == OPTION_SAVE)
            destination_check(&at->destination, result->array.type);
        else
            resolve_list(at, result->array.type);
    }
    return args;
}
