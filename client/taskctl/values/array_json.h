/* An array as JSON. */
#pragma once

#include "client/taskctl/values/array.h"

#include <json-c/json_object.h>

/* array_put_layout() adds "dtype" and "shape", and "record" if the elements are records. */
void array_put_layout(json_object *object, const struct array *array);
/* array_put_values() adds "values" as nested lists, if the array is small and --json was given. A
 * complex number is a pair, and a record is an object. What is not finite is "nan", "inf" or
 * "-inf". */
void array_put_values(json_object *object, const struct array *array);
