/* The worker's own kernels, compiled on a thread when they are first needed. Dispatch loop only. */
#pragma once

#include "core/error.h"
#include "daemon/executor/base/thread_pool.h"

struct executor;

enum builtin {
    BUILTIN_COPIES, /* all that the device's convert() and locate() need */
    BUILTIN_DIGEST,
    BUILTIN_COUNT
};

/* Zeroed, none is loaded. */
struct builtins {
    struct builtin_load {
        enum {
            BUILTIN_ABSENT,
            BUILTIN_LOADING,
            BUILTIN_LOADED
        } state;
        enum builtin which;
        struct executor *executor;
        struct saved_error error;
        struct errand errand;
    } loads[BUILTIN_COUNT];
    struct kernel *digest; /* it stays as long as the executor */
};

/* builtins_require() returns CHIPD_PENDING until the built-in is loaded. After a failure, the next
 * call tries again. */
chipd_status builtins_require(struct executor *executor, enum builtin which);
