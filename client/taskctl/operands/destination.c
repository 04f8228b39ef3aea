/* Parsing and checking a destination, and writing to a resident one. */
#include "client/taskctl/operands/destination.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/signals.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/bits.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"
#include "client/taskctl/values/view.h"

#include <assert.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* format_by_name() returns the format that the extension stands for. Any other name gets .npy. */
static enum file_format format_by_name(const char *path) {
    enum file_format format = format_from_extension(path);
    return format == FORMAT_UNKNOWN ? FORMAT_NPY : format;
}

/* format_to_write() returns the format of an archive that is there, whatever its name. For any
 * other path it goes by the name. */
static enum file_format format_to_write(const char *path) {
    struct stat file_info;
    if (format_by_name(path) != FORMAT_NPY || ends_with(path, ".npy") || stat(path, &file_info) ||
        !S_ISREG(file_info.st_mode) || access(path, R_OK))
        return format_by_name(path);
    enum file_format format = format_from_content(file_map(path));
    return format == FORMAT_UNKNOWN ? FORMAT_NPY : format;
}

static struct destination file_destination(const char *text) {
    if (strcmp(text, "-") == 0 || path_is_stdout(text))
        return (struct destination){
            .text = "/dev/stdout", .path = "/dev/stdout", .format = FORMAT_NPY};
    /* The key begins at the first colon that follows an archive's name. */
    const char *first_colon = path_exists(text) ? NULL : strchr(text, ':');
    for (const char *colon = first_colon; colon; colon = strchr(colon + 1, ':')) {
        const char *path = format("%.*s", (int)(colon - text), text);
        if (ends_with(path, ".npy") && !strchr(colon, '/'))
            fail_usage("%s: a .npy file holds one tensor, with no key", text);
        if (format_to_write(path) == FORMAT_NPY && file_type_of(path) && !strpbrk(colon, "./"))
            fail_usage("%s: only a .npz or .safetensors file takes a key", text);
        if (format_to_write(path) == FORMAT_NPY)
            continue;
        if (!colon[1])
            fail_usage("%s: the key is empty", text);
        return (struct destination){.text = text,
                                    .path = path,
                                    .key = colon + 1,
                                    .format = format_to_write(path),
                                    .keeps_rest = true};
    }
    char *base = format("%s", text);
    while (!path_exists(base) && view_strip_last(base))
        if (ends_with(base, ".npy") || format_by_name(base) != FORMAT_NPY)
            fail_usage("%s: a file is written whole; only a resident tensor takes a view", text);
    return (struct destination){.text = text, .path = text, .format = format_to_write(text)};
}

struct destination destination_parse(const char *text, const char *label,
                                     const struct command *command,
                                     chipd_worker *(*worker)(const struct command *)) {

    if (operand_starts_with(text, '@'))
        return (struct destination){
            .text = text, .worker = worker(command), .is_durable = command->values[OPTION_DURABLE]};
    struct destination destination = file_destination(text);
    overwrite_check_output(label, destination.path, format_content(destination.format));
    if (destination.key)
        format_check_key(destination.format, destination.key, destination.path);
    return destination;
}

void destination_protect_source(struct destination *destination, const char *const *keys,
                                size_t count) {
    const struct tensor_file *file =
        destination->path ? tensor_file_find_open(destination->path) : NULL;
    if (!file || file->format == FORMAT_NPY || destination->keeps_rest)
        return;
    for (size_t i = 0; i < file->count; i++) {
        size_t same = 0;
        while (same < count && strcmp(keys[same], file->keys[i]) != 0)
            same++;
        if (same == count)
            fail_usage(
                "writing %s whole would overwrite an input, and lose its tensor '%s'; to add "
                "or replace one tensor, write to %s:%s",
                destination->path, file->keys[i], destination->path, keys[0]);
    }
    destination->keeps_rest = file->format == destination->format;
}

void destination_check(const struct destination *destination, struct element_type type) {
    struct array there;
    if (destination->worker) {
        if (!resident_find(destination->worker, destination->text, &there))
            resident_check_new(destination->worker, destination->text);
        return;
    }
    format_check_type(destination->format, type, destination->path);
    file_check_writable(destination->path);
    if (destination->key)
        tensor_file_open_existing(destination->path, destination->format);
}

struct array destination_store_resident(const struct destination *destination,
                                        const struct array *from, struct element_type type,
                                        bool may_cast) {
    assert(destination->worker);
    const char *text = destination->text;
    struct array to;
    bool is_there = resident_find(destination->worker, text, &to);
    bool is_view = is_there && strcmp(chipd_resident_inspect(to.resident)->name, text + 1) != 0;
    bool takes_type = is_there && (may_cast || types_agree(to.type, type));
    if (is_view && !takes_type)
        fail_usage("%s is %s, not %s; give --cast to convert, and no --dtype", text,
                   type_text(to.type), type_text(type));
    if (takes_type && !types_agree(to.type, from->type))
        array_require_numbers(from, "the source");
    bool was_durable = is_there && chipd_resident_inspect(to.resident)->is_durable;
    bool becomes_durable = destination->is_durable && !was_durable;
    if (is_view && becomes_durable)
        fail_usage("--durable makes a whole tensor, and %s is a part of one", text);
    if (is_view || (takes_type && shapes_agree(&to, from) && !becomes_durable)) {
        /* A compressed file that turns out to be damaged must not leave it half written. */
        struct array whole = array_load(*from, text);
        signals_defer();
        array_copy(&to, &whole, text);
        signals_resume();
        return to;
    }
    /* A new tensor takes the name only once it is complete. */
    if (!is_there)
        resident_check_new(destination->worker, text);
    struct array model = *from;
    model.type = takes_type ? to.type : type;
    to = resident_create_like(destination->worker, &model, was_durable || becomes_durable);
    array_copy(&to, from, text);
    check(chipd_resident_name(to.resident, text + 1));
    return to;
}
