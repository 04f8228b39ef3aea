/* Images and samplers. A tensor is copied into an image before the launch, and back afterwards if
 * the kernel writes it. */
#pragma once

#include "daemon/backend/opencl/queue.h"

/* opencl_image_create() makes an image for the argument, and queues the copy into it. If it has set
 * `*out`, the caller releases that, after a failure too. */
chipd_status opencl_image_create(struct opencl_queue *queue, const chipd_parameter *parameter,
                                 const struct device_argument *argument, cl_mem *out);
/* opencl_image_store() queues the copy back to the tensor, unless the image is only read. */
chipd_status opencl_image_store(struct opencl_queue *queue, const chipd_parameter *parameter,
                                const struct device_argument *argument, cl_mem image);

/* opencl_samplers_open() gives the device its empty table of samplers. It is called once, as the
 * device is opened. */
chipd_status opencl_samplers_open(struct opencl_device *device);
/* opencl_sampler_get() lends the sampler for a valid set of CHIPD_SAMPLER_ bits. It makes each
 * sampler once, and keeps it as long as the device. Any thread may call it. */
chipd_status opencl_sampler_get(struct opencl_device *device, uint64_t bits, cl_sampler *out);
