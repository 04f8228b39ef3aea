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
    tensor_file_write(destination->path, destination->format, all, file->count, NULL);
    put_text(outcome_json(), "saved", destination->text);
}

static void fill(const struct command *command, const struct destination *destination) {
    const char *text = command->operands[0];
    struct array to;
    if (!destination->worker || !resident_find(destination->worker, destination->text, &to))
        fail_usage(
            "a number fills a resident tensor that is there; to make one, copy zeros such as "
            "f32:4x8 first");
    if (to.type.record || command->values[OPTION_DTYPE])
        fail_usage("a number fills %s", to.type.record ? "one field of a record at a time"
                                                       : "a tensor as it is, without --dtype");
    struct number number = number_parse(text, to.type.dtype, destination->text);
    chipd_tensor tensor = array_as_tensor(&to);
    check(chipd_fill(&tensor, CHIPD_TENSOR(number.bytes, number.dtype, 1)));
    report(destination, &to);
}

static struct array read_list(const struct command *command,
                              const struct destination *destination) {
    struct array there = {.rank = 0};
    if (command->values[OPTION_DTYPE])
        there.type = type_to_write(command, there.type);
    else if (destination->worker)
        resident_find(destination->worker, destination->text, &there);
    if (!there.type.dtype || there.type.record)
        fail_usage("a list has no type of its own; give a plain one, as in --dtype f32");
    return literal_parse(command->operands[0], there.type.dtype, "the list");
}

void verb_copy(const struct command *command) {
    const char *source = command->operands[0];
    struct destination destination =
        destination_parse(command->operands[1], command, receiving_worker);
    if (command->values[OPTION_TO_WORKER] && !destination.worker)
        fail_usage("--to-worker needs a destination such as @NAME");
    bool is_file = access(source, F_OK) == 0;
    if (!is_file && number_recognize(source)) {
        fill(command, &destination);
        return;
    }
    if (is_file && !destination.worker && !destination.key && destination.format != FORMAT_NPY &&
        tensor_file_open(source)->count != 1) {
        convert_archive(command, tensor_file_open(source), &destination);
        return;
    }
    struct array from = is_spelled_with(source, '[') ? read_list(command, &destination)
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
