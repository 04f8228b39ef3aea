/* A type and, after a zero byte, a value of it: a number, a list or a struct. A real number must
 * print as text that reads as the same. */
#include "client/taskctl/values/cells.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/number.h"
#include "client/taskctl/values/struct_literal.h"
#include "client/taskctl/values/type.h"
#include "tests/fuzz/support/taskctl.h"

static void check_prints_exactly(const struct array *array) {
    size_t size = type_bytes(array->type);
    for (size_t i = 0; i < array->count; i++) {
        const char *text = array_format_element(array, i);
        struct number again = number_parse(text, array->type.dtype, "printed");
        REQUIRE(strstr(text, "nan") || memcmp(again.bytes, array->data + i * size, size) == 0);
    }
}

static void read_literal(struct input *input) {
    struct element_type type = type_parse(take_word(input), "type");
    const char *text = take_word(input);
    struct array array = {type};
    if (type.record) {
        if (record_hides_members(type.record) || !struct_literal_recognize(text))
            return;
        array = struct_literal_parse(text, type.record, "struct");
    } else if (*text == '[') {
        array = literal_parse(text, type.dtype, "list");
    } else {
        number_recognize(text);
        array_allocate(&array, "number");
        memcpy(array.data, number_parse(text, type.dtype, "number").bytes, type_bytes(type));
    }
    must_succeed = true;
    show_array(&array);
    if (!type.record && !dtype_is_complex(type.dtype))
        check_prints_exactly(&array);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_as_command(read_literal, data, size);
    return 0;
}
