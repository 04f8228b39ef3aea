/* The interface that each format of tensor files implements. tensor_file.c has the table of them.
 */
#pragma once

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stddef.h>

enum file_format {
    FORMAT_UNKNOWN,
    FORMAT_NPY,
    FORMAT_NPZ,
    FORMAT_SAFETENSORS,
    FORMAT_COUNT
};

/* An open file of tensors. A format may make this the first member of a larger struct. */
struct tensor_file {
    enum file_format format;
    const char *path;
    struct bytes content;
    const char **keys; /* The one tensor of a .npy file has the key "". */
    size_t count;
    const char *extras; /* Describes what the file holds besides tensors, or is NULL. */
    struct tensor_file *opened_before; /* Links the list of open files. */
};

enum read_depth {
    READ_HEADER, /* Only the type and the shape are needed. */
    READ_ELEMENTS
};

/* A tensor that is to be written. */
struct keyed_array {
    const char *key;
    struct array array;
    struct element_type type; /* The elements are cast to this. */
};

struct write_request {
    struct output_file *output;
    const struct keyed_array *arrays;
    size_t count;
    struct tensor_file *kept; /* A file of this format whose other content is copied, or NULL. */
    json_object *keys;        /* The keys of `arrays`, as a set. */
};

struct format_ops {
    const char *extension;
    enum content content;
    /* recognize() says whether a file's first bytes are this format's. */
    bool (*recognize)(struct bytes content);
    /* check_type() fails if the format cannot hold elements of this type. */
    void (*check_type)(struct element_type type, const char *path);
    /* open() allocates the file, and sets `keys`, `count` and `extras`. The caller sets the rest.
     */
    struct tensor_file *(*open)(const char *path, struct bytes content);
    /* read() returns one tensor. It must check every size against the content. */
    struct array (*read)(struct tensor_file *file, size_t index, enum read_depth depth);
    /* write() writes a whole file. The caller opens and commits it. */
    void (*write)(const struct write_request *request);
};

/* write_request_has_key() says whether a new tensor replaces the kept one of this key. */
static inline bool write_request_has_key(const struct write_request *request, const char *key) {
    return json_object_object_get_ex(request->keys, key, NULL);
}
