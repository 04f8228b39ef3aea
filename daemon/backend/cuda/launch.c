#include "daemon/backend/cuda/launch.h"

#include "core/callable/signature.h"
#include "daemon/backend/cuda/call.h"
#include "daemon/backend/cuda/kernel.h"

#include <inttypes.h>
#include <string.h>

#define USUAL_BLOCK 256
#define WARP 32

/* A call with room for any kernel's parameters. */
struct kernel_call {
    struct cuda_call call;
    uint8_t parameters[MAX_PARAMETER_BYTES];
};

/* divisor_of() returns a large divisor of `size` that is at most `most`. It prefers whole warps,
 * unless that costs over half the threads. */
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

/* read_shared_bytes() finds the size of the dynamic shared memory, which is the last argument if
 * the signature has one more than the function. */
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

/* lay_out() writes the parameters, with zeros between them so that calls can be compared. */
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

static chipd_status encode(const struct cuda_device *device, const struct cuda_kernel *kernel,
                           const chipd_launch *shape, const struct device_argument *arguments,
                           struct kernel_call *out) {
    TRY(lay_out(kernel, arguments, out->parameters, &out->call.parameter_bytes));
    uint64_t block[3];
    if (shape->block[0])
        memcpy(block, shape->block, sizeof block);
    else
        choose_block(&kernel->base.limits, shape->grid, block);
    for (size_t i = 0; i < 3; i++)
        out->call.block[i] = (unsigned)block[i];
    TRY(count_groups(device, shape, block, out->call.groups));
    return read_shared_bytes(device, kernel, arguments, &out->call.shared_bytes);
}

chipd_status cuda_launch(struct device_queue *base, struct device_kernel *compiled,
                         const struct device_launch *launch) {
    const struct cuda_kernel *kernel = (struct cuda_kernel *)compiled;
    struct kernel_call encoded;
    TRY(encode(cuda_enter(base->device), kernel, launch->shape, launch->arguments, &encoded));
    return cuda_call_issue((struct cuda_queue *)base, kernel->function, &encoded.call,
                           launch->done);
}

chipd_status cuda_record_launch(const struct cuda_device *device,
                                const struct launch_command *launch,
                                struct command_buffer *buffer) {
    const struct cuda_kernel *kernel = (struct cuda_kernel *)launch->kernel;
    struct kernel_call encoded;
    TRY(encode(device, kernel, launch->shape, launch->arguments, &encoded));
    return cuda_call_record(buffer, DEVICE_LAUNCH, kernel->function, &encoded.call);
}
