/* Reading and writing .npy files. */
#include "client/taskctl/formats/npy.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/npy_type.h"
#include "client/taskctl/formats/python_literal.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAGIC_BYTES (sizeof NPY_MAGIC - 1)
/* This is far more than the largest record needs. */
#define MAX_HEADER_BYTES (1 << 20)

static _Noreturn void fail_corrupt(const char *path, const char *problem) {
    fail(CHIPD_ERR_FILE, "%s is not a sound .npy file: %s", path, problem);
}

/* prefix_size() returns the bytes of the magic, the version and the header's length. */
static size_t prefix_size(int version) {
    return version == 1 ? 10 : 12;
}

size_t npy_header_size(const char *start, size_t size, const char *path) {
    if (size < NPY_PREFIX_BYTES)
        fail_corrupt(path, "it is truncated within its header");
    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0)
        fail_corrupt(path, "it does not begin as one");
    int version = (unsigned char)start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        fail_corrupt(path, format("it has the unknown version %d", version));
    size_t length = 0;
    memcpy(&length, start + 8, prefix_size(version) - 8);
    if (length > size - prefix_size(version))
        fail_corrupt(path, "it is truncated within its header");
    if (length < 2 || length > MAX_HEADER_BYTES)
        fail_corrupt(path, format("its header has %zu bytes", length));
    return prefix_size(version) + length;
}

static json_object *entry_of(json_object *header, const char *key, const char *path) {
    json_object *value;
    if (!json_object_object_get_ex(header, key, &value))
        fail_corrupt(path,
                     header ? format("its header has no %s", key) : "its header cannot be read");
    return value;
}

static void read_shape(json_object *shape, struct array *array, const char *path) {
    if (!json_object_is_type(shape, json_type_array))
        fail_corrupt(path, "its shape cannot be read");
    if (json_object_array_length(shape) > CHIPD_MAX_RANK)
        fail(CHIPD_ERR_LIMIT, "%s: its rank is over the limit of %d", path, CHIPD_MAX_RANK);
    for (; array->rank < json_object_array_length(shape); array->rank++) {
        json_object *size = json_object_array_get_idx(shape, array->rank);
        array->shape[array->rank] = json_object_get_int64(size);
        if (!json_object_is_type(size, json_type_int) || array->shape[array->rank] < 0)
            fail_corrupt(path, "its shape cannot be read");
    }
}

struct array npy_parse_header(const char *start, size_t size, const char *path) {
    size_t end = npy_header_size(start, size, path);
    int version = (unsigned char)start[MAGIC_BYTES];
    size_t prefix = prefix_size(version);
    bool is_latin1 = version < 3;
    json_object *header =
        python_literal_parse(format("%.*s", (int)(end - prefix), start + prefix), is_latin1);
    struct array array = {.rank = 0};
    json_object *descr = entry_of(header, "descr", path);
    if (!npy_type_is_lost(descr, &array))
        array.type = npy_type_from(descr, &array.big_endian, path);
    read_shape(entry_of(header, "shape", path), &array, path);
    size_t needed = array_measure(&array, path);
    if (size - end < needed)
        fail_corrupt(path, format("it is truncated: %s takes %zu bytes, and %zu are there",
                                  array_describe(&array), needed, size - end));
    json_object *order = entry_of(header, "fortran_order", path);
    if (!json_object_is_type(order, json_type_boolean))
        fail_corrupt(path, "its fortran_order is neither True nor False");
    array_set_strides(&array, json_object_get_boolean(order));
    return array;
}

static bool npy_recognize(struct bytes content) {
    return bytes_start_with(content, NPY_MAGIC);
}

static struct tensor_file *npy_open(const char *path, struct bytes content) {
    static const char *no_key[] = {""};
    (void)path, (void)content;
    struct tensor_file *file = allocate(sizeof *file);
    *file = (struct tensor_file){.keys = no_key, .count = 1};
    return file;
}

static struct array npy_read(struct tensor_file *file, size_t index, enum read_depth depth) {
    (void)index, (void)depth;
    struct bytes content = file->content;
    struct array array = npy_parse_header(content.data, content.size, file->path);
    array.data = (uint8_t *)content.data + npy_header_size(content.data, content.size, file->path);
    return array;
}

struct bytes npy_header_for(const struct keyed_array *keyed, const char *path) {
    const struct array *array = &keyed->array;
    const char *shape = "";
    for (uint32_t i = 0; i < array->rank; i++)
        shape = format("%s%s%" PRId64, shape, i ? ", " : "", array->shape[i]);
    const char *text = format("{'descr': %s, 'fortran_order': False, 'shape': (%s%s), }",
                              npy_type_text(keyed->type, path), shape, array->rank == 1 ? "," : "");
    /* The file gets the oldest version that can hold its header. */
    int version = strlen(text) > UINT16_MAX - 128 ? 2 : 1;
    for (const char *at = text; *at; at++)
        if (!isascii(*at))
            version = 3;
    /* The elements start at a multiple of 64. */
    size_t prefix = prefix_size(version), size = (prefix + strlen(text) + 1 + 63) / 64 * 64;
    size_t length = size - prefix;
    char *header = format("%-*s%-*s\n", (int)prefix, NPY_MAGIC, (int)length - 1, text);
    header[MAGIC_BYTES] = (char)version;
    header[MAGIC_BYTES + 1] = 0;
    memcpy(header + 8, &length, prefix - 8);
    return (struct bytes){header, size};
}

static void npy_write(const struct write_request *request) {
    const struct keyed_array *keyed = request->arrays;
    struct bytes header = npy_header_for(keyed, request->output->path);
    output_file_write(request->output, header.data, header.size);
    array_emit(&keyed->array, keyed->type, request->output->path, output_file_sink,
               request->output);
}

const struct format_ops npy_format = {
    .extension = ".npy",
    .content = CONTENT_NPY,
    .recognize = npy_recognize,
    .check_type = npy_type_check,
    .open = npy_open,
    .read = npy_read,
    .write = npy_write,
};
