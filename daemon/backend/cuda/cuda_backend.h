/* What the files of the CUDA backend share. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/kernel.h"

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>

/* cuda.h renames some of these to their current versions, here and wherever they are used. */
// clang-format off
#define EACH_DRIVER_CALL(X) \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetUuid) X(cuDeviceTotalMem) X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) \
    X(cuCtxSetCurrent) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuMemHostRegister) \
    X(cuMemHostUnregister) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) \
    X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) X(cuMemsetD2D32Async) \
    X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) \
    X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuEventElapsedTime) \
    X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetFunctionCount) \
    X(cuModuleEnumerateFunctions) X(cuFuncLoad) X(cuFuncGetName) X(cuFuncGetParamInfo) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuStreamQuery) \
    X(cuStreamWriteValue32) X(cuStreamWaitValue32) X(cuMemHostAlloc) X(cuMemHostGetDevicePointer) \
    X(cuGraphCreate) X(cuGraphAddKernelNode) X(cuGraphAddEmptyNode) X(cuGraphDestroy) \
    X(cuGraphInstantiateWithFlags) X(cuGraphExecKernelNodeSetParams) X(cuGraphLaunch) \
    X(cuGraphExecDestroy)
// clang-format on

/* Once cuda_list() has succeeded. */
extern struct cuda_driver {
#define DECLARE(name) __typeof__(&(name)) name; // NOLINT(bugprone-macro-parentheses): a name
    EACH_DRIVER_CALL(DECLARE)
#undef DECLARE
} cu;

struct cuda_listing {
    chipd_device_info info;
    CUdevice id;
};

#define FLAGGED_QUEUES 1024

/* How many fences a stream has passed. Its address is the same on the device. */
struct cuda_flag {
    _Alignas(64) _Atomic uint32_t passed;
};

struct cuda_device {
    struct device base;
    CUdevice id;
    CUcontext context;
    int architecture; /* such as 90 */
    int max_shared_bytes, max_block[3], max_groups[3];
    CUstream memory_stream, clock_stream; /* which no kernel is ever in the way on */

    pthread_mutex_t clock_lock;
    CUevent origin; /* the times of commands count from it */
    uint64_t origin_at;
    size_t timers; /* that have yet to be taken */

    /* Pinned, for the first FLAGGED_QUEUES plain queues; NULL if streams cannot write them. */
    struct cuda_flag *flags;
    atomic_size_t flags_taken;

    pthread_mutex_t load_lock;
    CUfunction copy_rows, copy_transposed;
    _Atomic(CUfunction) move;
};

struct cuda_memory {
    struct device_memory base;
    void *pinned; /* or it is the device's own */
};

struct cuda_queue {
    struct device_queue base;
    CUstream stream;
    struct cuda_flag *flag; /* or its fences are events */
    uint32_t fences;
    uint64_t asked_at; /* when the driver was last asked for a fault, or a fence was made */
    struct list spare_fences, timers, spare_timers;
    struct cuda_timer *timer; /* of the command that is being queued */
};

/* driver.c. The first sets the message. Running out of memory overrides `status`. */
chipd_status cuda_failure(chipd_status status, CUresult code, const char *doing);
#define CUDA_TRY(status, doing, call)                      \
    do {                                                   \
        CUresult cuda_code = (call);                       \
        if (cuda_code)                                     \
            return cuda_failure(status, cuda_code, doing); \
    } while (0)
chipd_status cuda_list(struct arena *arena, struct device_list *out);

/* Every operation begins with this, since a thread has a context of its own to be set. */
static inline struct cuda_device *cuda_enter(struct device *base) {
    static _Thread_local bool has_entered;
    struct cuda_device *device = (struct cuda_device *)base;
    has_entered = has_entered || !cu.cuCtxSetCurrent(device->context);
    return device;
}

static inline struct cuda_queue *cuda_enter_queue(struct device_queue *base) {
    cuda_enter(base->device);
    return (struct cuda_queue *)base;
}

/* queue.c */
chipd_status cuda_queue_create(struct device *base, enum queue_kind kind,
                               struct device_queue **out);
chipd_status cuda_mark(struct device_queue *base, struct fence **done);
chipd_status cuda_wait(struct device_queue *base, struct fence *fence);
chipd_status cuda_fence_poll(struct device_queue *base, struct fence *fence);
void cuda_fence_destroy(struct device_queue *base, struct fence *fence);
struct command_times cuda_times_take(struct device_queue *base);
CUresult cuda_command_begin(struct cuda_queue *queue);
chipd_status cuda_command_end(struct cuda_queue *queue, CUresult code, struct fence **done,
                              const char *doing);
/* `call` puts one command on the queue's stream. */
#define CUDA_COMMAND(queue, done, doing, call)                                      \
    cuda_command_end(queue,                                                         \
                     (queue)->base.kind == QUEUE_TIMED && cuda_command_begin(queue) \
                         ? CUDA_ERROR_OUT_OF_MEMORY                                 \
                         : (call),                                                  \
                     done, doing)

/* launch.c */
#define MAX_PARAMETER_BYTES 32764
/* A launch as it stands on a tape. Its parameters come right after it, as the driver lays them out.
 */
struct cuda_call {
    unsigned groups[3], block[3], shared_bytes, parameter_bytes;
};
#define CUDA_PARAMETERS(call, size)                                                              \
    {                                                                                            \
        CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)((call) + 1), CU_LAUNCH_PARAM_BUFFER_SIZE, size, \
            CU_LAUNCH_PARAM_END                                                                  \
    }
/* On the queue's tape if it has one, else on its stream. */
chipd_status cuda_start(struct cuda_queue *queue, CUfunction function, const struct cuda_call *call,
                        struct fence **done);
chipd_status cuda_launch(struct device_queue *base, struct device_kernel *compiled,
                         const struct device_launch *launch);

/* graph.c */
chipd_status cuda_graph_create(struct device *base, const struct tape *tape,
                               struct device_graph **out);
chipd_status cuda_graph_patch(struct device *base, struct device_graph *graph,
                              const struct tape *tape, uint32_t index);
chipd_status cuda_graph_launch(struct device_queue *base, struct device_graph *graph);
void cuda_graph_destroy(struct device *base, struct device_graph *graph);
chipd_status cuda_tape_play(struct device_queue *base, const struct tape *tape);

/* builtins.c. The first is a copy as a kernel, or with a `from` of 0 a fill. */
chipd_status cuda_move(struct cuda_queue *queue, CUdeviceptr to, CUdeviceptr from, uint64_t size,
                       const void *pattern, size_t pattern_size);
chipd_status cuda_load_builtins(struct device *base);
chipd_status cuda_convert(struct device_queue *base, struct device_memory *to,
                          struct device_memory *from, const struct copy_plan *plan);
