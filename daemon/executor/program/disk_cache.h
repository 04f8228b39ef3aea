/* Compiled kernels on disk, for later executors. An entry is a callable file with a device binary,
 * so it has a checksum. A cache that cannot be used is no error. Any thread may load and store, and
 * both block on the disk. */
#pragma once

#include <chipd/chipd.h>

struct disk_cache {
    int folder;                     /* a descriptor, or -1 if there is no cache */
    uint64_t limit;                 /* on the bytes of all entries together */
    uint8_t salt[CHIPD_HASH_BYTES]; /* a digest of all else that a callable's binary depends on */
};

/* disk_cache_open() opens the folder "kernels" in $XDG_CACHE_HOME, where the supervisor has put the
 * tenant's caches. `device` is the device's identity. A limit of 0 turns the cache off. */
void disk_cache_open(struct disk_cache *cache, const char *device, uint64_t limit);
/* disk_cache_load() returns the entry for `source`, which the caller destroys. It returns NULL if
 * there is no entry, or a damaged one. `toolchain` is that of struct device. */
chipd_callable *disk_cache_load(const struct disk_cache *cache, const char *toolchain,
                                const chipd_callable *source);
/* disk_cache_store() writes `compiled` as the entry for `source`. It makes room by removing the
 * entries that were used longest ago. */
void disk_cache_store(const struct disk_cache *cache, const char *toolchain,
                      const chipd_callable *source, const chipd_callable *compiled);
