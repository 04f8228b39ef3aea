/* Compiled kernels, by the hash of their callable. A kernel is compiled once, however many
 * composites have it as a child. Any thread. */
#pragma once

#include "core/base/list.h"
#include "core/base/map.h"
#include "daemon/backend/backend.h"
#include "daemon/executor/program/disk_cache.h"
#include "daemon/shared/journal.h"

#include <pthread.h>

struct kernel {
    struct device_kernel *compiled;
    const chipd_signature *signature; /* the compiled one and the declared one together */

    uint8_t hash[CHIPD_HASH_BYTES];
    size_t references;          /* under the cache's lock */
    pthread_mutex_t build_lock; /* held while compiling */
    chipd_callable *exported;   /* under that too */
    struct arena arena;
};

struct kernel_cache {
    struct device *device;
    struct journal *journal;
    struct disk_cache disk;
    pthread_mutex_t lock;
    struct map kernels; /* by hash_key() */
};

/* Compiles the kernel, or waits for the thread that is compiling it. */
chipd_status kernel_acquire(struct kernel_cache *cache, const chipd_callable *source,
                            struct kernel **out);
/* A callable like `source` with the device's binary, which lasts as long as the kernel. */
chipd_status kernel_export(struct kernel_cache *cache, struct kernel *kernel,
                           const chipd_callable *source, const chipd_callable **out);
/* Accepts NULL. */
void kernel_release(struct kernel_cache *cache, struct kernel *kernel);
