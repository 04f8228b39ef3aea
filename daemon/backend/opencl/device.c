/* Opening an OpenCL device, and its commands that move bytes. */
#include "core/base/error.h"
#include "core/base/pages.h"
#include "core/base/text.h"
#include "daemon/backend/opencl/opencl.h"

#include <dlfcn.h>
#include <string.h>

#define NVIDIA_VENDOR_ID 0x10de
#define DEVICE_IL_VERSION 0x105b /* since OpenCL 2.1 */
/* With more than this, a GPU waits for the thread that launches. */
#define USUAL_QUEUES 8

static chipd_status write_memory(struct device_queue *queue, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot upload", clEnqueueWriteBuffer,
                   opencl_memory_whole(to), CL_FALSE, offset, size, from);
}

static chipd_status read_memory(struct device_queue *queue, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot download", clEnqueueReadBuffer,
                   opencl_memory_whole(from), CL_FALSE, offset, size, to);
}

static chipd_status copy_memory(struct device_queue *queue, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    return ENQUEUE(opencl_queue_of(queue), done, "cannot copy", clEnqueueCopyBuffer,
                   opencl_memory_whole(from), opencl_memory_whole(to), from_offset, to_offset,
                   size);
}

static chipd_status fill_memory(struct device_queue *queue, struct device_memory *memory,
                                uint64_t offset, uint64_t size, const void *pattern,
                                size_t pattern_size) {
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

static const struct device_ops ops = {
    .memory_create = opencl_memory_create,
    .memory_pin = opencl_memory_pin,
    .memory_destroy = opencl_memory_destroy,
    .kernel_build = opencl_kernel_build,
    .kernel_export = opencl_kernel_export,
    .kernel_destroy = opencl_kernel_destroy,
    .load_builtins = opencl_load_builtins,
    .queue_create = opencl_queue_create,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .fill = fill_memory,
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

/* OpenCL lets a driver keep its own copy of host memory until it is mapped, so see what it does. */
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

/* Without them, a short run only takes longer beside a long one. */
static void prepare_echoes(struct opencl_device *device) {
    static struct device_memory *pinned;
    size_t size = MAX_ECHOES * sizeof *device->echoes;
    void *flags = pages_map(size);
    uint32_t ones = UINT32_MAX;
    cl_int code;
    device->echo_source =
        clCreateBuffer(device->context, CL_MEM_READ_WRITE, sizeof ones, NULL, &code);
    if (!code)
        code = clEnqueueWriteBuffer(device->pin_queue, device->echo_source, CL_TRUE, 0, sizeof ones,
                                    &ones, 0, NULL, NULL);
    if (!code && flags && !opencl_memory_pin(&device->base, flags, size, &pinned))
        device->echoes = flags;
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

/* PoCL's platform version names its LLVM, and its device version the processor it compiles for. */
static void describe_toolchain(struct opencl_device *device, cl_platform_id platform) {
    static char toolchain[2 * KIB];
    size_t half = sizeof toolchain / 2;
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, half, toolchain, NULL);
    clGetDeviceInfo(device->id, CL_DEVICE_VERSION, half, toolchain + strlen(toolchain), NULL);
    device->base.toolchain = toolchain;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct opencl_device device;
    const struct opencl_listing *listing = (const struct opencl_listing *)info;
    cl_device_id id = listing->id;
    device = (struct opencl_device){.base = {.ops = &ops, .info = info},
                                    .id = id,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .cache_lock = PTHREAD_RWLOCK_INITIALIZER,
                                    .load_lock = PTHREAD_MUTEX_INITIALIZER};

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
    describe_toolchain(&device, listing->platform);
    device.compiles_to_ptx = vendor == NVIDIA_VENDOR_ID && !device.is_pocl;
    device.base.alignment = max_u64(alignment_bits / 8, 128);
    for (size_t i = 0; i < 3; i++)
        device.max_block[i] = max_block[i];

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)listing->platform, 0};
    cl_int code;
    device.context = clCreateContext(properties, 1, &id, NULL, NULL, &code);
    if (!code)
        device.pin_queue = clCreateCommandQueue(device.context, id, 0, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_NO_DEVICE, code, "cannot open the device");
    device.is_cpu = listing->type & CL_DEVICE_TYPE_CPU;
    device.base.uses_host_memory =
        unified && device.is_cpu && runs & CL_EXEC_NATIVE_KERNEL && writes_through_to_host(&device);
    /* OpenCL lets a driver move a buffer between kernels. These do not while memory lasts. */
    device.memory_stays_put = device.is_cpu || vendor == NVIDIA_VENDOR_ID;
    /* The call is newer than the headers' version that the rest needs. It is meant for shared
     * virtual memory, which NVIDIA takes 160 ms to give 256 MiB of; these two take any address. */
    if (vendor == NVIDIA_VENDOR_ID || (device.is_pocl && device.is_cpu))
        *(void **)&device.pass_address = dlsym(RTLD_DEFAULT, "clSetKernelArgSVMPointer");
    device.base.usual_queues = (uint32_t)min_u64(USUAL_QUEUES, max_u64(info->compute_units, 2));
    if (device.memory_stays_put && !device.base.uses_host_memory)
        prepare_echoes(&device);
    *out = &device.base;
    return CHIPD_OK;
}

const struct backend opencl_backend = {.list = opencl_list, .open = open_device};
