/* Opening a CUDA device, its memory, and its commands that move bytes. */
#include "core/base/text.h"
#include "core/callable/callable.h"
#include "daemon/backend/cuda/builtins.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/graph.h"
#include "daemon/backend/cuda/kernel.h"
#include "daemon/backend/cuda/launch.h"
#include "daemon/backend/cuda/queue.h"

#include <string.h>

#define USUAL_QUEUES 8
#define ALIGNMENT 256

struct cuda_memory {
    struct device_memory base;
    void *pinned; /* the host's address; NULL for the device's own memory */
};

/* memory_create() allocates in a stream's order, since the plain way to free waits for every kernel
 * on the device. */
static chipd_status memory_create(struct device *base, uint64_t size, struct device_memory **out,
                                  uint8_t **host) {
    struct cuda_device *device = cuda_enter(base);
    struct cuda_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_NO_MEMORY();
    CUdeviceptr address;
    CUresult code = cu.cuMemAllocAsync(&address, size, device->memory_stream);
    if (!code)
        code = cu.cuStreamSynchronize(device->memory_stream);
    if (code) {
        free(memory);
        return cuda_failure(CHIPD_ERR_NO_MEMORY, code, "cannot make a buffer");
    }
    memory->base.address = address;
    *out = &memory->base;
    *host = NULL;
    return CHIPD_OK;
}

static chipd_status memory_pin(struct device *base, void *host, uint64_t size,
                               struct device_memory **out) {
    cuda_enter(base);
    struct cuda_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_NO_MEMORY();
    CUresult code = cu.cuMemHostRegister(host, size, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (code) {
        free(memory);
        return cuda_failure(CHIPD_ERR_NO_MEMORY, code, "cannot pin memory");
    }
    CUdeviceptr address = 0;
    cu.cuMemHostGetDevicePointer(&address, host, 0);
    memory->base.address = address;
    memory->pinned = host;
    *out = &memory->base;
    return CHIPD_OK;
}

static void memory_destroy(struct device *base, struct device_memory *destroyed) {
    struct cuda_device *device = cuda_enter(base);
    struct cuda_memory *memory = (struct cuda_memory *)destroyed;
    if (memory && memory->pinned)
        cu.cuMemHostUnregister(memory->pinned);
    else if (memory && !cu.cuMemFreeAsync(memory->base.address, device->memory_stream))
        cu.cuStreamSynchronize(device->memory_stream); /* which gives it back to the device */
    free(memory);
}

static chipd_status write_memory(struct device_queue *base, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    return CUDA_COMMAND(queue, done, "cannot upload",
                        cu.cuMemcpyHtoDAsync(to->address + offset, from, size, queue->stream));
}

static chipd_status read_memory(struct device_queue *base, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    return CUDA_COMMAND(queue, done, "cannot download",
                        cu.cuMemcpyDtoHAsync(to, from->address + offset, size, queue->stream));
}

static chipd_status copy_memory(struct device_queue *base, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    return CUDA_COMMAND(queue, done, "cannot copy",
                        cu.cuMemcpyDtoDAsync(to->address + to_offset, from->address + from_offset,
                                             size, queue->stream));
}

/* set_memory() fills with the shortest period of the pattern. */
static CUresult set_memory(CUstream stream, CUdeviceptr at, uint64_t size, const uint8_t *pattern,
                           size_t width) {
    while (width > 1 && memcmp(pattern, pattern + width / 2, width / 2) == 0)
        width /= 2;
    uint32_t words[MAX_PATTERN_BYTES / sizeof(uint32_t)] = {0};
    memcpy(words, pattern, width);
    if (width == 1)
        return cu.cuMemsetD8Async(at, *pattern, size, stream);
    if (width == 2)
        return cu.cuMemsetD16Async(at, (uint16_t)*words, size / width, stream);
    if (width == 4)
        return cu.cuMemsetD32Async(at, *words, size / width, stream);
    /* Each word of the pattern is a column. */
    CUresult code = CUDA_SUCCESS;
    for (size_t i = 0; i < width / sizeof *words && !code; i++)
        code =
            cu.cuMemsetD2D32Async(at + i * sizeof *words, width, words[i], 1, size / width, stream);
    return code;
}

static chipd_status fill_memory(struct device_queue *base, struct device_memory *memory,
                                uint64_t offset, uint64_t size, const void *pattern,
                                size_t pattern_size) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    return CUDA_COMMAND(
        queue, NULL, "cannot fill memory",
        set_memory(queue->stream, memory->address + offset, size, pattern, pattern_size));
}

static chipd_status locate(struct device_queue *queue, void *to, struct device_memory *memory) {
    (void)queue;
    memcpy(to, &(uint64_t){memory->address}, sizeof(uint64_t));
    return CHIPD_OK;
}

/* flush() has nothing to do, since the driver holds no command back. */
static void flush(struct device_queue *queue) {
    (void)queue;
}

static const struct device_ops ops = {
    .memory_create = memory_create,
    .memory_pin = memory_pin,
    .memory_destroy = memory_destroy,
    .kernel_build = cuda_kernel_build,
    .kernel_export = cuda_kernel_export,
    .kernel_destroy = cuda_kernel_destroy,
    .load_builtins = cuda_load_builtins,
    .queue_create = cuda_queue_create,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .fill = fill_memory,
    .launch = cuda_launch,
    .convert = cuda_convert,
    .locate = locate,
    .mark = cuda_mark,
    .wait = cuda_wait,
    .flush = flush,
    .fence_poll = cuda_fence_poll,
    .fence_destroy = cuda_fence_destroy,
    .times_take = cuda_times_take,
    .record = cuda_record,
    .play = cuda_play,
    .graph_create = cuda_graph_create,
    .graph_patch = cuda_graph_patch,
    .graph_launch = cuda_graph_launch,
    .graph_destroy = cuda_graph_destroy,
};

static int attribute(const struct cuda_device *device, int which) {
    int value = 0;
    cu.cuDeviceGetAttribute(&value, (CUdevice_attribute)which, device->id);
    return value;
}

/* make_flags() returns NULL if streams cannot write to pinned memory. */
static struct cuda_flag *make_flags(const struct cuda_device *device) {
    size_t size = FLAGGED_QUEUES * sizeof(struct cuda_flag);
    void *flags;
    if (cu.cuMemHostAlloc(&flags, size, CU_MEMHOSTALLOC_DEVICEMAP))
        return NULL;
    memset(flags, 0, size);
    /* Some virtual devices refuse this. */
    return cu.cuStreamWriteValue32(device->memory_stream, (uintptr_t)flags, 0, 0) ? NULL : flags;
}

/* describe_device() fills in what can be known without a context. A process opens one device, so
 * the texts are static. */
static void describe_device(struct cuda_device *device) {
    static char identity[512], toolchain[256];
    const chipd_device_info *info = device->base.info;
    text_add(&(struct text){identity, sizeof identity, 0}, "%s" WITH_CUDA_DRIVER "%s", info->name,
             info->driver);
    text_sanitize(identity);
    device->base.identity = identity;
    device->architecture = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    struct text description = {toolchain, sizeof toolchain};
    text_add(&description, "sm_%d ", device->architecture);
    nvrtc_describe(&description);
    device->base.toolchain = toolchain;
    device->max_shared_bytes =
        attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    for (int i = 0; i < 3; i++) {
        device->max_block[i] = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i);
        device->max_groups[i] = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + i);
    }
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct cuda_device device;
    const char *doing = "cannot open the device";
    device = (struct cuda_device){
        .base = {.ops = &ops, .info = info, .alignment = ALIGNMENT, .usual_queues = USUAL_QUEUES},
        .id = ((const struct cuda_listing *)info)->id,
        .clock.lock = PTHREAD_MUTEX_INITIALIZER,
        .builtins.lock = PTHREAD_MUTEX_INITIALIZER};
    describe_device(&device);
    /* Streams that share one of the usual eight wait for each other. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false);
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuDevicePrimaryCtxRetain(&device.context, device.id));
    cuda_enter(&device.base);
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing,
             cu.cuStreamCreate(&device.memory_stream, CU_STREAM_NON_BLOCKING));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing,
             cu.cuStreamCreate(&device.clock.stream, CU_STREAM_NON_BLOCKING));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuEventCreate(&device.clock.origin, CU_EVENT_DEFAULT));
    device.base.reaches_pinned = attribute(&device, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
    device.flags = make_flags(&device);
    /* The first allocation sets a pool up, which a standby executor has the time for. */
    static struct device_memory *first;
    *out = &device.base;
    return memory_create(&device.base, ALIGNMENT, &first, &(uint8_t *){NULL});
}

const struct backend cuda_backend = {.list = cuda_list, .open = open_device};
