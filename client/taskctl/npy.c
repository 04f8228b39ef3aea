/* NumPy's .npy files: a Python dictionary that gives the layout, and then the elements. */
#include "array.h"
#include "command.h"
#include "files.h"
#include "outcome.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6

static const char *const type_codes[] = {
    [CHIPD_BOOL] = "b1", [CHIPD_I8] = "i1",    [CHIPD_U8] = "u1",  [CHIPD_I16] = "i2",
    [CHIPD_U16] = "u2",  [CHIPD_I32] = "i4",   [CHIPD_U32] = "u4", [CHIPD_I64] = "i8",
    [CHIPD_U64] = "u8",  [CHIPD_F16] = "f2",   [CHIPD_F32] = "f4", [CHIPD_F64] = "f8",
    [CHIPD_C64] = "c8",  [CHIPD_C128] = "c16",
};

bool npy_recognize(const void *bytes, size_t size) {
    return size >= MAGIC_BYTES && memcmp(bytes, MAGIC, MAGIC_BYTES) == 0;
}

static _Noreturn void fail_corrupt(const char *path, const char *problem) {
    fail(CHIPD_ERR_FILE, "%s is not a sound .npy file: %s", path, problem);
}

/* The text after the key's colon. */
static const char *value_of(const char *header, const char *key, const char *path) {
    const char *at = strstr(header, format("'%s'", key));
    if (!at)
        at = strstr(header, format("\"%s\"", key));
    if (!at)
        fail_corrupt(path, format("its header has no %s", key));
    at += strlen(key) + 2;
    return at + strspn(at, " :");
}

/* Returns whether it is big-endian. */
static bool read_type(const char *at, struct array *array, const char *path) {
    if (*at == '[')
        fail(CHIPD_ERR_UNSUPPORTED, "%s holds records, and chipd takes only plain types", path);
    if (*at != '\'' && *at != '"')
        fail_corrupt(path, "its element type cannot be read");
    const char *spelled = format("%.*s", (int)strcspn(at + 1, "'\""), at + 1);
    const char *code = spelled + strspn(spelled, "<>|=");
    if (*code == 'O')
        fail(CHIPD_ERR_UNSUPPORTED, "%s holds pickled Python objects, not numbers", path);
    for (size_t i = 0; i < COUNT_OF(type_codes); i++)
        if (type_codes[i] && strcmp(type_codes[i], code) == 0)
            array->dtype = (chipd_dtype)i;
    if (!array->dtype)
        fail(CHIPD_ERR_UNSUPPORTED, "%s has the element type '%s', which chipd lacks", path,
             spelled);
    return *spelled == '>';
}

static void read_shape(const char *at, struct array *array, const char *path) {
    if (*at != '(')
        fail_corrupt(path, "its shape cannot be read");
    /* Python 2 wrote an L after a long. */
    for (at += 1 + strspn(at + 1, " "); *at != ')'; at += strspn(at, "L, ")) {
        if (array->rank == CHIPD_MAX_RANK)
            fail(CHIPD_ERR_LIMIT, "%s: its rank is over the limit of %d", path, CHIPD_MAX_RANK);
        char *end;
        errno = 0;
        array->shape[array->rank] = strtoll(at, &end, 10);
        if (end == at || errno || array->shape[array->rank++] < 0)
            fail_corrupt(path, "its shape cannot be read");
        at = end;
    }
}

struct array npy_parse(char *bytes, size_t size, const char *path) {
    if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
        fail(CHIPD_ERR_UNSUPPORTED, "%s is a zip archive, and taskctl reads only .npy files", path);
    if (!npy_recognize(bytes, size))
        fail(CHIPD_ERR_FILE, "%s is not a .npy file%s", path, size ? "" : ": it is empty");
    size_t start = bytes[MAGIC_BYTES] == 1 ? 10 : 12;
    uint32_t header_size = 0;
    if (size >= start)
        memcpy(&header_size, bytes + 8, start - 8);
    if (size < start || header_size > size - start || header_size > INT32_MAX)
        fail_corrupt(path, "it ends within its header");
    if (bytes[MAGIC_BYTES] < 1 || bytes[MAGIC_BYTES] > 3)
        fail_corrupt(path, format("it has the unknown version %d", bytes[MAGIC_BYTES]));

    const char *header = format("%.*s", (int)header_size, bytes + start);
    struct array array = {.data = (uint8_t *)bytes + start + header_size};
    bool swapped = read_type(value_of(header, "descr", path), &array, path);
    read_shape(value_of(header, "shape", path), &array, path);
    size_t needed = array_measure(&array, path), present = size - start - header_size;
    if (present < needed)
        fail_corrupt(path, format("it is truncated: %s takes %zu bytes, and %zu are there",
                                  array_describe(&array), needed, present));
    array.big_endian = swapped;
    array_set_strides(&array, strncmp(value_of(header, "fortran_order", path), "True", 4) == 0);
    return array;
}

void npy_check_savable(const struct array *array, const char *path) {
    if ((size_t)array->dtype >= COUNT_OF(type_codes) || !type_codes[array->dtype])
        fail(CHIPD_ERR_UNSUPPORTED, "cannot save %s: a .npy file cannot hold %s", path,
             chipd_dtype_name(array->dtype));
    if (ends_with(path, ".npz") || ends_with(path, ".safetensors"))
        fail(CHIPD_ERR_UNSUPPORTED, "cannot save %s: taskctl writes only .npy files", path);
    file_check_writable(path);
}

void npy_save(const struct array *array, const char *path) {
    size_t element = chipd_dtype_size(array->dtype);
    const char *shape = "";
    for (uint32_t i = 0; i < array->rank; i++)
        shape = format("%s%s%" PRId64, shape, i ? ", " : "", array->shape[i]);
    char *header = format("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
                          element > 1 ? '<' : '|', type_codes[array->dtype], shape,
                          array->rank == 1 ? "," : "");
    char start[10] = MAGIC "\1";
    /* The elements start at a multiple of 64. */
    size_t size = (sizeof start + strlen(header) + 1 + 63) / 64 * 64 - sizeof start;
    start[8] = (char)(size & 0xff);
    start[9] = (char)(size >> 8);
    struct bytes parts[] = {{start, sizeof start},
                            {format("%-*s\n", (int)size - 1, header), size},
                            {(char *)array->data, array->count * element}};
    file_write(path, parts, COUNT_OF(parts));
}
