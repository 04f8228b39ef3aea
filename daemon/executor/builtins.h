/* The worker's own kernels, compiled on a thread when they are first needed. Dispatch loop only. */
#pragma once

#include "core/error.h"
#include "daemon/executor/threads.h"

struct executor;

/* Zeroed, they are not loaded. */
struct builtins {
    bool loaded, loading;
    struct saved_error error;
    struct errand errand;
};

/* CHIPD_PENDING until they are there. After a failure, the next call tries again. */
chipd_status builtins_require(struct executor *executor);
