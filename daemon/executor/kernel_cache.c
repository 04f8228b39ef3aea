#include "daemon/executor/kernel_cache.h"

#include "core/callable.h"
#include "core/error.h"
#include "core/signature.h"

static struct kernel *find_or_add(struct kernel_cache *cache, const uint8_t *hash) {
    struct kernel *known = map_get(&cache->kernels, hash_key(hash));
    if (known && hash_equal(known->hash, hash))
        return known;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return NULL;
    memcpy(kernel->hash, hash, sizeof kernel->hash);
    pthread_mutex_init(&kernel->build_lock, NULL);
    /* A kernel that finds no place in the table works all the same. */
    if (!known)
        map_put(&cache->kernels, hash_key(hash), kernel);
    return kernel;
}

static chipd_status build(struct kernel_cache *cache, struct kernel *kernel,
                          const chipd_callable_info *source) {
    if (!kernel->compiled) {
        journal_count(&cache->journal->compilations, 1);
        TRY(cache->device->ops->kernel_build(cache->device, source, &kernel->arena,
                                             &kernel->compiled));
    }
    if (source->signature)
        return signature_merge(&kernel->arena, kernel->compiled->signature, source->signature,
                               &kernel->signature);
    kernel->signature = kernel->compiled->signature;
    return CHIPD_OK;
}

chipd_status kernel_acquire(struct kernel_cache *cache, const chipd_callable *source,
                            struct kernel **out) {
    pthread_mutex_lock(&cache->lock);
    struct kernel *kernel = find_or_add(cache, source->info.hash);
    if (kernel)
        kernel->references++;
    pthread_mutex_unlock(&cache->lock);
    if (!kernel)
        return FAIL_NO_MEMORY();

    pthread_mutex_lock(&kernel->build_lock);
    chipd_status status = kernel->signature ? CHIPD_OK : build(cache, kernel, &source->info);
    pthread_mutex_unlock(&kernel->build_lock);
    if (status)
        kernel_release(cache, kernel);
    else
        *out = kernel;
    return status;
}

void kernel_release(struct kernel_cache *cache, struct kernel *kernel) {
    if (!kernel)
        return;
    pthread_mutex_lock(&cache->lock);
    bool last = --kernel->references == 0;
    if (last && map_get(&cache->kernels, hash_key(kernel->hash)) == kernel)
        map_remove(&cache->kernels, hash_key(kernel->hash));
    pthread_mutex_unlock(&cache->lock);
    if (!last)
        return;
    cache->device->ops->kernel_destroy(cache->device, kernel->compiled);
    arena_release(&kernel->arena);
    pthread_mutex_destroy(&kernel->build_lock);
    free(kernel);
}
