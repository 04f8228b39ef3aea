/* The floors' driver calls, in CUDA. The driver's library is loaded at run time. */
#include "bench/floor/cuda.h"

#include "core/base/embed.h"

#include <cuda.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

EMBED(ptx_source, "bench/floor/kernels.ptx");

#define BLOCK 256

/* cuda.h renames some calls to their current versions, which are the ones to look up. */
#define SPELLED(name) #name
#define CALL(name, ...)                                \
    __extension__({                                    \
        static __typeof__(&(name)) found;              \
        if (!found)                                    \
            *(void **)&found = look_up(SPELLED(name)); \
        found(__VA_ARGS__);                            \
    })
/* MUST() makes the call, and gives up if it fails. */
#define MUST(...) check(CALL(__VA_ARGS__))

static struct {
    CUstream stream, aside;
    CUevent event;
    CUfunction kernels[KERNELS];
    void *buffers[KERNELS][2];
} gpu;

static void *look_up(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *found = library ? dlsym(library, name) : NULL;
    if (!found)
        give_up("NVIDIA's driver lacks %s", name);
    return found;
}

static void check(CUresult code) {
    if (code)
        give_up("CUDA reports error %d", (int)code);
}

static CUdevice find_device(void) {
    CUdevice device;
    for (int i = 0; !CALL(cuDeviceGet, &device, i); i++) {
        char name[256] = "";
        CUuuid uuid;
        MUST(cuDeviceGetName, name, sizeof name - 1, device);
        MUST(cuDeviceGetUuid, &uuid, device);
        if (is_wanted_device(name, (const unsigned char *)uuid.bytes))
            return device;
    }
    give_up("this process cannot see the worker's device, %s", settings.device_name);
}

static void open_device(void) {
    CUcontext context;
    CUmodule module;
    MUST(cuInit, 0);
    MUST(cuDevicePrimaryCtxRetain, &context, find_device());
    MUST(cuCtxSetCurrent, context);
    MUST(cuStreamCreate, &gpu.stream, CU_STREAM_NON_BLOCKING);
    MUST(cuEventCreate, &gpu.event, CU_EVENT_DISABLE_TIMING);
    MUST(cuModuleLoadData, &module, ptx_source);
    static const char *const names[] = KERNEL_NAMES;
    for (size_t i = 0; i < KERNELS; i++)
        MUST(cuModuleGetFunction, &gpu.kernels[i], module, names[i]);
}

static void *create_buffer(size_t size) {
    void *buffer;
    MUST(cuMemAlloc, (CUdeviceptr *)&buffer, size);
    return buffer;
}

static void *allocate_pinned(size_t size) {
    void *host;
    MUST(cuMemHostAlloc, &host, size, CU_MEMHOSTALLOC_DEVICEMAP);
    return host;
}

static void bind(enum kernel kernel, unsigned index, void *buffer) {
    gpu.buffers[kernel][index] = buffer;
}

/* launch() takes fewer items than a block has, or whole blocks. */
static void launch(enum kernel kernel, size_t items) {
    unsigned block = items < BLOCK ? (unsigned)items : BLOCK;
    void *parameters[] = {&gpu.buffers[kernel][0], &gpu.buffers[kernel][1]};
    MUST(cuLaunchKernel, gpu.kernels[kernel], (unsigned)(items / block), 1, 1, block, 1, 1, 0,
         gpu.stream, parameters, NULL);
}

static void zero(void *buffer, size_t size) {
    MUST(cuMemsetD8Async, (uintptr_t)buffer, 0, size, gpu.stream);
}

static void write_buffer(void *buffer, const void *from, size_t size) {
    MUST(cuMemcpyHtoDAsync, (uintptr_t)buffer, from, size, gpu.stream);
}

static void poll_event(bool yield) {
    MUST(cuEventRecord, gpu.event, gpu.stream);
    CUresult code = CALL(cuEventQuery, gpu.event);
    while (code == CUDA_ERROR_NOT_READY) {
        if (yield)
            sched_yield();
        code = CALL(cuEventQuery, gpu.event);
    }
    check(code);
}

static void read_buffer(void *to, void *buffer, size_t size, enum wait wait) {
    MUST(cuMemcpyDtoHAsync, to, (uintptr_t)buffer, size, gpu.stream);
    if (wait >= POLL)
        poll_event(wait == POLL_AND_YIELD);
    else if (wait)
        MUST(cuStreamSynchronize, gpu.stream);
}

static void read_aside(void *to, void *buffer, size_t size) {
    if (!gpu.aside)
        MUST(cuStreamCreate, &gpu.aside, CU_STREAM_NON_BLOCKING);
    MUST(cuMemcpyDtoHAsync, to, (uintptr_t)buffer, size, gpu.aside);
}

static void finish(void) {
    MUST(cuStreamSynchronize, gpu.stream);
    if (gpu.aside)
        MUST(cuStreamSynchronize, gpu.aside);
}

static void await_flag(void) {
    static _Atomic uint32_t *flag;
    if (!flag) {
        flag = allocate_pinned(sizeof *flag);
        *flag = 0;
    }
    uint32_t next = *flag + 1;
    MUST(cuStreamWriteValue32, gpu.stream, (uintptr_t)flag, next, 0);
    for (double until = seconds_now() + 10; *flag != next;)
        if (seconds_now() > until)
            give_up("the stream did not write its flag");
}

static CUgraphExec build_chain(enum kernel kernel, size_t launches) {
    CUgraph graph;
    CUgraphExec runnable;
    CUgraphNode last = NULL, next;
    void *parameters[] = {&gpu.buffers[kernel][0], &gpu.buffers[kernel][1]};
    CUDA_KERNEL_NODE_PARAMS node = {.func = gpu.kernels[kernel],
                                    .gridDimX = 1,
                                    .gridDimY = 1,
                                    .gridDimZ = 1,
                                    .blockDimX = 1,
                                    .blockDimY = 1,
                                    .blockDimZ = 1,
                                    .kernelParams = parameters};
    MUST(cuGraphCreate, &graph, 0);
    for (size_t i = 0; i < launches; i++) {
        MUST(cuGraphAddKernelNode, &next, graph, last ? &last : NULL, last ? 1 : 0, &node);
        last = next;
    }
    MUST(cuGraphInstantiateWithFlags, &runnable, graph, 0);
    return runnable;
}

static void launch_chain_as_graph(enum kernel kernel, size_t launches) {
    static CUgraphExec chain;
    if (!chain)
        chain = build_chain(kernel, launches);
    MUST(cuGraphLaunch, chain, gpu.stream);
}

const struct driver cuda_driver = {
    .open = open_device,
    .create_buffer = create_buffer,
    .allocate_pinned = allocate_pinned,
    .bind = bind,
    .launch = launch,
    .zero = zero,
    .write = write_buffer,
    .read = read_buffer,
    .read_aside = read_aside,
    .finish = finish,
    .await_flag = await_flag,
    .launch_chain_as_graph = launch_chain_as_graph,
};
