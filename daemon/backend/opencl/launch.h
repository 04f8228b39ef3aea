/* Launching an OpenCL kernel. */
#pragma once

#include "daemon/backend/backend.h"

/* opencl_launch() sets the kernel's arguments and queues it, without waiting. Only the queue's
 * thread may call it, but several threads may launch one kernel at once. */
chipd_status opencl_launch(struct device_queue *queue, struct device_kernel *compiled,
                           const struct device_launch *launch);
