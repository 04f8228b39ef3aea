/* Launching a kernel. */
#include "core/error.h"
#include "core/signature.h"
#include "daemon/backend/opencl.h"

#include <inttypes.h>

static chipd_status check_local_memory(const struct opencl_device *device,
                                       const struct opencl_kernel *kernel,
                                       const struct device_argument *arguments) {
    const chipd_signature *signature = kernel->base.signature;
    uint64_t bytes = kernel->own_local_bytes;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].direction == CHIPD_LOCAL)
            bytes += min_u64(arguments[i].value.word, UINT64_MAX / 2 / MAX_PARAMETERS);
    /* PoCL would abort rather than refuse. */
    if (bytes > device->local_memory_bytes)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes of local memory are over the device's limit of %" PRIu64,
                    bytes, device->local_memory_bytes);
    return CHIPD_OK;
}

/* `image` is NULL for a kernel that has none. */
static chipd_status set_argument(struct opencl_device *device, cl_kernel kernel, cl_uint index,
                                 const chipd_parameter *parameter,
                                 const struct device_argument *argument, cl_mem *image) {
    cl_mem buffer = NULL;
    cl_sampler sampler;
    const void *value = &buffer;
    size_t size = sizeof(cl_mem);
    if (image && is_image(parameter)) {
        TRY(opencl_image_create(device, parameter, argument, image));
        value = image;
    } else if (parameter->kind == CHIPD_SAMPLER) {
        TRY(opencl_sampler_get(device, argument->value.word, &sampler));
        value = &sampler;
    } else if (parameter->direction == CHIPD_SCALAR) {
        value = scalar_bytes(&argument->value);
        size = scalar_size(&argument->value);
    } else if (parameter->direction == CHIPD_LOCAL) {
        value = NULL;
        size = argument->value.word;
    } else if (argument->memory) {
        TRY(opencl_memory_view(argument->memory, argument->offset, argument->size, &buffer));
    }
    cl_int code = clSetKernelArg(kernel, index, size, value);
    return code ? opencl_failure(CHIPD_ERR_ARGUMENT, code, "cannot pass it") : CHIPD_OK;
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, const chipd_launch *launch,
                      const cl_event *after, cl_event *done) {
    return clEnqueueNDRangeKernel(
        queue, kernel, launch->rank, launch_axes(launch->offset) ? launch->offset : NULL,
        launch->grid, launch->block[0] ? launch->block : NULL, after != NULL, after, done);
}

/* A queue that keeps time is slower, so there is one for these alone, tied into the device's own.
 */
static cl_int enqueue_timed(struct opencl_device *device, cl_kernel kernel,
                            const chipd_launch *launch, cl_event *timer) {
    cl_int code = CL_SUCCESS;
    cl_event before;
    if (!device->timing_queue)
        device->timing_queue =
            clCreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &code);
    if (code || (code = clEnqueueMarkerWithWaitList(device->queue, 0, NULL, &before)))
        return code;
    clFlush(device->queue);
    code = enqueue(device->timing_queue, kernel, launch, &before, timer);
    clReleaseEvent(before);
    if (code)
        return code;
    clFlush(device->timing_queue);
    code = clEnqueueBarrierWithWaitList(device->queue, 1, timer, NULL);
    /* Nothing later may overtake it. */
    if (code)
        clWaitForEvents(1, timer);
    return code;
}

static chipd_status launch_with(struct opencl_device *device, struct opencl_kernel *kernel,
                                const struct device_launch *launch, cl_mem *images) {
    const chipd_signature *signature = kernel->base.signature;
    for (cl_uint i = 0; i < signature->count; i++)
        TRY_IN(set_argument(device, kernel->kernel, i, &signature->parameters[i],
                            &launch->arguments[i], images ? &images[i] : NULL),
               "argument '%s'", signature->parameters[i].name);
    cl_event *done = images ? NULL : (cl_event *)launch->done;
    cl_int code = launch->timer ? enqueue_timed(device, kernel->kernel, launch->shape,
                                                (cl_event *)launch->timer)
                                : enqueue(device->queue, kernel->kernel, launch->shape, NULL, done);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "cannot launch");
    for (size_t i = 0; images && i < signature->count; i++)
        if (images[i])
            TRY(opencl_image_store(device, &signature->parameters[i], &launch->arguments[i],
                                   images[i]));
    return launch->done && (images || launch->timer)
               ? device->base.ops->mark(&device->base, launch->done)
               : CHIPD_OK;
}

chipd_status opencl_launch(struct device *base, struct device_kernel *compiled,
                           const struct device_launch *launch) {
    struct opencl_device *device = opencl_device_of(base);
    struct opencl_kernel *kernel = (struct opencl_kernel *)compiled;
    size_t count = compiled->signature->count;
    bool has_images = false;
    TRY(check_local_memory(device, kernel, launch->arguments));
    for (size_t i = 0; i < count; i++) {
        has_images |= is_image(&compiled->signature->parameters[i]);
        if (launch->arguments[i].memory)
            opencl_memory_trim(launch->arguments[i].memory);
    }
    if (!has_images)
        return launch_with(device, kernel, launch, NULL);
    cl_mem images[MAX_PARAMETERS] = {NULL};
    chipd_status status = launch_with(device, kernel, launch, images);
    for (size_t i = 0; i < count; i++)
        if (images[i])
            clReleaseMemObject(images[i]);
    return status;
}

uint64_t opencl_timer_read(struct device *device, struct fence *timer) {
    (void)device;
    cl_ulong start = 0, end = 0;
    clGetEventProfilingInfo((cl_event)timer, CL_PROFILING_COMMAND_START, sizeof start, &start,
                            NULL);
    clGetEventProfilingInfo((cl_event)timer, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    return end > start ? end - start : 0;
}
