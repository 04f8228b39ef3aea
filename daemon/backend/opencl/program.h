/* Making OpenCL programs from source and from binaries. Any thread may call these functions, and
 * each blocks while the driver compiles. */
#pragma once

#include "daemon/backend/opencl/context.h"

/* opencl_compile() builds OpenCL C. The compiler's log, which becomes the error of a failure, calls
 * the text `name`. It first releases `*out` unless that is NULL. The caller releases the new
 * `*out`, after a failure too. */
chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out);
/* opencl_compile_marked() is opencl_compile() for a user's kernel. Unless the device compiles to
 * PTX, the program gets the marker kernels of traits.h. */
chipd_status opencl_compile_marked(struct opencl_device *device, const char *name, const char *text,
                                   const char *options, cl_program *out);
/* opencl_load_binary() builds a callable that is SPIR-V or a device binary. The caller releases
 * `*out`, after a failure too. */
chipd_status opencl_load_binary(struct opencl_device *device, const chipd_callable_info *callable,
                                const char *options, cl_program *out);
/* opencl_program_export() copies the driver's binary of a built program into the arena. */
chipd_status opencl_program_export(const struct opencl_device *device, cl_program program,
                                   struct arena *arena, const void **bytes, size_t *size);

/* opencl_program_release() releases `*program` unless that is NULL. It suits CLEANUP(). */
static inline void opencl_program_release(cl_program *program) {
    if (*program)
        clReleaseProgram(*program);
}
