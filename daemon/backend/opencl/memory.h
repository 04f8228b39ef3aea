/* OpenCL buffers, and the sub-buffers through which kernels see their parts. Any thread may call
 * these functions. */
#pragma once

#include "daemon/backend/opencl/context.h"

/* opencl_memory_create() allocates a buffer. If the device uses host memory, `*host` gets the
 * address of its pages, and otherwise NULL. */
chipd_status opencl_memory_create(struct device *device, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
/* opencl_memory_pin() makes a buffer over the caller's pages, which must outlive it. It blocks
 * until the driver has pinned them. */
chipd_status opencl_memory_pin(struct device *device, void *host, uint64_t size,
                               struct device_memory **out);
/* opencl_memory_destroy() frees a buffer of either kind, and blocks while one is unpinned. It
 * accepts NULL. */
void opencl_memory_destroy(struct device *device, struct device_memory *base);

/* opencl_memory_whole() lends the driver's handle of the whole buffer. */
cl_mem opencl_memory_whole(const struct device_memory *memory);
/* opencl_memory_serial() returns a number that no other memory ever has, unlike its handle. */
uint64_t opencl_memory_serial(const struct device_memory *memory);
/* opencl_memory_view() returns a sub-buffer that starts at `offset` and has at least `size` bytes.
 * The caller releases it with clReleaseMemObject(). */
chipd_status opencl_memory_view(struct device_memory *memory, uint64_t offset, uint64_t size,
                                cl_mem *out);
