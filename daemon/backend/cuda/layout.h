/* The members of the structs that a CUDA kernel takes, from its debug information. This module is
 * pure. */
#pragma once

#include "core/tensor/record.h"
#include "daemon/backend/cuda/dwarf.h"

/* layout_of_parameter() returns the struct that the parameter is or points to, as a record in the
 * arena. It returns NULL if the information is incomplete, or if no record can describe the struct.
 */
const chipd_record *layout_of_parameter(const struct dwarf_entry *parameter, struct arena *arena);
