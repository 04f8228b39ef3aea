/* NumPy's slices, fields and .T, as they follow a tensor's name: [::-1,:4].T or ['mass']. */
#pragma once

#include "client/taskctl/values/array.h"

#include <stdbool.h>

/* array_view() applies the suffixes to an array, and copies no element. `suffixes` must be what
 * calls of view_strip_last() have cut off a name. */
struct array array_view(struct array array, const char *suffixes, const char *what);
/* view_strip_last() cuts the last suffix off the text. It returns false if there is none. */
bool view_strip_last(char *text);
