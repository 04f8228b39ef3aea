/* NumPy's description of an element type, its `descr`. That is a code such as '<f4', or a list of
 * fields in which padding has no name. */
#pragma once

#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <json-c/json_object.h>
#include <stdbool.h>

/* npy_type_from() reads a description, or fails. It sets `*big_endian` unless the type is a record,
 * whose fields have their own byte order. */
struct element_type npy_type_from(json_object *descr, bool *big_endian, const char *path);
/* npy_type_is_lost() says whether the type is one that ml_dtypes writes for bf16 or fp8. If so, it
 * makes the array one of bits. */
bool npy_type_is_lost(json_object *descr, struct array *array);
/* npy_type_text() returns the description as Python source. It fails for a type that NumPy lacks.
 */
const char *npy_type_text(struct element_type type, const char *path);
/* npy_type_check() fails for a type that NumPy lacks. */
void npy_type_check(struct element_type type, const char *path);
