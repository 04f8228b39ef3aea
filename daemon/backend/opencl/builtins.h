/* The commands that need chipd's own code on the device. Where the device's memory is the host's,
 * the host's code runs in the queue instead, which is faster and needs no compiling. */
#pragma once

#include "daemon/backend/opencl/context.h"

/* opencl_builtins_open() gives the device its empty set of built-in kernels. It is called once, as
 * the device is opened. */
chipd_status opencl_builtins_open(struct opencl_device *device);
/* opencl_load_builtins() compiles the built-in kernels unless that has been done, and blocks
 * meanwhile. Any thread may call it. The two commands below need it to have succeeded. */
chipd_status opencl_load_builtins(struct device *base);
/* opencl_convert() queues a copy that follows the plan's strides and casts its elements. */
chipd_status opencl_convert(struct device_queue *base, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan);
/* opencl_locate() writes to `to` the 8 bytes of the address at which kernels find the memory. They
 * are there once a later fence has passed. It fails on a device whose buffers may move. */
chipd_status opencl_locate(struct device_queue *base, void *to, struct device_memory *memory);
