/* Opening an OpenCL device, and its queue of commands. A fence is a cl_event. */
#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/opencl.h"

#include <string.h>

#define NVIDIA_VENDOR_ID 0x10de
#define DEVICE_IL_VERSION 0x105b /* since OpenCL 2.1 */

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

/* A driver may keep what was printed until somebody waits. */
static void drain_prints(struct device *device, struct fence *fence) {
    (void)device;
    clWaitForEvents(1, (cl_event *)&fence);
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
    .kernel_export = opencl_kernel_export,
    .kernel_destroy = opencl_kernel_destroy,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .zero = zero_memory,
    .launch = opencl_launch,
    .load_builtins = opencl_load_builtins,
    .convert = opencl_convert,
    .locate = opencl_locate,
    .mark = mark,
    .flush = flush,
    .fence_poll = poll_fence,
    .timer_read = opencl_timer_read,
    .drain_prints = drain_prints,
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

/* "" if the driver does not know it. */
static const char *read_text(struct arena *arena, cl_device_id id, cl_device_info what) {
    size_t size = 0;
    char *text = clGetDeviceInfo(id, what, 0, NULL, &size) ? NULL : arena_array(arena, size + 1, 1);
    return text && !clGetDeviceInfo(id, what, size, text, NULL) ? text : "";
}

static void read_languages(struct opencl_device *device) {
    static struct arena arena;
    static char identity[512];
    const char *version = read_text(&arena, device->id, CL_DEVICE_VERSION);
    device->newest_standard = strstr(version, "OpenCL 3.")   ? "-cl-std=CL3.0 "
                              : strstr(version, "OpenCL 2.") ? "-cl-std=CL2.0 "
                                                             : "";
    device->is_pocl = strcasestr(version, "pocl");
    device->extensions = read_text(&arena, device->id, CL_DEVICE_EXTENSIONS);
    device->spirv_versions = read_text(&arena, device->id, DEVICE_IL_VERSION);
    text_add(&(struct text){identity, sizeof identity, 0}, "%s with OpenCL driver %s",
             device->base.info->name, device->base.info->driver);
    text_sanitize(identity);
    device->base.identity = identity;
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
    read_languages(&device);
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
    device.is_cpu = listing->type & CL_DEVICE_TYPE_CPU;
    device.base.uses_host_memory =
        unified && device.is_cpu && runs & CL_EXEC_NATIVE_KERNEL && writes_through_to_host(&device);
    /* OpenCL lets a driver move a buffer between kernels. These do not while memory lasts. */
    device.memory_stays_put = device.is_cpu || vendor == NVIDIA_VENDOR_ID;
    *out = &device.base;
    return CHIPD_OK;
}

const struct backend opencl_backend = {.list = opencl_list, .open = open_device};
