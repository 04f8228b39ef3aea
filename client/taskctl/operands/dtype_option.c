/* Applying --dtype. Most of this is about the names i8 and u8, which mean one byte in chipd and
 * eight in NumPy. */
#include "client/taskctl/operands/dtype_option.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/bits.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <string.h>

void dtype_option_fail_ambiguous(const char *what, chipd_dtype dtype) {
    const char *sign = dtype == CHIPD_U8 ? "u" : "";
    fail_usage("%s: %s is ambiguous here, since it has one byte in chipd and eight in NumPy; write "
               "%sint8 or %sint64",
               what, chipd_dtype_name(dtype), sign, sign);
}

/* spells() says whether a type's text has this name as a word, or in a vector such as i8x4. */
static bool spells(const char *text, const char *name) {
    for (const char *at = strstr(text, name); at; at = strstr(at + 1, name)) {
        char next = at[strlen(name)];
        if ((at == text || !is_name_byte(at[-1])) && (next == 'x' || !is_name_byte(next)))
            return true;
    }
    return false;
}

struct narrowing {
    chipd_dtype dtype; /* CHIPD_I8 or CHIPD_U8. */
    const char *what;
};

static void check_fit_in_a_byte(void *data, const void *values, size_t size) {
    const struct narrowing *narrowing = data;
    double lowest = narrowing->dtype == CHIPD_I8 ? INT8_MIN : 0, highest = lowest + UINT8_MAX;
    for (size_t at = 0; at < size; at += sizeof(double)) {
        double value;
        memcpy(&value, (const char *)values + at, sizeof value);
        if (value <= lowest - 1 || value >= highest + 1)
            dtype_option_fail_ambiguous(narrowing->what, narrowing->dtype);
    }
}

/* check_narrowing() accepts the names i8 and u8 only where both of their meanings give the same
 * values, and the data is not of the very type that NumPy means by them. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
static void check_narrowing(struct array *array, struct element_type to, const char *text,
                            const char *what) {
    chipd_dtype from = array->type.dtype;
    if (to.record && array->type.record && (spells(text, "i8") || spells(text, "u8"))) {
        *array = array_load(*array, what);
        const chipd_record_info *info = chipd_record_inspect(to.record);
        for (const chipd_field *at = info->fields; at < info->fields + info->field_count; at++) {
            if (!record_find_field(array->type.record, at->name))
                continue;
            struct array field = array_field(array, at->name, what);
            check_narrowing(&field, (struct element_type){at->dtype, at->record}, text, what);
        }
    }
    if ((to.dtype != CHIPD_I8 && to.dtype != CHIPD_U8) || !spells(text, type_text(to)) ||
        from == to.dtype || array->type.record || dtype_is_complex(from))
        return;
    if (from == CHIPD_I64 || from == CHIPD_U64)
        dtype_option_fail_ambiguous(what, to.dtype);
    *array = array_load(*array, what);
    array_emit(array, (struct element_type){CHIPD_F64}, what, check_fit_in_a_byte,
               &(struct narrowing){to.dtype, what});
}

struct element_type dtype_option_apply(const struct command *command, struct array *array,
                                       const char *what) {
    const char *text = command->values[OPTION_DTYPE];
    if (!text) {
        array_require_type(array, what);
        return type_native(array->type);
    }
    struct element_type type = type_native(type_parse(text, "--dtype"));
    array_state_type(array, type.dtype);
    array_require_numbers(array, what);
    check_narrowing(array, type, text, format("--dtype for %s", what));
    return type;
}

/* kind_of() returns one type that stands for all types of a kind: bools, integers, floats,
 * complex numbers or records. */
static chipd_dtype kind_of(chipd_dtype dtype) {
    if (dtype == CHIPD_BOOL || dtype == CHIPD_RECORD)
        return dtype;
    if (dtype_is_integer(dtype))
        return CHIPD_I64;
    return dtype_is_complex(dtype) ? CHIPD_C128 : CHIPD_F64;
}

bool dtype_option_suits(const struct command *command, const struct array *array) {
    const char *text = command->values[OPTION_DTYPE];
    if (!text)
        return false;
    chipd_dtype dtype = type_parse(text, "--dtype").dtype;
    struct array stated = *array;
    array_state_type(&stated, dtype);
    return !stated.stored_as && kind_of(stated.type.dtype) == kind_of(dtype);
}
