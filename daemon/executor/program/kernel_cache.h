/* Compiled kernels, by the hash of their callable. A kernel is compiled once, however many
 * composites have it as a child. Any thread may call these functions. */
#pragma once

#include "core/base/list.h"
#include "core/base/map.h"
#include "daemon/backend/backend.h"
#include "daemon/executor/program/disk_cache.h"
#include "daemon/shared/journal.h"

#include <pthread.h>

/* A kernel's users read only its first two fields, which do not change once they have it. */
struct kernel {
    struct device_kernel *compiled;
    const chipd_signature *signature; /* the compiled one and the declared one together */

    uint8_t hash[CHIPD_HASH_BYTES];
    size_t references;          /* guarded by the cache's lock */
    pthread_mutex_t build_lock; /* held while the kernel is compiled or exported */
    chipd_callable *exported;   /* NULL until kernel_export() has made it */
    struct arena arena;         /* holds `compiled` and `signature` */
};

struct kernel_cache {
    struct device *device;
    struct journal *journal; /* where compilations and hits are counted */
    struct disk_cache disk;
    pthread_mutex_t lock; /* guards the map; it is never held while compiling */
    struct map kernels;   /* by hash_key() */
};

/* kernel_cache_get() returns a reference to the callable's kernel for this backend, which the
 * caller gives to kernel_unref(). It blocks while it loads or compiles the kernel, or while another
 * thread does. */
chipd_status kernel_cache_get(struct kernel_cache *cache, const chipd_callable *source,
                              struct kernel **out);
/* kernel_export() lends a callable like `source` with the device's binary, which lasts as long as
 * the kernel. The first call may block while the driver makes the binary. */
chipd_status kernel_export(struct kernel_cache *cache, struct kernel *kernel,
                           const chipd_callable *source, const chipd_callable **out);
/* kernel_unref() drops a reference, and destroys the kernel with the last one. It accepts NULL.
 */
void kernel_unref(struct kernel_cache *cache, struct kernel *kernel);
