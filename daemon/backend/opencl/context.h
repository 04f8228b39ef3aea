/* An open OpenCL device: its context, and what is known about it and its driver. device.c fills it
 * in, and nothing changes it afterwards, so any thread may read it. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/opencl/api.h"

#include <string.h>

struct opencl_device {
    struct device base;
    cl_device_id id;
    cl_context context;
    cl_command_queue pin_queue; /* for mapping pinned memory; no kernel is ever on it */

    const char *extensions, *spirv_versions; /* each a list with spaces between its names */
    const char *newest_standard; /* the -cl-std option and a space, or "" for OpenCL C 1.2 */
    uint64_t local_memory_bytes;
    uint64_t max_block[3];
    bool is_cpu, is_pocl;
    bool has_stable_addresses; /* a buffer keeps its address for as long as it exists */
    bool compiles_to_ptx;
    /* This is clSetKernelArgSVMPointer if the driver lets that point into any buffer, else NULL. */
    cl_int (*pass_address)(cl_kernel, cl_uint index, uint64_t address);

    /* Each of these is private to the module of its name. */
    struct opencl_queues *queues;
    struct opencl_samplers *samplers;
    struct opencl_builtins *builtins;
};

/* opencl_device_of() returns the OpenCL device that extends `device`. */
static inline struct opencl_device *opencl_device_of(struct device *device) {
    return (struct opencl_device *)device;
}

/* opencl_has_extension() says whether the driver lists the extension. The name need not end with a
 * zero byte. */
static inline bool opencl_has_extension(const struct opencl_device *device, const char *name,
                                        size_t length) {
    const char *at = memmem(device->extensions, strlen(device->extensions), name, length);
    while (at && at[length] && at[length] != ' ')
        at = memmem(at + 1, strlen(at + 1), name, length);
    return at != NULL;
}
