/* The values of --set. */
#include "client/taskctl/submit/scalars.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/cast.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/number.h"
#include "client/taskctl/values/struct_literal.h"
#include "client/taskctl/values/type.h"

#include <string.h>
#include <unistd.h>

/* With OpenCL's own names too, which end as these do. */
static uint32_t sampler_from(const struct binding *binding) {
    static const struct {
        const char *word;
        uint32_t set, cleared;
    } words[] = {
        {"nearest", 0, CHIPD_SAMPLER_LINEAR},
        {"linear", CHIPD_SAMPLER_LINEAR},
        {"unnormalized", 0, CHIPD_SAMPLER_NORMALIZED},
        {"coords_false", 0, CHIPD_SAMPLER_NORMALIZED},
        {"normalized", CHIPD_SAMPLER_NORMALIZED},
        {"coords_true", CHIPD_SAMPLER_NORMALIZED},
        {"none", CHIPD_SAMPLER_UNCHECKED, 14},
        {"clamp_to_edge", CHIPD_SAMPLER_CLAMP_TO_EDGE, 14},
        {"clamp", CHIPD_SAMPLER_CLAMP, 14},
        {"mirrored_repeat", CHIPD_SAMPLER_MIRRORED_REPEAT, 14},
        {"repeat", CHIPD_SAMPLER_REPEAT, 14},
    };
    uint32_t bits = CHIPD_SAMPLER_CLAMP_TO_EDGE;
    char *rest = format("%s", binding->value);
    for (const char *word; (word = strsep(&rest, ",|+ "));) {
        size_t i = 0;
        while (i < COUNT_OF(words) && !(strncasecmp(word, "CL", 2) == 0 && strchr(word, '_')
                                            ? ends_with(word, words[i].word)
                                            : strcasecmp(word, words[i].word) == 0))
            i++;
        if (i < COUNT_OF(words))
            bits = (bits & ~words[i].cleared) | words[i].set;
        else if (*word)
            fail_usage("%s: a sampler is any of nearest or linear, normalized, and none, "
                       "clamp_to_edge, clamp, repeat or mirrored_repeat; not '%s'",
                       binding->label, word);
    }
    return bits;
}

static _Noreturn void refuse_for_struct(const struct binding *binding,
                                        const chipd_parameter *parameter, const char *got) {
    const chipd_record_info *info = chipd_record_inspect(parameter->record);
    if (record_hides_members(parameter->record))
        fail_usage("%s: got %s, but the members of %s are hidden, as in a union; give an array of "
                   "exactly its %zu bytes, such as a .npy file",
                   binding->label, got, parameter->type_name ? parameter->type_name : "the struct",
                   (size_t)info->bytes);
    fail_usage(
        "%s: got %s for the struct %s; give its members' values with commas between them, or a "
        ".npy file of one such record",
        binding->label, got, info->text);
}

static void add_value(chipd_args *args, const struct binding *binding, struct array value) {
    chipd_tensor tensor = array_as_tensor(&value);
    check(chipd_args_value(args, binding->name, &tensor));
}

/* With no members to hold it against, only its size counts. */
static struct array as_hidden_struct(const struct binding *binding,
                                     const chipd_parameter *parameter) {
    struct array value = {{CHIPD_RECORD, parameter->record}, .count = 1};
    size_t bytes = binding->array.count * type_bytes(binding->array.type);
    if (!record_hides_members(parameter->record) || bytes != type_bytes(value.type))
        refuse_for_struct(binding, parameter,
                          format("%s (%zu bytes)", array_describe(&binding->array), bytes));
    value.data = array_to_contiguous(&binding->array, binding->label).data;
    return value;
}

static void add_struct_literal(chipd_args *args, const struct binding *binding,
                               const chipd_parameter *parameter) {
    if (record_hides_members(parameter->record) || !struct_literal_recognize(binding->value))
        refuse_for_struct(binding, parameter, format("'%s'", binding->value));
    add_value(args, binding,
              struct_literal_parse(binding->value, parameter->record, binding->label));
}

static void add_from_array(const struct bindings *bindings, chipd_args *args,
                           struct binding *binding, const chipd_parameter *parameter) {
    if (!binding->array.type.dtype) {
        struct array array = tensor_operand_read(bindings->command, binding->value, binding->label);
        binding->array =
            array.count <= SMALL_ARRAY ? array_to_contiguous(&array, binding->label) : array;
    }
    if (parameter && parameter->record && !binding->array.type.record) {
        add_value(args, binding, as_hidden_struct(binding, parameter));
        return;
    }
    if (bindings->cast && binding->array.type.record)
        binding->cast_to = binding_cast_type(parameter, binding);
    chipd_tensor tensor = binding_tensor(binding);
    check(chipd_args_value(args, binding->name, &tensor));
}

/* Where the binary does not say whether its integers are signed, the library accepts either. */
static chipd_dtype type_to_read(const chipd_parameter *parameter, const char *text) {
    if (!parameter)
        return CHIPD_NO_DTYPE;
    if (parameter->any_sign)
        return strchr(text, '-') ? CHIPD_I64 : CHIPD_U64;
    return parameter->dtype;
}

/* From [1,2], (1,2) or 1,2. */
static void add_vector(chipd_args *args, const struct binding *binding,
                       const chipd_parameter *parameter) {
    const char *text = binding->value;
    bool is_enclosed = *text == '[' || *text == '(';
    const char *list =
        format("[%.*s]", (int)strlen(text) - (is_enclosed ? 2 : 0), text + is_enclosed);
    if (!parameter || !parameter->dtype || (is_enclosed && !strchr("])", text[strlen(text) - 1])))
        fail_usage("%s: '%s' is not a number, or a vector for a kernel that takes one",
                   binding->label, text);
    add_value(args, binding, literal_parse(list, type_to_read(parameter, text), binding->label));
}

static void add_number(chipd_args *args, const struct binding *binding,
                       const chipd_parameter *parameter) {
    bool raw = strncmp(binding->value, "word:", 5) == 0;
    chipd_dtype dtype = type_to_read(parameter, binding->value);
    if (dtype && parameter->lanes == 2 && ends_with(binding->value, "j")) {
        const char *pair = number_complex_as_list(binding->value, binding->label);
        add_value(args, binding, literal_parse(pair, dtype, binding->label));
        return;
    }
    struct number number = raw ? number_parse(binding->value + 5, CHIPD_U64, binding->label)
                               : number_parse(binding->value, dtype, binding->label);
    uint64_t word;
    memcpy(&word, number.bytes, sizeof word);
    check(raw ? chipd_args_word(args, binding->name, word)
              : chipd_args_scalar(args, binding->name, number.dtype, number.bytes));
}

void binding_add_scalar(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                        const chipd_parameter *parameter) {
    const char *text = binding->value;
    bool is_number = number_recognize(text) || strncmp(text, "word:", 5) == 0;
    bool is_struct = parameter && parameter->record;
    if (parameter && parameter->direction != CHIPD_SCALAR)
        fail_usage("%s: it is %s", binding->label,
                   parameter->direction == CHIPD_LOCAL
                       ? "local memory; give its bytes with --local"
                       : "a tensor; give it with --in, --inout or --out");
    bool is_tensor =
        !is_number && !binding->is_recorded &&
        ((is_struct && !struct_literal_recognize(text)) || *text == '@' ||
         access(text, F_OK) == 0 || strstr(text, ".np") || strstr(text, ".safetensors"));
    if (parameter && parameter->kind == CHIPD_SAMPLER && !is_number)
        check(chipd_args_int(args, binding->name, sampler_from(binding)));
    else if (binding->array.type.dtype || is_tensor)
        add_from_array(bindings, args, binding, parameter);
    else if (is_struct)
        add_struct_literal(args, binding, parameter);
    else if (strpbrk(text, ",[("))
        add_vector(args, binding, parameter);
    else
        add_number(args, binding, parameter);
}
