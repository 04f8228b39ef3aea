/* What --cast does to a binding. */
#pragma once

#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>

/* parameter_type() returns the type that a parameter declares. It returns no type if the parameter
 * leaves that open, or is NULL. */
struct element_type parameter_type(const chipd_parameter *parameter);
/* binding_cast_type() returns the type that --cast would give the binding's tensor. It returns no
 * type if the tensor is to go as it is. `parameter` may be NULL. */
struct element_type binding_cast_type(const chipd_parameter *parameter,
                                      const struct binding *binding);
/* binding_tensor() describes the binding's tensor and its cast to the library. The result points
 * into `*binding`. */
chipd_tensor binding_tensor(const struct binding *binding);
