/* Tensors whose file gives only their bits, since its format or chipd lacks their type. */
#pragma once

#include "client/taskctl/values/array.h"

#include <chipd/chipd.h>

/* array_state_type() gives an array of bits this type, if they can be of it. */
void array_state_type(struct array *array, chipd_dtype dtype);
/* array_require_type() refuses an array whose type has yet to be stated. */
void array_require_type(const struct array *array, const char *what);
/* array_require_numbers() refuses any array of bits, whose values a cast would get wrong. */
void array_require_numbers(const struct array *array, const char *what);
