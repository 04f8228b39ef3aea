/* Reading and writing .safetensors files. */
#include "client/taskctl/formats/safetensors.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

#define METADATA "__metadata__"
/* This is the format's own limit. */
#define MAX_HEADER_BYTES 100000000

static const char *const names[] = {
    [CHIPD_BOOL] = "BOOL",      [CHIPD_I8] = "I8",     [CHIPD_U8] = "U8",
    [CHIPD_I16] = "I16",        [CHIPD_U16] = "U16",   [CHIPD_I32] = "I32",
    [CHIPD_U32] = "U32",        [CHIPD_I64] = "I64",   [CHIPD_U64] = "U64",
    [CHIPD_F16] = "F16",        [CHIPD_BF16] = "BF16", [CHIPD_F32] = "F32",
    [CHIPD_F64] = "F64",        [CHIPD_C64] = "C64",   [CHIPD_F8E4M3] = "F8_E4M3",
    [CHIPD_F8E5M2] = "F8_E5M2",
};

/* The format's types that chipd lacks. Their bits are read as u8. */
static const struct {
    const char *name;
    int64_t bits;
} foreign_types[] = {{"F4", 4},      {"F6_E2M3", 6},     {"F6_E3M2", 6},
                     {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}};

/* foreign_bits() returns the bits in an element of such a type. It returns 0 for any other name,
 * and for NULL. */
static int64_t foreign_bits(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(foreign_types); i++)
        if (strcmp(foreign_types[i].name, name) == 0)
            return foreign_types[i].bits;
    return 0;
}

/* A tensor of a file, or one that is to be written. */
struct entry {
    const char *key;
    json_object *json;
    struct bytes bytes;              /* Only the size is set if there is an `array`. */
    const struct keyed_array *array; /* NULL for a tensor that lies in a file. */
};

struct safetensors {
    struct tensor_file base;
    json_object *metadata;
    struct entry *entries;
};

static uint64_t header_size(struct bytes content) {
    uint64_t size;
    memcpy(&size, content.data, sizeof size);
    return size;
}

static bool safetensors_recognize(struct bytes content) {
    return content.size > 8 && header_size(content) <= UINT32_MAX && content.data[8] == '{';
}

static void safetensors_check_type(struct element_type type, const char *path) {
    if (type.dtype >= COUNT_OF(names) || !names[type.dtype])
        fail(CHIPD_ERR_UNSUPPORTED,
             "cannot save %s: a .safetensors file cannot hold %s; use .npy or .npz", path,
             type.record ? "records" : type_text(type));
}

/* ---- Reading ---- */

static _Noreturn void fail_corrupt(const char *path, const char *problem) {
    fail(CHIPD_ERR_FILE, "%s is not a sound .safetensors file: %s", path, problem);
}

static json_object *parse_header(const char *path, struct bytes content) {
    uint64_t size = header_size(content);
    if (size > content.size - 8)
        fail_corrupt(path, "it is truncated within its header");
    if (size > MAX_HEADER_BYTES)
        fail_corrupt(path, format("its header has %" PRIu64 " bytes", size));
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
    json_object *header =
        json_for_command(json_tokener_parse_ex(tokener, content.data + 8, (int)size));
    json_tokener_free(tokener);
    if (!header)
        fail_corrupt(path, "its header is not JSON");
    return header;
}

/* read_sizes() reads a list of at most `most` sizes, and returns their number. It returns -1 for
 * anything else. */
static int read_sizes(json_object *tensor, const char *key, int64_t *sizes, size_t most) {
    json_object *list = json_object_object_get(tensor, key);
    if (!json_object_is_type(list, json_type_array) || json_object_array_length(list) > most)
        return -1;
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *size = json_object_array_get_idx(list, i);
        sizes[i] = json_object_get_int64(size);
        if (!json_object_is_type(size, json_type_int) || sizes[i] < 0)
            return -1;
    }
    return (int)json_object_array_length(list);
}

/* locate() returns a tensor's bytes within `data`, which is all that follows the header. */
static struct bytes locate(const char *path, const char *key, json_object *tensor,
                           struct bytes data) {
    int64_t offsets[2];
    if (read_sizes(tensor, "data_offsets", offsets, 2) != 2 || offsets[0] > offsets[1])
        fail_corrupt(path, format("the offsets of '%s' cannot be read", key));
    if ((uint64_t)offsets[1] > data.size)
        fail_corrupt(path, format("it is truncated: '%s' ends at byte %" PRId64
                                  " of the data, and %zu are there",
                                  key, offsets[1], data.size));
    return (struct bytes){data.data + offsets[0], (size_t)(offsets[1] - offsets[0])};
}

static struct tensor_file *safetensors_open(const char *path, struct bytes content) {
    json_object *header = parse_header(path, content);
    size_t start = 8 + header_size(content), room = (size_t)json_object_object_length(header);
    struct safetensors *file = allocate(sizeof *file);
    file->entries = allocate(room * sizeof *file->entries);
    file->base.keys = allocate(room * sizeof(void *));
    json_object_object_foreach(header, key, value) {
        if (strcmp(key, METADATA) == 0) {
            file->metadata = value;
            file->base.extras = value ? "metadata" : NULL;
            continue;
        }
        struct bytes data = {content.data + start, content.size - start};
        file->entries[file->base.count] =
            (struct entry){key, value, locate(path, key, value, data)};
        file->base.keys[file->base.count++] = key;
    }
    return &file->base;
}

/* take_as_bits() makes an array of a foreign type one of u8. Elements of less than a byte are
 * packed, so the last axis comes to count bytes. If a row ends within a byte, the array becomes
 * flat. */
static void take_as_bits(struct array *array, const char *name, const char *label) {
    int64_t bits = foreign_bits(name);
    if (!bits)
        fail(CHIPD_ERR_UNSUPPORTED, "%s has the element type %s, which chipd lacks", label, name);
    array->type.dtype = CHIPD_U8;
    array->stored_as = name;
    array_measure(array, label);
    if (bits == 8)
        return;
    if (!array->rank || array->shape[array->rank - 1] % 8 * bits % 8) {
        array->rank = 1;
        array->shape[0] = (int64_t)array->count;
    }
    int64_t *last = &array->shape[array->rank - 1];
    *last = *last / 8 * bits + (*last % 8 * bits + 7) / 8;
}

static struct array safetensors_read(struct tensor_file *file, size_t index,
                                     enum read_depth depth) {
    (void)depth;
    const struct entry *entry = &((struct safetensors *)file)->entries[index];
    const char *label = format("%s:%s", file->path, entry->key);
    const char *name = json_object_get_string(json_object_object_get(entry->json, "dtype"));
    struct array array = {.data = (uint8_t *)entry->bytes.data};
    int rank = read_sizes(entry->json, "shape", array.shape, CHIPD_MAX_RANK);
    if (!name || rank < 0)
        fail_corrupt(file->path, format("'%s' has no type, or no shape of up to %d axes",
                                        entry->key, CHIPD_MAX_RANK));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && strcmp(names[i], name) == 0)
            array.type.dtype = (chipd_dtype)i;
    array.rank = (uint32_t)rank;
    if (!array.type.dtype)
        take_as_bits(&array, name, label);
    size_t needed = array_measure(&array, label);
    if (needed != entry->bytes.size)
        fail_corrupt(file->path,
                     format("'%s' is %s, which takes %zu bytes, and it has %zu", entry->key,
                            array_describe(&array), needed, entry->bytes.size));
    array_set_strides(&array, false);
    return array;
}

/* ---- Writing ---- */

static struct entry entry_for(const struct keyed_array *keyed, const char *path) {
    if (strcmp(keyed->key, METADATA) == 0)
        fail_usage("%s: the key " METADATA " is the format's own", path);
    json_object *json = json_for_command(json_object_new_object());
    const char *stored_as = keyed->array.stored_as;
    put_text(json, "dtype", foreign_bits(stored_as) == 8 ? stored_as : names[keyed->type.dtype]);
    json_object *shape = put(json, "shape", json_object_new_array());
    for (uint32_t i = 0; i < keyed->array.rank; i++)
        append(shape, json_object_new_int64(keyed->array.shape[i]));
    return (struct entry){
        keyed->key, json, {NULL, keyed->array.count * type_bytes(keyed->type)}, keyed};
}

/* arrange() returns the kept and the new tensors in the order of the file. Those whose sizes are
 * multiples of 8 come first, then those of 4 and of 2, which leaves every tensor aligned. */
static struct entry *arrange(const struct write_request *request, size_t *count) {
    const struct safetensors *kept = (const struct safetensors *)request->kept;
    size_t room = request->count + (kept ? kept->base.count : 0), total = 0;
    struct entry *all = allocate(room * sizeof *all), *arranged = allocate(room * sizeof *all);
    for (size_t i = 0; kept && i < kept->base.count; i++)
        if (!write_request_has_key(request, kept->entries[i].key))
            all[total++] = kept->entries[i];
    for (size_t i = 0; i < request->count; i++)
        all[total++] = entry_for(&request->arrays[i], request->output->path);
    *count = 0;
    for (int power = 3; power >= 0; power--)
        for (size_t i = 0; i < total; i++)
            if (__builtin_ctzll(all[i].bytes.size | 8) == power)
                arranged[(*count)++] = all[i];
    return arranged;
}

/* check_all_is_named() refuses a file with bytes that no key leads to, since they would not be
 * carried over. A key that is given twice leaves such bytes. */
static void check_all_is_named(const struct safetensors *file) {
    struct bytes content = file->base.content;
    uint64_t named = 8 + header_size(content);
    for (size_t i = 0; i < file->base.count; i++)
        named += file->entries[i].bytes.size;
    if (named < content.size)
        fail_corrupt(file->base.path,
                     format("%" PRIu64
                            " of its bytes belong to no key, or to one that it has twice",
                            content.size - named));
}

static void safetensors_write(const struct write_request *request) {
    const struct safetensors *kept = (const struct safetensors *)request->kept;
    if (kept)
        check_all_is_named(kept);
    size_t count;
    const struct entry *entries = arrange(request, &count);
    json_object *header = json_for_command(json_object_new_object());
    if (kept && kept->metadata)
        put(header, METADATA, json_object_get(kept->metadata));
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (json_object_object_get(header, entries[i].key))
            fail(CHIPD_ERR_FILE, "cannot save %s: two tensors are named '%s'",
                 request->output->path, entries[i].key);
        json_object *json = put(header, entries[i].key, json_object_get(entries[i].json));
        json_object *offsets = put(json, "data_offsets", json_object_new_array());
        append(offsets, json_object_new_uint64(offset));
        offset += entries[i].bytes.size;
        append(offsets, json_object_new_uint64(offset));
    }
    const char *text = json_object_to_json_string_ext(header, JSON_C_TO_STRING_NOSLASHESCAPE);
    /* Spaces pad the header, so that the tensors start at a multiple of 8. */
    uint64_t size = (strlen(text) + 7) / 8 * 8;
    output_file_write(request->output, &size, sizeof size);
    output_file_write(request->output, format("%-*s", (int)size, text), size);
    for (const struct entry *at = entries; at < entries + count; at++) {
        if (at->array)
            array_emit(&at->array->array, at->array->type, at->key, output_file_sink,
                       request->output);
        else
            output_file_write(request->output, at->bytes.data, at->bytes.size);
    }
}

const struct format_ops safetensors_format = {
    .extension = ".safetensors",
    .content = CONTENT_SAFETENSORS,
    .recognize = safetensors_recognize,
    .check_type = safetensors_check_type,
    .open = safetensors_open,
    .read = safetensors_read,
    .write = safetensors_write,
};
