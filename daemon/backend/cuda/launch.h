/* Launching a kernel. Its grid counts threads, as OpenCL's does, and the driver wants blocks. */
#pragma once

#include "daemon/backend/cuda/context.h"

/* cuda_launch() is the backend's launch(). */
chipd_status cuda_launch(struct device_queue *base, struct device_kernel *compiled,
                         const struct device_launch *launch);
/* cuda_record_launch() makes the same checks, and appends the launch to the buffer. */
chipd_status cuda_record_launch(const struct cuda_device *device,
                                const struct launch_command *launch, struct command_buffer *buffer);
