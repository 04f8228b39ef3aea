/* From bindings to a run's arguments. A signature is NULL for a composite that declares none. */
#pragma once

#include "client/taskctl/submit/bindings.h"

#include <chipd/chipd.h>

/* bindings_resolve() gives lists their types, makes the outputs and chooses the casts. It returns
 * the arguments. It may be called again for another variant. */
chipd_args *bindings_resolve(struct bindings *bindings, const chipd_signature *signature);
/* bindings_to_args() returns the arguments of bindings that have been resolved. */
chipd_args *bindings_to_args(struct bindings *bindings, const chipd_signature *signature);
/* binding_local_bytes() returns the size that a --local asks for. */
uint64_t binding_local_bytes(const struct bindings *bindings, const struct binding *binding);
