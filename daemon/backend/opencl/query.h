/* Asking a driver's compiler what OpenCL has no call for. A query is a program whose kernel,
 * chipd_probe, writes the answer into a buffer. Any thread may call these functions, and each
 * blocks. */
#pragma once

#include "daemon/backend/opencl/context.h"

/* What a kernel was built from. */
struct opencl_source {
    struct opencl_device *device;
    const char *text; /* NULL for a binary */
    const char *options, *entry;
    const char *preprocessed; /* NULL until opencl_preprocessed() has made it */
};

/* opencl_query_build() compiles `text` with the source's options, and says whether that worked. The
 * caller releases `*out` either way. */
bool opencl_query_build(const struct opencl_source *source, const char *text, struct arena *arena,
                        cl_program *out);
/* opencl_query_run() runs the program's kernel once on a copy of `answers`, waits, and copies the
 * result back. It says whether that worked. */
bool opencl_query_run(struct opencl_device *device, cl_program program, void *answers, size_t size);
/* opencl_preprocessed() returns the source as the driver's preprocessor puts it out, or NULL if
 * that cannot be had. The source must have a text. The first call may cost a compilation, and keeps
 * the result in the arena. */
const char *opencl_preprocessed(struct opencl_source *source, struct arena *arena);
