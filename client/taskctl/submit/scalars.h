/* The values of --set: numbers, vectors, structs and samplers. */
#pragma once

#include "client/taskctl/submit/bindings.h"

#include <chipd/chipd.h>

/* binding_add_scalar() reads a --set as its parameter wants it, and adds it to the arguments.
 * `parameter` is NULL if there is no signature. */
void binding_add_scalar(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                        const chipd_parameter *parameter);
