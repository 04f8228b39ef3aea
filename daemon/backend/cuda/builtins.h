/* The worker's own CUDA kernels. Conversions use those of kernels/builtin/copy.cl. Recorded copies
 * and fills use that of kernels/builtin/move.ptx, so that every node of a graph is a kernel and is
 * patched in the same way. */
#pragma once

#include "daemon/backend/cuda/context.h"

/* cuda_load_builtins() is the backend's load_builtins(). */
chipd_status cuda_load_builtins(struct device *base);
/* cuda_convert() is the backend's convert(). */
chipd_status cuda_convert(struct device_queue *base, struct device_memory *to,
                          struct device_memory *from, const struct copy_plan *plan);
/* cuda_record_convert() appends a conversion to the buffer. The built-ins must be loaded. */
chipd_status cuda_record_convert(const struct cuda_device *device,
                                 const struct convert_command *convert,
                                 struct command_buffer *buffer);
/* cuda_record_copy() appends a copy to the buffer. It blocks if it has to load its kernel. */
chipd_status cuda_record_copy(struct cuda_device *device, const struct copy_command *copy,
                              struct command_buffer *buffer);
/* cuda_record_fill() appends a fill to the buffer. It blocks if it has to load its kernel. */
chipd_status cuda_record_fill(struct cuda_device *device, const struct fill_command *fill,
                              struct command_buffer *buffer);
