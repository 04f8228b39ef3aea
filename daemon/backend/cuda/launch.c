/* Launching a kernel. Its grid counts threads, as OpenCL's does, and the driver wants blocks. */
#include "core/callable/signature.h"
#include "daemon/backend/cuda/cuda_backend.h"

#include <inttypes.h>
#include <string.h>

#define USUAL_BLOCK 256
#define WARP 32

/* Whole warps if there are any, unless that costs over half the threads. */
static uint64_t divisor_of(uint64_t size, uint64_t most) {
    if (size <= most || size % most == 0)
        return min_u64(size, most);
    uint64_t largest = most;
    while (size % largest)
        largest--;
    for (uint64_t warps = largest / WARP; 2 * warps * WARP >= largest && warps; warps--)
        if (size % (warps * WARP) == 0)
            return warps * WARP;
    return largest;
}

static void choose_block(const struct launch_limits *limits, const uint64_t grid[3],
                         uint64_t block[3]) {
    uint64_t room = min_u64(USUAL_BLOCK, limits->max_block_items);
    for (size_t i = 0; i < 3; i++) {
        block[i] = divisor_of(grid[i], min_u64(room, limits->max_block[i]));
        room /= block[i];
    }
}

static chipd_status count_groups(const struct cuda_device *device, const chipd_launch *shape,
                                 const uint64_t block[3], unsigned groups[3]) {
    if (launch_axes(shape->offset))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "a CUDA grid has no offset; pass it as a scalar");
    for (unsigned i = 0; i < 3; i++) {
        uint64_t count = shape->grid[i] / block[i];
        if (count > (uint64_t)device->max_groups[i])
            return FAIL(CHIPD_ERR_LIMIT,
                        "%" PRIu64 " blocks of %" PRIu64
                        " threads on axis %u are over the device's limit of %d",
                        count, block[i], i, device->max_groups[i]);
        groups[i] = (unsigned)count;
    }
    return CHIPD_OK;
}

static chipd_status check_scalar(const chipd_parameter *parameter, size_t wanted,
                                 const struct scalar *value) {
    /* A word gives its low bytes, and three lanes come in the room of four. */
    bool may_be_longer = !value->dtype || parameter->lanes == 3;
    if (may_be_longer ? scalar_size(value) >= wanted : scalar_size(value) == wanted)
        return CHIPD_OK;
    return FAIL(CHIPD_ERR_ARGUMENT,
                "argument '%s': got %zu bytes, and the kernel takes %zu; give it a type in a "
                "declared signature",
                parameter->name, scalar_size(value), wanted);
}

static chipd_status read_shared_bytes(const struct cuda_device *device,
                                      const struct cuda_kernel *kernel,
                                      const struct device_argument *arguments, unsigned *out) {
    bool is_given = kernel->base.signature->count > kernel->parameter_count;
    uint64_t bytes = is_given ? arguments[kernel->parameter_count].given->value.word : 0;
    int room = device->max_shared_bytes - kernel->own_shared_bytes;
    *out = (unsigned)bytes;
    if (bytes > (uint64_t)room)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes of local memory are over the device's limit of %d", bytes,
                    room);
    return CHIPD_OK;
}

static chipd_status lay_out(const struct cuda_kernel *kernel,
                            const struct device_argument *arguments, uint8_t *out, unsigned *size) {
    size_t end = 0;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const chipd_parameter *parameter = &kernel->base.signature->parameters[i];
        const struct device_argument *argument = &arguments[i];
        size_t at = kernel->parameter_offsets[i], bytes = kernel->parameter_bytes[i];
        if (at > end)
            memset(out + end, 0, at - end);
        end = at + bytes;
        if (is_tensor(parameter->direction)) {
            uint64_t address = argument->memory ? argument->memory->address + argument->offset : 0;
            memcpy(out + at, &address, sizeof address);
        } else {
            TRY(check_scalar(parameter, bytes, &argument->given->value));
            memcpy(out + at, scalar_bytes(&argument->given->value), bytes);
        }
    }
    *size = (unsigned)end;
    return CHIPD_OK;
}

chipd_status cuda_start(struct cuda_queue *queue, CUfunction function, const struct cuda_call *call,
                        struct fence **done) {
    size_t size = call->parameter_bytes;
    if (queue->base.tape)
        return tape_add(queue->base.tape, function, call, sizeof *call + size);
    void *extra[] = CUDA_PARAMETERS(call, &size);
    return CUDA_COMMAND(queue, done, "cannot launch",
                        cu.cuLaunchKernel(function, call->groups[0], call->groups[1],
                                          call->groups[2], call->block[0], call->block[1],
                                          call->block[2], call->shared_bytes, queue->stream, NULL,
                                          size ? extra : NULL));
}

chipd_status cuda_launch(struct device_queue *base, struct device_kernel *compiled,
                         const struct device_launch *launch) {
    struct cuda_device *device = cuda_enter(base->device);
    const struct cuda_kernel *kernel = (struct cuda_kernel *)compiled;
    struct {
        struct cuda_call call;
        uint8_t parameters[MAX_PARAMETER_BYTES];
    } whole;
    TRY(lay_out(kernel, launch->arguments, whole.parameters, &whole.call.parameter_bytes));
    uint64_t chosen[3];
    const uint64_t *block = launch->shape->block[0] ? launch->shape->block : chosen;
    if (block == chosen)
        choose_block(&compiled->limits, launch->shape->grid, chosen);
    for (size_t i = 0; i < 3; i++)
        whole.call.block[i] = (unsigned)block[i];
    TRY(count_groups(device, launch->shape, block, whole.call.groups));
    TRY(read_shared_bytes(device, kernel, launch->arguments, &whole.call.shared_bytes));
    return cuda_start((struct cuda_queue *)base, kernel->function, &whole.call, launch->done);
}
