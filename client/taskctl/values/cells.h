/* Elements as text, by the rules of NumPy's default printing. */
#pragma once

#include "client/taskctl/values/array.h"

#include <chipd/chipd.h>

/* array_format_cells() returns a string for each element of a flattened array. The numbers are
 * padded so that they line up. */
const char **array_format_cells(const struct array *array);
/* array_format_element() returns one number of a contiguous array, in the fewest digits that give
 * it back. */
const char *array_format_element(const struct array *array, size_t index);
/* format_shortest() returns a float, or one part of a complex number, in the fewest digits that
 * give it back. With `plus`, a positive one has a sign too. */
const char *format_shortest(double value, chipd_dtype dtype, bool plus);
