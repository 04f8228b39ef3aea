/* A callable in memory. It is immutable, so any thread may read it. Only proto/callable_file.c
 * makes one. */
#pragma once

#include "core/base/arena.h"
#include "core/callable/kernel_traits.h"

#include <chipd/chipd.h>

#include <string.h>

struct chipd_callable {
    chipd_callable_info info;
    /* This is what the source of a device binary revealed. It is NULL for any other callable. */
    const chipd_signature *compiled;
    struct kernel_traits traits; /* valid for a device binary, as `compiled` is */
    struct arena arena; /* holds all that `info` points to, except the children's kernels */
};

/* callable_is_composite() says whether the callable is an orchestration with children, and not a
 * kernel. */
static inline bool callable_is_composite(const chipd_callable *callable) {
    return callable->info.format == CHIPD_SHARED_OBJECT;
}

/* The `device` of a binary that the CUDA backend has compiled contains this text. */
#define WITH_CUDA_DRIVER " with CUDA driver "

/* callable_own_backend() returns "opencl" or "cuda" for a kernel, whatever its alternative is
 * for. */
const char *callable_own_backend(const chipd_callable *kernel);
/* callable_for_backend() gives the kernel or its alternative, whichever is for this backend. The
 * error says how to get the right worker. */
chipd_status callable_for_backend(const chipd_callable *kernel, const char *backend,
                                  const chipd_callable **out);
/* callable_check_device() refuses a device binary that was compiled for another device or driver
 * than `identity`. */
chipd_status callable_check_device(const chipd_callable *kernel, const char *identity);
/* callable_label() returns what messages call the callable: its name, else its entry, else
 * "kernel". */
const char *callable_label(const chipd_callable *callable);
/* callable_find_child() gives the index in `info.children` of the child with this id. The error
 * lists the ids. */
chipd_status callable_find_child(const chipd_callable *callable, int32_t id, size_t *index);
/* callable_report_name() returns the error for a name that does not pick exactly one child.
 * `children` is how many have the name. */
chipd_status callable_report_name(const chipd_callable *callable, const char *name,
                                  size_t children);

/* callable_choose_entry() gives the index of the kernel that `entry` names, or of the only one if
 * `entry` is "". The error lists the names. */
chipd_status callable_choose_entry(const char *const *names, size_t count, const char *entry,
                                   size_t *index);

/* hash_key() returns a key for tables of callables. Two hashes may share a key, so compare the
 * whole hash too. */
static inline uint64_t hash_key(const uint8_t hash[CHIPD_HASH_BYTES]) {
    uint64_t key;
    memcpy(&key, hash, sizeof key);
    return key;
}

/* hash_equal() says whether two hashes are the same. */
static inline bool hash_equal(const uint8_t *a, const uint8_t *b) {
    return memcmp(a, b, CHIPD_HASH_BYTES) == 0;
}

/* hash_prefix() returns the start of a hash, such that "%016" PRIx64 prints its first bytes in
 * order. */
static inline uint64_t hash_prefix(const uint8_t hash[CHIPD_HASH_BYTES]) {
    return __builtin_bswap64(hash_key(hash));
}
