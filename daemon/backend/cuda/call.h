/* A call is one launch of a CUDA function, laid out as the driver takes it. This backend encodes
 * every recorded command as a call, so a call's bytes are a command's values in a command buffer.
 */
#pragma once

#include "daemon/backend/cuda/queue.h"

/* The function's parameters come right after this struct. */
struct cuda_call {
    unsigned groups[3], block[3];
    unsigned shared_bytes, parameter_bytes;
};

/* CUDA_PARAMETERS() initializes the driver's array of "extra" options with a call's parameters.
 * `size` points to a size_t that holds their bytes. */
#define CUDA_PARAMETERS(call, size)                                                              \
    {                                                                                            \
        CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)((call) + 1), CU_LAUNCH_PARAM_BUFFER_SIZE, size, \
            CU_LAUNCH_PARAM_END                                                                  \
    }

/* cuda_call_issue() puts the call on the queue's stream. */
static inline chipd_status cuda_call_issue(struct cuda_queue *queue, CUfunction function,
                                           const struct cuda_call *call, struct fence **done) {
    size_t size = call->parameter_bytes;
    void *extra[] = CUDA_PARAMETERS(call, &size);
    return CUDA_COMMAND(queue, done, "cannot launch",
                        cu.cuLaunchKernel(function, call->groups[0], call->groups[1],
                                          call->groups[2], call->block[0], call->block[1],
                                          call->block[2], call->shared_bytes, queue->stream, NULL,
                                          size ? extra : NULL));
}

/* cuda_call_record() appends the call to the buffer, as a command of that kind. */
static inline chipd_status cuda_call_record(struct command_buffer *buffer,
                                            enum device_command_kind kind, CUfunction function,
                                            const struct cuda_call *call) {
    return command_buffer_append(buffer, kind, function, call,
                                 sizeof *call + call->parameter_bytes);
}
