/* NumPy's .npy files: a Python dictionary that gives the layout, and then the elements. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/values/array.h"

#include <stddef.h>

#define NPY_MAGIC "\x93NUMPY"
/* So many bytes of a file are enough to tell the size of its header. */
#define NPY_PREFIX_BYTES 12

extern const struct format_ops npy_format;

/* npy_header_size() returns the offset of the elements. The file has `size` bytes, of which `start`
 * need hold only the prefix. */
size_t npy_header_size(const char *start, size_t size, const char *path);
/* npy_parse_header() returns the array that a header describes, with no elements yet. It fails if
 * they would not fit in a file of `size` bytes. */
struct array npy_parse_header(const char *start, size_t size, const char *path);
/* npy_header_for() returns all that comes before the elements in a tensor's file. */
struct bytes npy_header_for(const struct keyed_array *keyed, const char *path);
