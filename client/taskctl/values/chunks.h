/* Copying arrays of any size. They move in chunks, so that no more than one chunk is held besides
 * the array, and a progress bar can be shown. */
#pragma once

#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <stddef.h>

/* array_load() reads a stream into memory. It returns any other array as it is. */
struct array array_load(struct array array, const char *what);
/* array_copy() copies the elements, and casts them if the types differ. */
void array_copy(const struct array *to, const struct array *from, const char *what);
/* array_to_contiguous() returns a contiguous copy, or the array itself if it is contiguous. */
struct array array_to_contiguous(const struct array *array, const char *what);
/* array_flatten() is array_to_contiguous() with one axis. */
struct array array_flatten(const struct array *array, const char *what);
/* array_emit() passes the elements to `write`, dense, in C order and cast to this type. */
void array_emit(const struct array *array, struct element_type type, const char *what,
                void (*write)(void *sink, const void *bytes, size_t size), void *sink);
