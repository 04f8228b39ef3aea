/* Reading the value of a --set by the type of its parameter. */
#include "client/taskctl/submit/scalars.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/path.h"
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

/* The bits of a sampler that choose what lies outside the image. */
#define ADDRESSING_BITS 14
/* A value with this prefix is passed as 64 raw bits. */
#define WORD_PREFIX "word:"

/* word_means() also accepts OpenCL's own names, which end as taskctl's words do. */
static bool word_means(const char *word, const char *meaning) {
    bool is_opencl_name = strncasecmp(word, "CL", 2) == 0 && strchr(word, '_');
    return is_opencl_name ? ends_with(word, meaning) : strcasecmp(word, meaning) == 0;
}

/* sampler_from() returns the bits for words such as "linear,repeat". The first matching row counts.
 */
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
        {"none", CHIPD_SAMPLER_UNCHECKED, ADDRESSING_BITS},
        {"clamp_to_edge", CHIPD_SAMPLER_CLAMP_TO_EDGE, ADDRESSING_BITS},
        {"clamp", CHIPD_SAMPLER_CLAMP, ADDRESSING_BITS},
        {"mirrored_repeat", CHIPD_SAMPLER_MIRRORED_REPEAT, ADDRESSING_BITS},
        {"repeat", CHIPD_SAMPLER_REPEAT, ADDRESSING_BITS},
    };
    uint32_t bits = CHIPD_SAMPLER_CLAMP_TO_EDGE;
    char *rest = format("%s", binding->value);
    while (rest) {
        const char *word = strsep(&rest, ",|+ ");
        size_t i = 0;
        while (i < COUNT_OF(words) && !word_means(word, words[i].word))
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

/* as_hidden_struct() takes an array's bytes as a struct whose members are not known. Only the
 * size can be checked. */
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

/* type_to_read() returns the type to parse a number as. Where a binary does not say whether its
 * integers are signed, the library accepts either. */
static chipd_dtype type_to_read(const chipd_parameter *parameter, const char *text) {
    if (!parameter)
        return CHIPD_NO_DTYPE;
    if (parameter->any_sign)
        return strchr(text, '-') ? CHIPD_I64 : CHIPD_U64;
    return parameter->dtype;
}

/* add_vector() adds a vector that is written as [1,2], (1,2) or 1,2. */
static void add_vector(chipd_args *args, const struct binding *binding,
                       const chipd_parameter *parameter) {
    const char *text = binding->value;
    bool is_enclosed = *text == '[' || *text == '(';
    const char *list =
        is_enclosed ? format("[%.*s]", (int)strlen(text) - 2, text + 1) : format("[%s]", text);
    if (!parameter || !parameter->dtype || (is_enclosed && !strchr("])", text[strlen(text) - 1])))
        fail_usage("%s: '%s' is not a number, or a vector for a kernel that takes one",
                   binding->label, text);
    add_value(args, binding, literal_parse(list, type_to_read(parameter, text), binding->label));
}

static bool is_raw_word(const char *text) {
    return strncmp(text, WORD_PREFIX, strlen(WORD_PREFIX)) == 0;
}

static void add_number(chipd_args *args, const struct binding *binding,
                       const chipd_parameter *parameter) {
    const char *text = binding->value;
    chipd_dtype dtype = type_to_read(parameter, text);
    if (dtype && parameter->lanes == 2 && ends_with(text, "j")) {
        const char *pair = number_complex_as_list(text, binding->label);
        add_value(args, binding, literal_parse(pair, dtype, binding->label));
    } else if (is_raw_word(text)) {
        struct number number = number_parse(text + strlen(WORD_PREFIX), CHIPD_U64, binding->label);
        uint64_t word;
        memcpy(&word, number.bytes, sizeof word);
        check(chipd_args_word(args, binding->name, word));
    } else {
        struct number number = number_parse(text, dtype, binding->label);
        check(chipd_args_scalar(args, binding->name, number.dtype, number.bytes));
    }
}

/* looks_like_tensor() says whether a value that is no number is meant to name a tensor. */
static bool looks_like_tensor(const char *text, bool is_for_struct) {
    if (is_for_struct && !struct_literal_recognize(text))
        return true;
    return *text == '@' || path_exists(text) || strstr(text, ".np") || strstr(text, ".safetensors");
}

void binding_add_scalar(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                        const chipd_parameter *parameter) {
    const char *text = binding->value;
    bool is_number = number_recognize(text) || is_raw_word(text);
    bool is_struct = parameter && parameter->record;
    if (parameter && parameter->direction != CHIPD_SCALAR)
        fail_usage("%s: it is %s", binding->label,
                   parameter->direction == CHIPD_LOCAL
                       ? "local memory; give its bytes with --local"
                       : "a tensor; give it with --in, --inout or --out");
    bool is_tensor = !is_number && !binding->is_recorded && looks_like_tensor(text, is_struct);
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
