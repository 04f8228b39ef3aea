/* A kernel is looked for in memory, then on disk, and only then compiled. */
#include "daemon/executor/program/kernel_cache.h"

#include "core/base/error.h"
#include "core/callable/callable.h"
#include "core/callable/selector.h"
#include "core/callable/signature.h"
#include "proto/callable_file.h"

#include <assert.h>

/* Returns the kernel with this hash, which is empty if it is new, or NULL. The caller holds the
 * lock. */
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

/* Replaces the callable with its variant for the device's backend. */
static chipd_status choose_variant(const struct kernel_cache *cache,
                                   const chipd_callable **source) {
    return callable_for_backend(*source, selector_backend(cache->device->info->selector), source);
}

/* Makes a callable of the driver's binary and of all that was learned in compiling it. The caller
 * destroys it. */
static chipd_status make_export(struct kernel_cache *cache, const struct kernel *kernel,
                                const chipd_callable_info *source, chipd_callable **out) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Callable message = CHIPD__CALLABLE__INIT;
    Chipd__Compiled compiled = CHIPD__COMPILED__INIT;
    TRY(cache->device->ops->kernel_export(cache->device, kernel->compiled, &scratch,
                                          (const void **)&message.binary.data,
                                          &message.binary.len));
    TRY(signature_to_message(&scratch, source->signature, &message.signature));
    TRY(signature_to_message(&scratch, kernel->compiled->signature, &compiled.signature));
    compiled.device = (char *)cache->device->identity;
    compiled.prints = kernel->compiled->prints;
    compiled.alignment = kernel->compiled->alignment;
    message.format = CHIPD__FORMAT__FORMAT_DEVICE_BINARY;
    message.name = (char *)source->name;
    message.entry = (char *)kernel->compiled->entry;
    message.options = (char *)source->options;
    message.compiled = &compiled;
    return callable_from_message(&message, out);
}

chipd_status kernel_export(struct kernel_cache *cache, struct kernel *kernel,
                           const chipd_callable *source, const chipd_callable **out) {
    TRY(choose_variant(cache, &source));
    pthread_mutex_lock(&kernel->build_lock);
    chipd_status status = CHIPD_OK;
    if (!kernel->exported)
        status = make_export(cache, kernel, &source->info, &kernel->exported);
    *out = kernel->exported;
    pthread_mutex_unlock(&kernel->build_lock);
    return status;
}

/* Says whether the disk had the kernel. An entry that the driver refuses is as good as none. */
static bool load_from_disk(struct kernel_cache *cache, struct kernel *kernel,
                           const chipd_callable *source) {
    chipd_callable *entry = disk_cache_load(&cache->disk, cache->device->toolchain, source);
    if (entry && entry->compiled &&
        !cache->device->ops->kernel_build(cache->device, entry, &kernel->arena, &kernel->compiled))
        journal_count(&cache->journal->cache_hits, 1);
    chipd_callable_destroy(entry);
    return kernel->compiled != NULL;
}

/* Loads the kernel from disk, or else compiles it and stores it there. */
static chipd_status compile(struct kernel_cache *cache, struct kernel *kernel,
                            const chipd_callable *source) {
    bool may_cache = cache->disk.folder >= 0 && source->info.format != CHIPD_DEVICE_BINARY &&
                     source->info.format != CHIPD_CUDA_BINARY;
    if (may_cache && load_from_disk(cache, kernel, source))
        return CHIPD_OK;
    journal_count(&cache->journal->compilations, 1);
    TRY(cache->device->ops->kernel_build(cache->device, source, &kernel->arena, &kernel->compiled));
    chipd_callable *entry = NULL;
    if (may_cache && !kernel->compiled->is_slow_to_export &&
        !make_export(cache, kernel, &source->info, &entry))
        disk_cache_store(&cache->disk, cache->device->toolchain, source, entry);
    chipd_callable_destroy(entry);
    return CHIPD_OK;
}

/* Completes the kernel, where an earlier attempt may have left off. The caller holds its build
 * lock. */
static chipd_status build(struct kernel_cache *cache, struct kernel *kernel,
                          const chipd_callable *source) {
    if (!kernel->compiled)
        TRY(compile(cache, kernel, source));
    if (source->info.signature)
        return signature_merge(&kernel->arena, kernel->compiled->signature, source->info.signature,
                               &kernel->signature);
    kernel->signature = kernel->compiled->signature;
    return CHIPD_OK;
}

chipd_status kernel_cache_get(struct kernel_cache *cache, const chipd_callable *source,
                              struct kernel **out) {
    TRY(choose_variant(cache, &source));
    pthread_mutex_lock(&cache->lock);
    struct kernel *kernel = find_or_add(cache, source->info.hash);
    if (kernel)
        kernel->references++;
    pthread_mutex_unlock(&cache->lock);
    if (!kernel)
        return FAIL_NO_MEMORY();

    pthread_mutex_lock(&kernel->build_lock);
    chipd_status status = kernel->signature ? CHIPD_OK : build(cache, kernel, source);
    pthread_mutex_unlock(&kernel->build_lock);
    if (status)
        kernel_unref(cache, kernel);
    else
        *out = kernel;
    return status;
}

static void kernel_destroy(struct kernel_cache *cache, struct kernel *kernel) {
    cache->device->ops->kernel_destroy(cache->device, kernel->compiled);
    chipd_callable_destroy(kernel->exported);
    arena_release(&kernel->arena);
    pthread_mutex_destroy(&kernel->build_lock);
    free(kernel);
}

void kernel_unref(struct kernel_cache *cache, struct kernel *kernel) {
    if (!kernel)
        return;
    pthread_mutex_lock(&cache->lock);
    assert(kernel->references > 0);
    kernel->references--;
    bool is_last = kernel->references == 0;
    if (is_last && map_get(&cache->kernels, hash_key(kernel->hash)) == kernel)
        map_remove(&cache->kernels, hash_key(kernel->hash));
    pthread_mutex_unlock(&cache->lock);
    if (is_last)
        kernel_destroy(cache, kernel);
}
