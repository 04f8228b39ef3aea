/* Learning what a parameter's typedef or struct really is, where the driver gives only its name. */
#pragma once

#include "daemon/backend/opencl/query.h"

/* opencl_probe_types() fills in the types that the driver has only named. It marks a type as
 * unknown if the compiler does not describe it, as with a binary. It blocks for the compilations
 * that it needs, and its records live in the arena. */
void opencl_probe_types(struct opencl_source *source, chipd_parameter *parameters, size_t count,
                        struct arena *arena);
