/* `taskctl copy`, which moves a tensor between files and the device. It also converts whole
 * archives, and fills a resident tensor with a number. */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/destination.h"
#include "client/taskctl/operands/dtype_option.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/array_json.h"
#include "client/taskctl/values/bits.h"
#include "client/taskctl/values/literal.h"
#include "client/taskctl/values/number.h"
#include "client/taskctl/values/type.h"

#include <string.h>
#include <unistd.h>

static chipd_worker *receiving_worker(const struct command *command) {
    const char *url = command->values[OPTION_TO_WORKER];
    return url ? connection_open_url(url, CHIPD_TRANSPORT_AUTO) : connection_get(command);
}

static void report(const struct destination *destination, const struct array *written) {
    array_put_layout(outcome_json(), written);
    put_text(outcome_json(), "saved", destination->text);
}

/* read_member() reads a tensor of an archive that is copied whole, and chooses the type to write
 * it in. */
static struct keyed_array read_member(const struct command *command, struct tensor_file *file,
                                      size_t index, const char *label) {
    struct keyed_array keyed = {file->keys[index], tensor_file_read(file, index, READ_ELEMENTS)};
    keyed.type = dtype_option_suits(command, &keyed.array)
                     ? dtype_option_apply(command, &keyed.array, label)
                     : type_native(keyed.array.type);
    return keyed;
}

/* convert_archive() copies every tensor of an archive, under its key. */
static void convert_archive(const struct command *command, struct tensor_file *file,
                            const struct destination *destination) {
    const char *asked = command->values[OPTION_DTYPE];
    bool keeps_format = file->format == destination->format;
    struct keyed_array *all = allocate(file->count * sizeof *all);
    size_t count = 0, not_cast = 0;
    json_object *list = put(outcome_json(), "tensors", json_object_new_array());
    file_check_writable(destination->path);
    for (size_t i = 0; i < file->count; i++) {
        const char *label = format("%s:%s", file->path, file->keys[i]);
        struct keyed_array keyed = read_member(command, file, i, label);
        struct array written = keyed.array;
        written.type = keyed.type;
        if (asked && !dtype_option_suits(command, &keyed.array))
            not_cast++;
        json_object *json = append(list, json_object_new_object());
        put_text(json, "name", keyed.key);
        array_put_layout(json, &written);
        if (file->count == 1)
            array_put_layout(outcome_json(), &written);
        /* A tensor that is not written anew is carried over with the type that the file gave it. */
        if (written.stored_as && keeps_format)
            continue;
        array_require_type(&written, label);
        if (written.stored_as)
            note("%s has the element type %s, which chipd lacks, so its bits are written as u8",
                 label, written.stored_as);
        format_check_type(destination->format, written.type,
                          format("%s:%s", destination->path, keyed.key));
        all[count++] = keyed;
    }
    tensor_file_write(destination->path, destination->format, all, count,
                      keeps_format ? file : NULL);
    put_text(outcome_json(), "saved", destination->text);
    if (not_cast)
        note("%zu of %zu tensors are of another kind than %s, and keep their types; to cast one, "
             "name it as FILE:KEY",
             not_cast, file->count, asked);
    if (file->extras && !keeps_format)
        note("%s has no place for the %s of %s", destination->path, file->extras, file->path);
}

/* fill_fields() sets every number in the tensor, through all fields of a record. With `checking`,
 * it only fails if the number does not fit one of them. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
static void fill_fields(const struct array *to, const char *text, bool checking, const char *what) {
    if (to->type.record) {
        const chipd_record_info *info = chipd_record_inspect(to->type.record);
        for (size_t i = 0; i < info->field_count; i++) {
            struct array field = array_field(to, info->fields[i].name, what);
            fill_fields(&field, text, checking, what);
        }
        return;
    }
    struct number number = number_parse(text, to->type.dtype, what);
    chipd_tensor tensor = array_as_tensor(to);
    if (!checking)
        check(chipd_fill(&tensor, CHIPD_TENSOR(number.bytes, number.dtype, 1)));
}

/* fill() fills a resident tensor with the number. It returns false if the number is to become a
 * new tensor instead. */
static bool fill(const struct command *command, const struct destination *destination) {
    struct array to;
    if (!destination->worker || !resident_find(destination->worker, destination->text, &to))
        return false;
    const char *asked = command->values[OPTION_DTYPE];
    if (asked && !types_agree(to.type, type_parse(asked, "--dtype"))) {
        if (!to.rank)
            return false;
        fail_usage(
            "a number fills %s, which is %s and not %s; leave --dtype out, or remove it first",
            destination->text, type_text(to.type), asked);
    }
    if (asked && !to.rank && destination->is_durable)
        return false;
    if (destination->is_durable && !chipd_resident_inspect(to.resident)->is_durable)
        fail_usage("--durable makes a new tensor, and a number fills the one that is there");
    fill_fields(&to, command->operands[0], true, destination->text);
    fill_fields(&to, command->operands[0], false, destination->text);
    report(destination, &to);
    return true;
}

/* read_list() reads a list or a number. Its type is that of --dtype, or else that of the
 * resident destination. */
static struct array read_list(const struct command *command,
                              const struct destination *destination) {
    struct array there = {.rank = 0};
    if (command->values[OPTION_DTYPE])
        there.type = type_parse(command->values[OPTION_DTYPE], "--dtype");
    else if (destination->worker)
        resident_find(destination->worker, destination->text, &there);
    if (!there.type.dtype || there.type.record)
        fail_usage("numbers have no type of their own; give a plain one, as in --dtype f32");
    const char *text = command->operands[0];
    if (*text == '[')
        return literal_parse(text, there.type.dtype, text);
    struct array array = literal_parse(format("[%s]", text), there.type.dtype, text);
    array.rank = 0;
    return array;
}

/* write_to_file() writes one tensor. Its key is the destination's, or else its own, or else the one
 * that numpy.savez gives. */
static void write_to_file(struct destination *destination, struct keyed_array keyed) {
    if (destination->key)
        keyed.key = destination->key;
    else if (!keyed.key)
        keyed.key = "arr_0";
    destination_protect_source(destination, &keyed.key, 1);
    struct tensor_file *kept = destination->keeps_rest
                                   ? tensor_file_to_update(destination->path, destination->format)
                                   : NULL;
    tensor_file_write(destination->path, destination->format, &keyed, 1, kept);
}

static void run_copy(const struct command *command) {
    const char *source =
        strcmp(command->operands[0], "-") == 0 ? "/dev/stdin" : command->operands[0];
    struct destination destination =
        destination_parse(command->operands[1], "the destination", command, receiving_worker);
    if (command->values[OPTION_TO_WORKER] && !destination.worker)
        fail_usage("--to-worker needs a destination such as @NAME");
    if (command->values[OPTION_DURABLE] && !destination.worker)
        fail_usage("--durable needs a destination such as @NAME");
    bool is_file = path_exists(source);
    bool is_number = !is_file && number_recognize(source);
    if (is_number && fill(command, &destination))
        return;
    if (is_file && !destination.worker && !destination.key && destination.format != FORMAT_NPY &&
        tensor_file_open(source)->format != FORMAT_NPY) {
        convert_archive(command, tensor_file_open(source), &destination);
        return;
    }
    struct origin origin = {NULL};
    struct array from = is_number || operand_starts_with(source, '[')
                            ? read_list(command, &destination)
                            : tensor_operand_open(command, source, source, &origin);
    struct element_type type = dtype_option_apply(command, &from, source);
    struct array written = from;
    written.type = type;
    destination_check(&destination, written.type);
    if (destination.worker) {
        written = destination_store_resident(&destination, &from, written.type,
                                             command->values[OPTION_CAST] &&
                                                 !command->values[OPTION_DTYPE]);
    } else {
        write_to_file(&destination, (struct keyed_array){origin.key, from, type});
    }
    report(&destination, &written);
}

const struct verb copy_verb = {
    .name = "copy",
    .operands = "TENSOR|NUMBER FILE[:KEY]|@NAME",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Copy a tensor to a file, or to the device under a name",
    .example = "taskctl copy 'a.npy[::-1,:4]' @x --dtype f16",
    .options = OPTION_LIST(OPTION_CAST, OPTION_DTYPE, OPTION_DURABLE, OPTION_TO_WORKER,
                           WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_copy,
};
