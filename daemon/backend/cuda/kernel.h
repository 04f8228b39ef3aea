/* CUDA kernels: from a callable to a function of a loaded module. Any thread may call these. */
#pragma once

#include "daemon/backend/backend.h"

#include <cuda.h>

struct cuda_kernel {
    struct device_kernel base;
    CUmodule module;
    CUfunction function;
    /* Where the driver wants each parameter in a launch's buffer. */
    const size_t *parameter_bytes, *parameter_offsets;
    /* The signature may have one more, for dynamic shared memory, which comes last. */
    size_t parameter_count;
    int own_shared_bytes; /* the shared memory that the kernel declares with a size */
    const void *image;    /* what is exported: the kernel's symbol, a zero byte, and the module */
    size_t image_size;
};

/* cuda_module_load() loads a cubin, a fatbin, or PTX that ends with a zero byte. The thread must
 * have entered the device. After a failure `*out` is NULL, and the error has the driver's log. */
chipd_status cuda_module_load(const void *image, CUmodule *out);
/* cuda_kernel_build() compiles or loads a callable, and blocks meanwhile. The kernel lives in the
 * arena, and must be destroyed before that is released. */
chipd_status cuda_kernel_build(struct device *base, const chipd_callable *callable,
                               struct arena *arena, struct device_kernel **out);
/* cuda_kernel_export() lends the kernel's image, which lasts as long as the kernel. */
chipd_status cuda_kernel_export(struct device *base, struct device_kernel *compiled,
                                struct arena *arena, const void **bytes, size_t *size);
/* cuda_kernel_destroy() unloads the kernel's module. It accepts NULL. */
void cuda_kernel_destroy(struct device *base, struct device_kernel *compiled);
