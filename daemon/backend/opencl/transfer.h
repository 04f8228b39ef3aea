/* The commands that move bytes. Each returns before it has run, so the memory that it names must
 * stay until a later fence has passed. If `done` is not NULL, it gets a fence after the command. */
#pragma once

#include "daemon/backend/backend.h"

/* opencl_write() queues a copy from the host to a buffer. */
chipd_status opencl_write(struct device_queue *queue, struct device_memory *to, uint64_t offset,
                          const void *from, uint64_t size, struct fence **done);
/* opencl_read() queues a copy from a buffer to the host. */
chipd_status opencl_read(struct device_queue *queue, void *to, struct device_memory *from,
                         uint64_t offset, uint64_t size, struct fence **done);
/* opencl_copy() queues a copy between two buffers. */
chipd_status opencl_copy(struct device_queue *queue, struct device_memory *to, uint64_t to_offset,
                         struct device_memory *from, uint64_t from_offset, uint64_t size,
                         struct fence **done);
/* opencl_fill() queues a fill with a copy of the pattern. The pattern's size is a power of two that
 * divides the offset and the size. */
chipd_status opencl_fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size);
