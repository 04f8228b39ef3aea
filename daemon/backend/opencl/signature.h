/* Learning an OpenCL kernel's parameters. */
#pragma once

#include "daemon/backend/opencl/query.h"

/* opencl_read_signature() makes the kernel's signature in the arena. It blocks, since typedefs,
 * structs and images may each need a query. `source->preprocessed` must not be used afterwards. */
chipd_status opencl_read_signature(cl_kernel kernel, struct opencl_source *source,
                                   struct arena *arena, const chipd_signature **out);
