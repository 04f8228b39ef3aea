/* Compiled kernels on disk, for later executors. An entry is a callable file with a device binary,
 * so it has a checksum. A cache that cannot be used is no error. Any thread. */
#pragma once

#include <chipd/chipd.h>

struct disk_cache {
    int folder; /* or -1 */
    uint64_t limit;
    uint8_t salt[CHIPD_HASH_BYTES]; /* a digest of all else that a callable's binary depends on */
};

/* In $XDG_CACHE_HOME, where the supervisor has put the tenant's caches. */
void disk_cache_open(struct disk_cache *cache, const char *device, uint64_t limit);
/* disk_cache_load() returns NULL if there is no entry, or a damaged one. `toolchain` is that of
 * struct device. */
chipd_callable *disk_cache_load(const struct disk_cache *cache, const char *toolchain,
                                const chipd_callable *source);
/* The entries that were used longest ago make room. */
void disk_cache_store(const struct disk_cache *cache, const char *toolchain,
                      const chipd_callable *source, const chipd_callable *compiled);
