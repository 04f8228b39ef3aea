/* The state of the open CUDA device, which all of the backend's modules share. */
#pragma once

#include "daemon/backend/cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>

/* The driver takes at most this many bytes of parameters for a kernel. */
#define MAX_PARAMETER_BYTES 32764
/* This many plain queues get a flag. The fences of further ones are events. */
#define FLAGGED_QUEUES 1024

/* A flag says how many fences a stream has passed. It has the same address on the device. */
struct cuda_flag {
    _Alignas(64) _Atomic uint32_t passed;
};

/* What the times of commands count from. queue.c keeps it. */
struct cuda_clock {
    pthread_mutex_t lock;
    CUstream stream; /* no kernel is ever in the way on it */
    CUevent origin;
    uint64_t origin_at; /* by clock_now() */
    size_t timers;      /* those whose times have yet to be taken */
};

/* The worker's own kernels, each NULL until it is loaded. builtins.c keeps them. */
struct cuda_builtins {
    pthread_mutex_t lock; /* held while one is loaded */
    CUfunction copy_rows, copy_transposed;
    _Atomic(CUfunction) move;
};

struct cuda_device {
    struct device base;
    CUdevice id;
    CUcontext context;
    int architecture; /* such as 90 */
    int max_shared_bytes, max_block[3], max_groups[3];
    CUstream memory_stream;  /* for allocating and freeing; no kernel is ever in the way on it */
    struct cuda_flag *flags; /* pinned; NULL if streams cannot write them */
    atomic_size_t flags_taken;
    struct cuda_clock clock;
    struct cuda_builtins builtins;
};

/* cuda_enter() makes the device's context current on the calling thread, and returns the backend's
 * own struct. Every entry of the backend's table begins with it. */
static inline struct cuda_device *cuda_enter(struct device *base) {
    static _Thread_local bool has_entered;
    struct cuda_device *device = (struct cuda_device *)base;
    if (!has_entered)
        has_entered = cu.cuCtxSetCurrent(device->context) == CUDA_SUCCESS;
    return device;
}
