#include "bindings.h"

#include "files.h"
#include "outcome.h"
#include "source.h"

#include <string.h>
#include <unistd.h>

struct binding *bindings_find(const struct bindings *bindings, const char *name, enum option first,
                              enum option last) {
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (at->option >= first && at->option <= last && strcmp(at->name, name) == 0)
            return at;
    return NULL;
}

static bool holds_tensor(const struct binding *binding) {
    return binding->option <= OPTION_INOUT || binding->option == OPTION_EXPECT;
}

static bool is_literal(const struct binding *binding) {
    return holds_tensor(binding) && !binding->array.data && *binding->value == '[';
}

static void read_tensor(struct binding *binding) {
    const char *text = binding->value;
    if (*text != '[' || access(text, F_OK) == 0)
        binding->array = array_named(text, binding->label);
    /* What is shown or compared later must be plain. An input goes as it is. */
    if (binding->array.data && binding->option != OPTION_IN)
        binding->array = array_plain(&binding->array, binding->array.dtype, binding->label);
}

static struct binding split(const struct given *given) {
    const char *equals = strchr(given->value, '=');
    int length = (int)strcspn(given->value, "=");
    struct binding binding = {.option = given->option,
                              .name = format("%.*s", length, given->value),
                              .value = equals ? equals + 1 : NULL};
    binding.label = format("%s %s", option_name(given->option), binding.name);
    if (!length || (equals ? !equals[1] : given->option != OPTION_OUT))
        fail_usage("%s takes NAME=VALUE, not '%s'", option_name(given->option), given->value);
    return binding;
}

struct bindings bindings_read(const struct command *command) {
    struct bindings bindings = {.all = allocate(command->given_count * sizeof *bindings.all),
                                .cast = command->values[OPTION_CAST]};
    for (size_t i = 0; i < command->given_count; i++) {
        if (command->given[i].option > OPTION_EXPECT)
            continue;
        struct binding binding = split(&command->given[i]);
        bool argument = binding.option <= OPTION_LOCAL;
        const struct binding *earlier =
            bindings_find(&bindings, binding.name, argument ? OPTION_IN : binding.option,
                          argument ? OPTION_LOCAL : binding.option);
        if (earlier)
            fail_usage("%s: '%s' is given already, by %s", binding.label, binding.name,
                       option_name(earlier->option));
        for (size_t j = 0; binding.option == OPTION_SAVE && j < bindings.count; j++)
            if (bindings.all[j].option == OPTION_SAVE &&
                files_are_one(bindings.all[j].value, binding.value))
                fail_usage("%s and %s name the same file", bindings.all[j].label, binding.label);
        if (holds_tensor(&binding))
            read_tensor(&binding);
        if (binding.option == OPTION_OUT && binding.value &&
            !layout_parse(binding.value, &binding.array, binding.label))
            fail_usage(
                "%s: '%s' is not a shape such as f32:4x8 or 4x8; to write a file, use --save",
                binding.label, binding.value);
        bindings.all[bindings.count++] = binding;
    }
    for (const struct binding *at = bindings.all; at < bindings.all + bindings.count; at++)
        if (at->option >= OPTION_SAVE &&
            !bindings_find(&bindings, at->name, OPTION_INOUT, OPTION_OUT))
            fail_usage("%s: no --out or --inout has that name", at->label);
    return bindings;
}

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
static chipd_dtype declared_type(const chipd_signature *signature, const struct binding *binding) {
    const chipd_parameter *parameter = parameter_of(signature, binding);
    return parameter ? parameter->dtype : CHIPD_NO_DTYPE;
}

/* To a kernel, a complex number is a pair. */
static chipd_dtype type_to_cast_to(const chipd_signature *signature,
                                   const struct binding *binding) {
    const chipd_parameter *parameter = parameter_of(signature, binding);
    chipd_dtype dtype = parameter ? parameter->dtype : CHIPD_NO_DTYPE;
    if (parameter && dtype_is_complex(binding->array.dtype) && parameter->lanes % 2 == 0)
        return dtype == CHIPD_F32 ? CHIPD_C64 : dtype == CHIPD_F64 ? CHIPD_C128 : dtype;
    return dtype;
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

static void add_tensor(chipd_args *args, const struct binding *binding) {
    static const chipd_direction tags[] = {
        [OPTION_IN] = CHIPD_IN, [OPTION_INOUT] = CHIPD_INOUT, [OPTION_OUT] = CHIPD_OUT};
    chipd_tensor tensor = array_as_tensor(&binding->array);
    tensor.cast_to = binding->cast_to;
    check(chipd_args_tensor(args, binding->name, tags[binding->option], &tensor));
}

static void resolve_input(struct binding *binding, const chipd_signature *signature) {
    chipd_dtype dtype = declared_type(signature, binding);
    if (!is_literal(binding))
        return;
    if (!dtype)
        fail_usage("%s: the parameter's type is not known, so a list has none; give a .npy file",
                   binding->label);
    binding->array = literal_parse(binding->value, dtype, binding->label);
}

static void resolve_output(struct binding *binding, const chipd_signature *signature,
                           const chipd_args *known, const struct array *model) {
    struct array *array = &binding->array;
    chipd_dtype declared = declared_type(signature, binding);
    if (!array->dtype)
        array->dtype = declared || !model ? declared : model->dtype;
    chipd_status status = binding->value ? CHIPD_OK
                                         : chipd_signature_shape(signature, known, binding->name,
                                                                 &array->rank, array->shape);
    if (status == CHIPD_ERR_NOT_FOUND && model) {
        array->rank = model->rank;
        memcpy(array->shape, model->shape, sizeof array->shape);
    } else if (status == CHIPD_ERR_NOT_FOUND || !array->dtype) {
        fail_usage("%s: nothing says what it is, so give it as in %s=f32:4x8", binding->label,
                   binding->label);
    } else {
        check(status);
    }
    array_allocate(array, binding->label);
}

static void add_scalar(chipd_args *args, const struct binding *binding,
                       const chipd_signature *signature) {
    chipd_dtype dtype = declared_type(signature, binding);
    bool raw = strncmp(binding->value, "word:", 5) == 0;
    struct number number = raw ? number_parse(binding->value + 5, CHIPD_U64, binding->label)
                               : number_parse(binding->value, dtype, binding->label);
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
            resolve_input(at, signature);
            add_tensor(known, at);
        }
    }
    /* An output with a shape may settle a bare one's. */
    for (int bare = 0; bare <= 1; bare++) {
        for (struct binding *at = bindings->all; at < end; at++) {
            if (at->option == OPTION_OUT && (at->value == NULL) == bare) {
                resolve_output(at, signature, known, first_input(bindings, signature));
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
            add_scalar(args, at, signature);
        else if (at->option == OPTION_LOCAL)
            check(
                chipd_args_local(args, at->name, parse_count(at->option, at->value, 1, INT64_MAX)));
        else if (at->option == OPTION_SAVE)
            npy_check_savable(&result->array, at->value);
        else if (is_literal(at))
            at->array = literal_parse(at->value, result->array.dtype, at->label);
    }
    return args;
}
