/* Queuing writes, reads, copies and fills. */
#include "daemon/backend/opencl/transfer.h"

#include "daemon/backend/opencl/memory.h"
#include "daemon/backend/opencl/queue.h"

#include <assert.h>
#include <string.h>

chipd_status opencl_write(struct device_queue *queue, struct device_memory *to, uint64_t offset,
                          const void *from, uint64_t size, struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot upload", clEnqueueWriteBuffer,
                   opencl_memory_whole(to), CL_FALSE, offset, size, from);
}

chipd_status opencl_read(struct device_queue *queue, void *to, struct device_memory *from,
                         uint64_t offset, uint64_t size, struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot download", clEnqueueReadBuffer,
                   opencl_memory_whole(from), CL_FALSE, offset, size, to);
}

chipd_status opencl_copy(struct device_queue *queue, struct device_memory *to, uint64_t to_offset,
                         struct device_memory *from, uint64_t from_offset, uint64_t size,
                         struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot copy", clEnqueueCopyBuffer,
                   opencl_memory_whole(from), opencl_memory_whole(to), from_offset, to_offset,
                   size);
}

chipd_status opencl_fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size) {
    assert(pattern_size > 0 && pattern_size <= MAX_PATTERN_BYTES);
    /* A GPU fills seven times as fast with a wide pattern; PoCL is fastest with single bytes. */
    uint8_t wide[MAX_PATTERN_BYTES];
    size_t width = queue->device->uses_host_memory ? pattern_size : sizeof wide;
    while ((offset | size) % width)
        width /= 2;
    for (size_t i = 0; i < width; i += pattern_size)
        memcpy(wide + i, pattern, pattern_size);
    return ENQUEUE(opencl_queue_of(queue), NULL, "cannot fill memory", clEnqueueFillBuffer,
                   opencl_memory_whole(memory), wide, width, offset, size);
}
