/* Opening an OpenCL device, and its queue of commands. A fence is a cl_event. */
#include "core/error.h"
#include "core/signature.h"
#include "daemon/backend/opencl.h"

#include <inttypes.h>
#include <string.h>

#define NVIDIA_VENDOR_ID 0x10de

static cl_command_queue queue_of(struct device *device) {
    return opencl_device_of(device)->queue;
}

static chipd_status enqueued(cl_int code, const char *doing) {
    return code ? opencl_failure(CHIPD_ERR_RUN, code, doing) : CHIPD_OK;
}

static chipd_status write_memory(struct device *device, struct device_memory *to, uint64_t offset,
                                 const void *from, uint64_t size, struct fence **done) {
    return enqueued(clEnqueueWriteBuffer(queue_of(device), opencl_memory_whole(to), CL_FALSE,
                                         offset, size, from, 0, NULL, (cl_event *)done),
                    "cannot upload");
}

static chipd_status read_memory(struct device *device, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    return enqueued(clEnqueueReadBuffer(queue_of(device), opencl_memory_whole(from), CL_FALSE,
                                        offset, size, to, 0, NULL, (cl_event *)done),
                    "cannot download");
}

static chipd_status copy_memory(struct device *device, struct device_memory *to, uint64_t to_offset,
                                struct device_memory *from, uint64_t from_offset, uint64_t size,
                                struct fence **done) {
    return enqueued(clEnqueueCopyBuffer(queue_of(device), opencl_memory_whole(from),
                                        opencl_memory_whole(to), from_offset, to_offset, size, 0,
                                        NULL, (cl_event *)done),
                    "cannot copy");
}

static chipd_status zero_memory(struct device *device, struct device_memory *memory,
                                uint64_t offset, uint64_t size) {
    /* A GPU fills seven times as fast with a wide pattern; PoCL is fastest with single bytes. */
    static const uint8_t zeros[16];
    size_t pattern = device->uses_host_memory ? 1 : sizeof zeros;
    while ((offset | size) % pattern)
        pattern /= 2;
    return enqueued(clEnqueueFillBuffer(queue_of(device), opencl_memory_whole(memory), zeros,
                                        pattern, offset, size, 0, NULL, NULL),
                    "cannot clear memory");
}

static chipd_status set_argument(cl_kernel kernel, cl_uint index, chipd_direction direction,
                                 const struct device_argument *argument) {
    cl_int code;
    if (direction == CHIPD_SCALAR) {
        code = clSetKernelArg(kernel, index, scalar_size(&argument->value),
                              scalar_bytes(&argument->value));
    } else if (direction == CHIPD_LOCAL) {
        code = clSetKernelArg(kernel, index, argument->value.word, NULL);
    } else {
        cl_mem buffer = NULL;
        if (argument->memory)
            TRY(opencl_memory_view(argument->memory, argument->offset, argument->size, &buffer));
        code = clSetKernelArg(kernel, index, sizeof(cl_mem), &buffer);
    }
    return code ? opencl_failure(CHIPD_ERR_ARGUMENT, code, "cannot pass it") : CHIPD_OK;
}

static chipd_status launch_kernel(struct device *device, struct device_kernel *base,
                                  const chipd_launch *launch,
                                  const struct device_argument *arguments, struct fence **done) {
    struct opencl_kernel *kernel = (struct opencl_kernel *)base;
    const chipd_signature *signature = base->signature;
    uint64_t local_bytes = kernel->own_local_bytes;
    for (size_t i = 0; i < signature->count; i++) {
        if (arguments[i].memory)
            opencl_memory_trim(arguments[i].memory);
        if (signature->parameters[i].direction == CHIPD_LOCAL)
            local_bytes += min_u64(arguments[i].value.word, UINT64_MAX / 2 / MAX_PARAMETERS);
    }
    /* PoCL would abort rather than refuse. */
    if (local_bytes > opencl_device_of(device)->local_memory_bytes)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes of local memory are over the device's limit of %" PRIu64,
                    local_bytes, opencl_device_of(device)->local_memory_bytes);
    for (cl_uint i = 0; i < signature->count; i++)
        TRY_IN(set_argument(kernel->kernel, i, signature->parameters[i].direction, &arguments[i]),
               "argument '%s'", signature->parameters[i].name);
    return enqueued(clEnqueueNDRangeKernel(queue_of(device), kernel->kernel, launch->rank,
                                           launch_axes(launch->offset) ? launch->offset : NULL,
                                           launch->grid, launch->block[0] ? launch->block : NULL, 0,
                                           NULL, (cl_event *)done),
                    "cannot launch");
}

static chipd_status mark(struct device *device, struct fence **done) {
    return enqueued(clEnqueueMarkerWithWaitList(queue_of(device), 0, NULL, (cl_event *)done),
                    "the device takes no more work");
}

static void flush(struct device *device) {
    clFlush(queue_of(device));
}

/* Polling is the only good wait: on NVIDIA, clWaitForEvents spins and a callback takes
 * milliseconds. */
static chipd_status poll_fence(struct device *device, struct fence *fence) {
    (void)device;
    cl_int state = CL_QUEUED;
    cl_int code = clGetEventInfo((cl_event)fence, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                 &state, NULL);
    if (code || state < 0)
        return opencl_failure(CHIPD_ERR_RUN, code ? code : state, "the device faulted");
    return state == CL_COMPLETE ? CHIPD_OK : CHIPD_PENDING;
}

static void destroy_fence(struct device *device, struct fence *fence) {
    (void)device;
    if (fence)
        clReleaseEvent((cl_event)fence);
}

static const struct device_ops ops = {
    .memory_create = opencl_memory_create,
    .memory_pin = opencl_memory_pin,
    .memory_destroy = opencl_memory_destroy,
    .kernel_build = opencl_kernel_build,
    .kernel_destroy = opencl_kernel_destroy,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .zero = zero_memory,
    .launch = launch_kernel,
    .load_builtins = opencl_load_builtins,
    .convert = opencl_convert,
    .locate = opencl_locate,
    .mark = mark,
    .flush = flush,
    .fence_poll = poll_fence,
    .fence_destroy = destroy_fence,
};

/* OpenCL lets a driver keep its own copy of host memory until it is mapped, so see what it does. */
static bool writes_through_to_host(struct opencl_device *device) {
    static _Alignas(4096) volatile uint8_t page[4096] = {1};
    cl_int code;
    cl_mem buffer =
        clCreateBuffer(device->context, CL_MEM_USE_HOST_PTR, sizeof page, (void *)page, &code);
    if (code)
        return false;
    clEnqueueFillBuffer(device->queue, buffer, "", 1, 0, sizeof page, 0, NULL, NULL);
    clFinish(device->queue);
    bool written = page[0] == 0;
    clReleaseMemObject(buffer);
    return written;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct opencl_device device;
    const struct opencl_listing *listing = (const struct opencl_listing *)info;
    cl_device_id id = listing->id;
    device = (struct opencl_device){.base = {.ops = &ops, .info = info}, .id = id};

    cl_uint alignment_bits = 0;
    cl_uint vendor = 0;
    cl_bool unified = CL_FALSE;
    cl_device_exec_capabilities runs = 0;
    size_t max_block[16] = {0};
    clGetDeviceInfo(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof alignment_bits, &alignment_bits,
                    NULL);
    clGetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL);
    clGetDeviceInfo(id, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    clGetDeviceInfo(id, CL_DEVICE_EXECUTION_CAPABILITIES, sizeof runs, &runs, NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof max_block, max_block, NULL);
    clGetDeviceInfo(id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong), &device.local_memory_bytes,
                    NULL);
    char version[256] = "";
    clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    device.newest_standard = strstr(version, "OpenCL 3.")   ? "-cl-std=CL3.0 "
                             : strstr(version, "OpenCL 2.") ? "-cl-std=CL2.0 "
                                                            : "";
    device.base.alignment = max_u64(alignment_bits / 8, 128);
    for (size_t i = 0; i < 3; i++)
        device.max_block[i] = max_block[i];

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)listing->platform, 0};
    cl_int code;
    device.context = clCreateContext(properties, 1, &id, NULL, NULL, &code);
    if (!code)
        device.queue = clCreateCommandQueue(device.context, id, 0, &code);
    if (!code)
        device.pin_queue = clCreateCommandQueue(device.context, id, 0, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_NO_DEVICE, code, "cannot open the device");
    bool is_cpu = listing->type & CL_DEVICE_TYPE_CPU;
    device.base.uses_host_memory =
        unified && is_cpu && runs & CL_EXEC_NATIVE_KERNEL && writes_through_to_host(&device);
    /* OpenCL lets a driver move a buffer between kernels. These do not while memory lasts. */
    device.memory_stays_put = is_cpu || vendor == NVIDIA_VENDOR_ID;
    *out = &device.base;
    return CHIPD_OK;
}

const struct backend opencl_backend = {.list = opencl_list, .open = open_device};
