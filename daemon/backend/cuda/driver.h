/* NVIDIA's driver, which is loaded at run time, and the list of its devices. */
#pragma once

#include "core/base/error.h"
#include "daemon/backend/backend.h"

#include <cuda.h>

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

/* The driver's functions. Any thread may call them once cuda_list() has succeeded. */
extern struct cuda_driver {
#define DECLARE(name) __typeof__(&(name)) name; // NOLINT(bugprone-macro-parentheses): a name
    EACH_DRIVER_CALL(DECLARE)
#undef DECLARE
} cu;

/* Each entry of cuda_list() is the first member of one of these. */
struct cuda_listing {
    chipd_device_info info;
    CUdevice id;
};

/* cuda_list() loads the driver, and describes its devices in the arena. It blocks. */
chipd_status cuda_list(struct arena *arena, struct device_list *out);

/* cuda_failure() sets the thread's error from a code of the driver. It returns `status`, or
 * CHIPD_ERR_NO_MEMORY if the driver has run out of memory. */
chipd_status cuda_failure(chipd_status status, CUresult code, const char *doing);
/* CUDA_TRY() returns cuda_failure() from the calling function if the driver's call fails. */
#define CUDA_TRY(status, doing, call)                      \
    do {                                                   \
        CUresult cuda_code = (call);                       \
        if (cuda_code)                                     \
            return cuda_failure(status, cuda_code, doing); \
    } while (0)
