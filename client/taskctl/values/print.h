/* An array as text. */
#pragma once

#include "client/taskctl/values/array.h"

/* array_format() lays the array out as NumPy prints it, without the middle of a large one. */
const char *array_format(const struct array *array);
