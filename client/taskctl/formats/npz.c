/* Reading and writing .npz files. */
#include "client/taskctl/formats/npz.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/npy.h"
#include "client/taskctl/formats/npy_type.h"
#include "client/taskctl/formats/zip.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <string.h>

#define ENDING ".npy"

struct npz {
    struct tensor_file base;
    struct zip_reader *reader;
    struct zip_member *members;
    size_t member_count;
    struct zip_member **tensors; /* The member for each of the keys. */
};

/* key_of() returns a member's key, or NULL if it is no tensor. macOS adds a false .npy beside
 * each file when it packs a folder. */
static const char *key_of(const struct zip_member *member) {
    if (!ends_with(member->name, ENDING) ||
        strncmp(member->name, "__MACOSX/", strlen("__MACOSX/")) == 0)
        return NULL;
    return format("%.*s", (int)(strlen(member->name) - strlen(ENDING)), member->name);
}

static struct tensor_file *npz_open(const char *path, struct bytes content) {
    struct npz *npz = allocate(sizeof *npz);
    npz->reader = zip_reader_open(path, content, &npz->members, &npz->member_count);
    npz->tensors = allocate(npz->member_count * sizeof(void *));
    npz->base.keys = allocate(npz->member_count * sizeof(void *));
    json_object *indices = json_for_command(json_object_new_object());
    bool has_pickle = false;
    for (size_t i = 0; i < npz->member_count; i++) {
        const char *key = key_of(&npz->members[i]);
        if (ends_with(npz->members[i].name, ".pkl"))
            has_pickle = true;
        if (!key) {
            npz->base.extras = "members that are not arrays";
            continue;
        }
        /* Appending to an archive can give it a name twice, and NumPy reads the later member. */
        json_object *index = json_object_object_get(indices, key);
        if (!index)
            index = put(indices, key, json_object_new_uint64(npz->base.count++));
        npz->members[i].label = format("%s:%s", path, key);
        npz->tensors[json_object_get_uint64(index)] = &npz->members[i];
        npz->base.keys[json_object_get_uint64(index)] = key;
    }
    if (has_pickle && !npz->base.count)
        fail(CHIPD_ERR_UNSUPPORTED,
             "%s holds a Python pickle, as PyTorch saves one, which could run code when read; "
             "save it as .safetensors",
             path);
    if (npz->member_count && !npz->base.count)
        fail(CHIPD_ERR_FILE, "%s is a zip archive with no .npy file in it", path);
    return &npz->base;
}

/* read_header() returns a member's .npy header, and leaves the member open at its first element. */
static struct bytes read_header(struct zip_reader *reader, const struct zip_member *member) {
    char prefix[NPY_PREFIX_BYTES] = "";
    zip_member_open(reader, member);
    zip_member_read(reader, prefix, member->size < sizeof prefix ? 0 : sizeof prefix);
    size_t size = npy_header_size(prefix, member->size, member->label);
    char *header = memcpy(allocate(size), prefix, sizeof prefix);
    zip_member_read(reader, header + sizeof prefix, size - sizeof prefix);
    return (struct bytes){header, size};
}

/* The elements of a compressed member. The member is opened only at the first read, so that
 * several streams of one archive can wait their turn. */
struct member_stream {
    struct stream base;
    struct zip_reader *reader;
    const struct zip_member *member;
    bool started;
};

static void read_stream(struct stream *base, void *bytes, size_t size) {
    struct member_stream *stream = (struct member_stream *)base;
    if (!stream->started)
        read_header(stream->reader, stream->member);
    stream->started = true;
    zip_member_read(stream->reader, bytes, size);
}

static struct array npz_read(struct tensor_file *file, size_t index, enum read_depth depth) {
    struct npz *npz = (struct npz *)file;
    const struct zip_member *member = npz->tensors[index];
    struct bytes header = read_header(npz->reader, member);
    struct array array = npy_parse_header(header.data, member->size, member->label);
    if (depth == READ_HEADER)
        return array;
    char *bytes = zip_member_in_place(npz->reader, member);
    if (bytes || !array.count) {
        array.data = (uint8_t *)(bytes ? bytes : header.data) + header.size;
        return array;
    }
    /* The checksum is verified when the member's last byte is read. */
    if (member->size - header.size != array_measure(&array, member->label))
        fail(CHIPD_ERR_FILE, "%s is damaged: it is longer than %s", member->label,
             array_describe(&array));
    struct member_stream *stream = allocate(sizeof *stream);
    *stream = (struct member_stream){{read_stream}, npz->reader, member, false};
    array.stream = &stream->base;
    /* A stream must be in C order, so an array in Fortran order is read at once. */
    bool in_c_order = array.rank < 2 || array.strides[0] > array.strides[array.rank - 1];
    return in_c_order ? array : array_load(array, member->label);
}

static void npz_write(const struct write_request *request) {
    struct zip_writer *writer = zip_writer_open(request->output);
    const struct npz *kept = (const struct npz *)request->kept;
    for (size_t i = 0; kept && i < kept->member_count; i++) {
        const char *key = key_of(&kept->members[i]);
        if (!key || !write_request_has_key(request, key))
            zip_writer_copy(writer, kept->reader, &kept->members[i]);
    }
    for (const struct keyed_array *at = request->arrays; at < request->arrays + request->count;
         at++) {
        struct bytes header = npy_header_for(at, request->output->path);
        zip_writer_begin(writer, format("%s" ENDING, at->key),
                         header.size + at->array.count * type_bytes(at->type));
        zip_writer_add(writer, header.data, header.size);
        array_emit(&at->array, at->type, at->key, zip_writer_add, writer);
        zip_writer_end(writer);
    }
    zip_writer_close(writer);
}

const struct format_ops npz_format = {
    .extension = ".npz",
    .content = CONTENT_NPZ,
    .recognize = zip_recognize,
    .check_type = npy_type_check,
    .open = npz_open,
    .read = npz_read,
    .write = npz_write,
};
