/* OpenCL kernels: from a callable to something to launch. Any thread may call these functions. */
#pragma once

#include "daemon/backend/opencl/context.h"

#include <pthread.h>

/* What tells one argument from another, so that the same one need not be set again. */
struct argument_key {
    uint64_t words[2];
    bool is_known; /* if not, the argument is always set */
};

/* A cl_kernel holds its arguments, so each launch borrows one of its own. */
struct opencl_instance {
    cl_kernel kernel;
    struct opencl_instance *next; /* in the list of idle ones */
    struct argument_key held[];   /* for each parameter, the argument that is set */
};

struct opencl_kernel {
    struct device_kernel base;
    cl_program program;
    const char *symbol;       /* the driver's name for it, which PoCL may have prefixed */
    bool is_padded;           /* it has the parameter of padding.h */
    uint64_t own_local_bytes; /* the local memory that it declares itself */
    pthread_mutex_t lock;     /* guards the idle instances */
    /* On NVIDIA, an instance that has been given an address takes no buffer again. */
    struct opencl_instance *idle_by_buffer, *idle_by_address;
};

/* opencl_kernel_build() compiles or loads a callable, and blocks meanwhile. The kernel lives in the
 * arena, and must be destroyed before that is released. */
chipd_status opencl_kernel_build(struct device *base, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out);
/* opencl_kernel_export() copies the driver's binary into the arena. A CPU's driver may compile
 * meanwhile. */
chipd_status opencl_kernel_export(struct device *device, struct device_kernel *compiled,
                                  struct arena *arena, const void **bytes, size_t *size);
/* opencl_kernel_destroy() releases the driver's objects. No instance may be borrowed. It accepts
 * NULL. */
void opencl_kernel_destroy(struct device *device, struct device_kernel *compiled);

/* opencl_instance_take() lends an idle instance, or makes one. `by_address` says whether its
 * tensors will be passed by address. */
chipd_status opencl_instance_take(struct opencl_kernel *kernel, bool by_address,
                                  struct opencl_instance **out);
/* opencl_instance_give() gives an instance back, with the `by_address` that it was taken with. Its
 * launch need only have been queued. */
void opencl_instance_give(struct opencl_kernel *kernel, bool by_address,
                          struct opencl_instance *instance);
