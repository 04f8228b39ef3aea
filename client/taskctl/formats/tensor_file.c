/* The table of formats, and the list of files that the command has opened. */
#include "client/taskctl/formats/tensor_file.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/npy.h"
#include "client/taskctl/formats/npz.h"
#include "client/taskctl/formats/safetensors.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"
#include "core/base/printable.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const struct format_ops *const formats[FORMAT_COUNT] = {
    [FORMAT_NPY] = &npy_format,
    [FORMAT_NPZ] = &npz_format,
    [FORMAT_SAFETENSORS] = &safetensors_format,
};

enum file_format format_from_content(struct bytes content) {
    /* Later rows are asked first. A .safetensors file begins with a length, whose bytes may happen
     * to be those that begin a zip archive. */
    for (enum file_format format = FORMAT_COUNT - 1; format > FORMAT_UNKNOWN; format--)
        if (formats[format]->recognize(content))
            return format;
    return FORMAT_UNKNOWN;
}

enum file_format format_from_extension(const char *path) {
    for (enum file_format format = FORMAT_UNKNOWN + 1; format < FORMAT_COUNT; format++)
        if (ends_with(path, formats[format]->extension))
            return format;
    return FORMAT_UNKNOWN;
}

enum content format_content(enum file_format format) {
    return formats[format]->content;
}

/* name_foreign_format() returns the rest of a message about a file of another format, or NULL if
 * the format is not known. */
static const char *name_foreign_format(struct bytes content) {
    static const char *const known[][2] = {
        {"version https://git-lfs", "is a Git LFS pointer, not the file itself; run git lfs pull"},
        {"\x1f\x8b", "is compressed with gzip; unpack it first"},
        {"\x89HDF", "is an HDF5 file, which taskctl does not read"},
        {"<!DOCTYPE", "is a web page; the download may have failed"},
        {"<!doctype", "is a web page; the download may have failed"},
        {"<html", "is a web page; the download may have failed"},
        {"cnumpy.", "is a Python pickle, which could run code when read; save it with numpy.save"},
        {"GGUF", "is a GGUF file, which taskctl does not read"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_start_with(content, known[i][0]))
            return known[i][1];
    /* A pickle begins with 0x80 and the version of its protocol. */
    if (bytes_start_with(content, "\x80") && content.size > 1 && content.data[1] >= 2 &&
        content.data[1] <= 5)
        return "is a Python pickle, which could run code when read; save it with numpy.save";
    return NULL;
}

static bool is_text(struct bytes content) {
    for (size_t i = 0; i < content.size && i < 256; i++)
        if ((unsigned char)content.data[i] < ' ' && !isspace(content.data[i]))
            return false;
    return true;
}

void format_refuse_foreign(const char *path, struct bytes content) {
    const char *problem = name_foreign_format(content);
    if (problem)
        fail(CHIPD_ERR_UNSUPPORTED, "%s %s", path, problem);
}

/* hint_for_unknown() returns the end of a message about a file of no known format. */
static const char *hint_for_unknown(struct bytes content) {
    if (!content.size)
        return ": it is empty";
    if (content.size <= 8 && !(is_text(content) && *content.data > 0))
        return ", or it is truncated";
    return is_text(content) ? ": it is text; numpy.loadtxt and numpy.save convert a table" : "";
}

static _Noreturn void fail_unknown(const char *path, struct bytes content) {
    format_refuse_foreign(path, content);
    fail(CHIPD_ERR_FILE, "%s is not a .npy, .npz or .safetensors file%s", path,
         hint_for_unknown(content));
}

void format_check_type(enum file_format format, struct element_type type, const char *path) {
    formats[format]->check_type(type, path);
}

void format_check_key(enum file_format format, const char *key, const char *path) {
    if (format != FORMAT_NPY && !is_utf8(key))
        fail_usage(
            "cannot save %s: the key '%s' is not UTF-8, so other programs could not open the "
            "file; give another, as in FILE:KEY",
            path, key);
}

static struct tensor_file *opened_last;

struct tensor_file *tensor_file_from(const char *path, struct bytes content) {
    enum file_format format = format_from_content(content);
    if (!format)
        fail_unknown(path, content);
    struct tensor_file *file = formats[format]->open(path, content);
    file->format = format;
    file->path = path;
    file->content = content;
    file->opened_before = opened_last;
    opened_last = file;
    return file;
}

struct tensor_file *tensor_file_open(const char *path) {
    for (struct tensor_file *file = opened_last; file; file = file->opened_before)
        if (strcmp(file->path, path) == 0)
            return file;
    path = format("%s", path);
    overwrite_note_input(path, CONTENT_TENSORS);
    return tensor_file_from(path, file_map(path));
}

const struct tensor_file *tensor_file_find_open(const char *path) {
    for (const struct tensor_file *file = opened_last; file; file = file->opened_before)
        if (files_are_same(file->path, path))
            return file;
    return NULL;
}

struct tensor_file *tensor_file_open_existing(const char *path, enum file_format wanted) {
    if (!path_exists(path))
        return NULL;
    struct bytes content = file_map(path);
    if (!content.size)
        return NULL;
    struct tensor_file *file = tensor_file_from(path, content);
    /* The file is about to change, so it leaves the list at once. */
    opened_last = file->opened_before;
    if (file->format != wanted)
        fail(CHIPD_ERR_FILE, "cannot add to %s as a %s file: it is a %s file", path,
             formats[wanted]->extension, formats[file->format]->extension);
    return file;
}

struct tensor_file *tensor_file_to_update(const char *path, enum file_format wanted) {
    file_lock_for_update(path);
    return tensor_file_open_existing(path, wanted);
}

struct array tensor_file_read(struct tensor_file *file, size_t index, enum read_depth depth) {
    assert(index < file->count);
    return formats[file->format]->read(file, index, depth);
}

void tensor_file_write(const char *path, enum file_format format, const struct keyed_array *arrays,
                       size_t count, struct tensor_file *kept) {
    assert(!kept || kept->format == format);
    struct write_request request = {.output = output_file_open(path),
                                    .arrays = arrays,
                                    .count = count,
                                    .kept = kept,
                                    .keys = json_for_command(json_object_new_object())};
    for (size_t i = 0; i < count; i++) {
        format_check_key(format, arrays[i].key, path);
        put(request.keys, arrays[i].key, NULL);
    }
    formats[format]->write(&request);
    output_file_commit(request.output);
}
