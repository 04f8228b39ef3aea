/* taskctl copy */
#include "connection.h"
#include "named.h"
#include "outcome.h"

#include <string.h>
#include <unistd.h>

static chipd_worker *receiving_worker(const struct command *command) {
    const char *url = command->values[OPTION_TO_WORKER];
    return url ? connect_to_url(url, CHIPD_TRANSPORT_AUTO) : connect_to_worker(command);
}

static struct element_type type_to_write(const struct command *command, struct element_type own) {
    const char *asked = command->values[OPTION_DTYPE];
    return type_native(asked ? type_parse(asked, "--dtype") : own);
}

static void report(const struct destination *destination, const struct array *written) {
    array_put_layout(outcome_json(), written);
    put_text(outcome_json(), "saved", destination->text);
}

/* Every tensor of an archive, under its key. */
static void convert_archive(const struct command *command, struct tensor_file *file,
                            const struct destination *destination) {
    struct keyed_array *all = allocate(file->count * sizeof *all);
    json_object *list = put(outcome_json(), "tensors", json_object_new_array());
    file_check_writable(destination->path);
    for (size_t i = 0; i < file->count; i++) {
        struct array array = tensor_file_read(file, i, READ_ELEMENTS), written = array;
        written.type = type_to_write(command, array.type);
        all[i] = (struct keyed_array){file->keys[i], array, written.type};
        format_check_type(destination->format, written.type,
                          format("%s:%s", destination->path, file->keys[i]));
        json_object *json = append(list, json_object_new_object());
        put_text(json, "name", file->keys[i]);
        array_put_layout(json, &written);
    }
    tensor_file_write(destination->path, destination->format, all, file->count,
                      file->format == destination->format ? file : NULL);
    put_text(outcome_json(), "saved", destination->text);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
static void fill_fields(const struct array *to, const char *text, bool checking, const char *what) {
    const chipd_record_info *info = chipd_record_inspect(to->type.record);
    for (size_t i = 0; info && i < info->field_count; i++) {
        struct array field = array_field(to, info->fields[i].name, what);
        fill_fields(&field, text, checking, what);
    }
    if (info)
        return;
    struct number number = number_parse(text, to->type.dtype, what);
    chipd_tensor tensor = array_as_tensor(to);
    if (!checking)
        check(chipd_fill(&tensor, CHIPD_TENSOR(number.bytes, number.dtype, 1)));
}

/* False if there is no such tensor to fill. */
static bool fill(const struct command *command, const struct destination *destination) {
    struct array to;
    if (command->values[OPTION_DTYPE] || !destination->worker ||
        !resident_find(destination->worker, destination->text, &to))
        return false;
    if (destination->is_durable && !chipd_resident_inspect(to.resident)->is_durable)
        fail_usage("--durable makes a new tensor, and a number fills the one that is there");
    fill_fields(&to, command->operands[0], true, destination->text);
    fill_fields(&to, command->operands[0], false, destination->text);
    report(destination, &to);
    return true;
}

static struct array read_list(const struct command *command,
                              const struct destination *destination) {
    struct array there = {.rank = 0};
    if (command->values[OPTION_DTYPE])
        there.type = type_to_write(command, there.type);
    else if (destination->worker)
        resident_find(destination->worker, destination->text, &there);
    if (!there.type.dtype || there.type.record)
        fail_usage("numbers have no type of their own; give a plain one, as in --dtype f32");
    const char *text = command->operands[0];
    struct array array =
        literal_parse(*text == '[' ? text : format("[%s]", text), there.type.dtype, text);
    array.rank -= *text != '[';
    return array;
}

void verb_copy(const struct command *command) {
    const char *source =
        strcmp(command->operands[0], "-") == 0 ? "/dev/stdin" : command->operands[0];
    struct destination destination =
        destination_parse(command->operands[1], command, receiving_worker);
    if (command->values[OPTION_TO_WORKER] && !destination.worker)
        fail_usage("--to-worker needs a destination such as @NAME");
    if (command->values[OPTION_DURABLE] && !destination.worker)
        fail_usage("--durable needs a destination such as @NAME");
    bool is_file = access(source, F_OK) == 0;
    bool is_number = !is_file && number_recognize(source);
    if (is_number && fill(command, &destination))
        return;
    if (is_file && !destination.worker && !destination.key && destination.format != FORMAT_NPY &&
        tensor_file_open(source)->count != 1) {
        convert_archive(command, tensor_file_open(source), &destination);
        return;
    }
    struct array from = is_number || is_spelled_with(source, '[')
                            ? read_list(command, &destination)
                            : array_named_lazily(command, source, source);
    struct array written = from;
    written.type = type_to_write(command, from.type);
    destination_check(&destination, written.type);
    if (destination.worker) {
        written = store_resident(&destination, &from, written.type,
                                 command->values[OPTION_CAST] && !command->values[OPTION_DTYPE]);
    } else {
        const char *key = destination.key ? destination.key : latest_key();
        tensor_file_write(
            destination.path, destination.format,
            &(struct keyed_array){key ? key : "arr_0", from, written.type}, 1,
            destination.key ? tensor_file_to_update(destination.path, destination.format) : NULL);
    }
    report(&destination, &written);
}
