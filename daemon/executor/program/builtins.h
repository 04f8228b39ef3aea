/* The worker's own kernels. A loader thread compiles each when it is first needed. */
#pragma once

#include "core/base/error.h"
#include "daemon/executor/base/thread_pool.h"
#include "daemon/executor/program/kernel_cache.h"

enum builtin {
    BUILTIN_COPIES, /* all that the device's convert() and locate() need */
    BUILTIN_DIGEST,
    BUILTIN_COUNT
};

struct builtin_load {
    enum {
        BUILTIN_ABSENT,
        BUILTIN_LOADING,
        BUILTIN_LOADED
    } state;
    enum builtin which;
    struct builtins *builtins;
    struct saved_error error;
    struct work_item work;
};

struct builtins {
    struct kernel_cache *kernels;
    struct thread_pool *loaders;
    struct builtin_load loads[BUILTIN_COUNT];
    struct kernel *_Atomic digest; /* once it is loaded, it stays as long as the process */
};

/* builtins_require() returns CHIPD_PENDING until the built-in is loaded. After a failure, the next
 * call tries again. Only the event loop calls it. */
chipd_status builtins_require(struct builtins *builtins, enum builtin which);
/* builtins_load_digest() blocks until `digest` is loaded. It is for every thread but the event
 * loop's. */
chipd_status builtins_load_digest(struct builtins *builtins);
