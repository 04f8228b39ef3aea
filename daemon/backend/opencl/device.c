/* The OpenCL backend's entry: opening a device, learning what its driver can do, and the table of
 * its operations. */
#include "core/base/error.h"

#include "core/base/text.h"
#include "daemon/backend/opencl/builtins.h"
#include "daemon/backend/opencl/context.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/image.h"
#include "daemon/backend/opencl/kernel.h"
#include "daemon/backend/opencl/launch.h"
#include "daemon/backend/opencl/list.h"
#include "daemon/backend/opencl/memory.h"
#include "daemon/backend/opencl/queue.h"
#include "daemon/backend/opencl/transfer.h"

#include <dlfcn.h>
#include <string.h>

#define NVIDIA_VENDOR_ID 0x10de
#define DEVICE_IL_VERSION 0x105b /* since OpenCL 2.1 */
/* With more queues than this, a GPU waits for the thread that launches. */
#define USUAL_QUEUES 8

static const struct device_ops ops = {
    .memory_create = opencl_memory_create,
    .memory_pin = opencl_memory_pin,
    .memory_destroy = opencl_memory_destroy,
    .kernel_build = opencl_kernel_build,
    .kernel_export = opencl_kernel_export,
    .kernel_destroy = opencl_kernel_destroy,
    .load_builtins = opencl_load_builtins,
    .queue_create = opencl_queue_create,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .fill = opencl_fill,
    .launch = opencl_launch,
    .convert = opencl_convert,
    .locate = opencl_locate,
    .mark = opencl_mark,
    .wait = opencl_wait,
    .flush = opencl_flush,
    .fence_poll = opencl_fence_poll,
    .fence_destroy = opencl_fence_destroy,
    .times_take = opencl_times_take,
};

/* Says whether the device writes straight into a buffer's host memory. OpenCL lets a driver keep
 * its own copy until the buffer is mapped, so this tries it. */
static bool writes_through_to_host(struct opencl_device *device) {
    static _Alignas(4096) volatile uint8_t page[4096] = {1};
    cl_int code;
    cl_mem buffer =
        clCreateBuffer(device->context, CL_MEM_USE_HOST_PTR, sizeof page, (void *)page, &code);
    if (code)
        return false;
    clEnqueueFillBuffer(device->pin_queue, buffer, "", 1, 0, sizeof page, 0, NULL, NULL);
    clFinish(device->pin_queue);
    bool written = page[0] == 0;
    clReleaseMemObject(buffer);
    return written;
}

/* Returns one of the device's texts, or "" if the driver does not know it. */
static const char *read_text(struct arena *arena, cl_device_id id, cl_device_info what) {
    size_t size = 0;
    char *text = clGetDeviceInfo(id, what, 0, NULL, &size) ? NULL : arena_array(arena, size + 1, 1);
    return text && !clGetDeviceInfo(id, what, size, text, NULL) ? text : "";
}

static const char *newest_standard(const char *device_version) {
    if (strstr(device_version, "OpenCL 3."))
        return "-cl-std=CL3.0 ";
    if (strstr(device_version, "OpenCL 2."))
        return "-cl-std=CL2.0 ";
    return "";
}

/* Reads which sources the driver takes, and makes the identity that its binaries carry. */
static void read_languages(struct opencl_device *device) {
    static struct arena arena;
    static char identity[512];
    const char *version = read_text(&arena, device->id, CL_DEVICE_VERSION);
    device->newest_standard = newest_standard(version);
    device->is_pocl = strcasestr(version, "pocl") != NULL;
    device->extensions = read_text(&arena, device->id, CL_DEVICE_EXTENSIONS);
    device->spirv_versions = read_text(&arena, device->id, DEVICE_IL_VERSION);
    text_add(&(struct text){identity, sizeof identity, 0}, "%s with OpenCL driver %s",
             device->base.info->name, device->base.info->driver);
    text_sanitize(identity);
    device->base.identity = identity;
}

/* PoCL's platform version names its LLVM, and its device version the processor it compiles for. */
static void describe_toolchain(struct opencl_device *device, cl_platform_id platform) {
    static char toolchain[2 * KIB];
    size_t half = sizeof toolchain / 2;
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, half, toolchain, NULL);
    clGetDeviceInfo(device->id, CL_DEVICE_VERSION, half, toolchain + strlen(toolchain), NULL);
    device->base.toolchain = toolchain;
}

static void read_limits(struct opencl_device *device) {
    cl_uint alignment_bits = 0;
    size_t max_block[16] = {0};
    clGetDeviceInfo(device->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof alignment_bits,
                    &alignment_bits, NULL);
    clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof max_block, max_block, NULL);
    clGetDeviceInfo(device->id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong),
                    &device->local_memory_bytes, NULL);
    device->base.alignment = max_u64(alignment_bits / 8, 128);
    for (size_t i = 0; i < 3; i++)
        device->max_block[i] = max_block[i];
    device->base.usual_queues =
        (uint32_t)min_u64(USUAL_QUEUES, max_u64(device->base.info->compute_units, 2));
}

/* Notes what particular drivers are known to do beyond what OpenCL promises. */
static void note_driver_habits(struct opencl_device *device) {
    cl_uint vendor = 0;
    clGetDeviceInfo(device->id, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    bool is_nvidia = vendor == NVIDIA_VENDOR_ID;
    device->compiles_to_ptx = is_nvidia && !device->is_pocl;
    /* OpenCL lets a driver move a buffer between kernels. These do not while memory lasts. */
    device->has_stable_addresses = device->is_cpu || is_nvidia;
    /* The call is newer than the version of api.h. It is meant for shared virtual memory, which
     * NVIDIA takes 160 ms to give 256 MiB of. These two drivers take any address. */
    if (is_nvidia || (device->is_pocl && device->is_cpu))
        *(void **)&device->pass_address = dlsym(RTLD_DEFAULT, "clSetKernelArgSVMPointer");
}

static chipd_status create_context(struct opencl_device *device, cl_platform_id platform) {
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_int code;
    device->context = clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
    if (!code)
        device->pin_queue = clCreateCommandQueue(device->context, device->id, 0, &code);
    return code ? opencl_failure(CHIPD_ERR_NO_DEVICE, code, "cannot open the device") : CHIPD_OK;
}

/* Says whether the device is a CPU that works on host memory where it lies, and can run the host's
 * functions in its queues. */
static bool uses_host_memory(struct opencl_device *device) {
    cl_bool is_unified = CL_FALSE;
    cl_device_exec_capabilities runs = 0;
    clGetDeviceInfo(device->id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified,
                    NULL);
    clGetDeviceInfo(device->id, CL_DEVICE_EXECUTION_CAPABILITIES, sizeof runs, &runs, NULL);
    return is_unified && device->is_cpu && (runs & CL_EXEC_NATIVE_KERNEL) &&
           writes_through_to_host(device);
}

/* A process opens one device, and keeps it until it ends. */
static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct opencl_device device;
    const struct opencl_listing *listing = (const struct opencl_listing *)info;
    device = (struct opencl_device){
        .base = {.ops = &ops, .info = info},
        .id = listing->id,
        .is_cpu = (listing->type & CL_DEVICE_TYPE_CPU) != 0,
    };
    read_limits(&device);
    read_languages(&device);
    describe_toolchain(&device, listing->platform);
    note_driver_habits(&device);
    TRY(create_context(&device, listing->platform));
    device.base.uses_host_memory = uses_host_memory(&device);
    TRY(opencl_queues_open(&device));
    TRY(opencl_samplers_open(&device));
    TRY(opencl_builtins_open(&device));
    *out = &device.base;
    return CHIPD_OK;
}

const struct backend opencl_backend = {.list = opencl_list, .open = open_device};
