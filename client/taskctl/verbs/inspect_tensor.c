/* Describing a tensor, or listing a file of them. */
#include "client/taskctl/verbs/inspect_tensor.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/array_json.h"
#include "client/taskctl/values/print.h"
#include "client/taskctl/values/struct_text.h"

#include <inttypes.h>
#include <string.h>

struct reading {
    struct tensor_file *file;
    size_t index;
    struct array array;
};

static void read_header(void *data) {
    struct reading *reading = data;
    reading->array = tensor_file_read(reading->file, reading->index, READ_HEADER);
}

/* list_archive() shows each tensor's type and shape. One that cannot be read does not hide the
 * others. */
static void list_archive(struct tensor_file *file) {
    put_text(outcome_json(), "kind", "archive");
    json_object *list = put(outcome_json(), "tensors", json_object_new_array());
    for (struct reading reading = {file}; reading.index < file->count; reading.index++) {
        json_object *json = append(list, json_object_new_object());
        const char *key = file->keys[reading.index];
        const char *problem = outcome_try(read_header, &reading).message;
        put_text(json, "name", key);
        if (problem)
            put_text(json, "unreadable", problem);
        else
            array_put_layout(json, &reading.array);
        const char *stored_as = problem ? NULL : reading.array.stored_as;
        if (stored_as)
            put_text(json, "stored_as", stored_as);
        say("%-31s %s%s\n", key, problem ? problem : array_describe(&reading.array),
            stored_as ? format(", the bits of %s", stored_as) : "");
    }
}

/* show_address() shows where a resident tensor lies on the device, if the backend has addresses. */
static void show_address(const struct array *array) {
    uint64_t address;
    chipd_status status = chipd_resident_address(array->resident, &address);
    if (status == CHIPD_ERR_UNSUPPORTED)
        return;
    check(status);
    put_count(outcome_json(), "address", address + array->offset);
    say("at address 0x%" PRIx64 "\n", address + array->offset);
}

void inspect_tensor(const struct command *command, const char *text, struct tensor_file *file) {
    if (file && file->count != 1) {
        list_archive(file);
        return;
    }
    json_object *json = outcome_json();
    struct array array = tensor_operand_read(command, text, text);
    put_text(json, "kind", "array");
    if (file && file->format != FORMAT_NPY) {
        put_text(json, "name", file->keys[0]);
        say("%s: ", file->keys[0]);
    }
    array_put_layout(json, &array);
    array_put_values(json, &array);
    say("%s\n", array_describe(&array));
    if (!output_is_json())
        say_lines(array_format(&array));
    if (array.resident)
        show_address(&array);
    if (array.type.record) {
        const char *definition = record_as_struct(array.type.record, "record");
        put_text(json, "opencl_struct", definition);
        say_lines(format("\n%s", definition));
    }
}
