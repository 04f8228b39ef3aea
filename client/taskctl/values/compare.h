/* Comparing a result with what was expected. */
#pragma once

#include "client/taskctl/values/array.h"

/* array_compare() returns NULL if the arrays agree, or else a sentence on how they differ. Floats
 * agree as for NumPy's isclose(), and integers only if they are equal. */
const char *array_compare(const struct array *got, const struct array *wanted, double rtol,
                          double atol);
