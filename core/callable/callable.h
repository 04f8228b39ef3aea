/* A callable in memory. It is immutable, so any thread may read it. proto/callable_file.c makes
 * them. */
#pragma once

#include "core/base/arena.h"
#include "core/callable/kernel_traits.h"

#include <chipd/chipd.h>

#include <string.h>

struct chipd_callable {
    chipd_callable_info info;
    const chipd_signature *compiled; /* of a device binary whose source is known; else NULL */
    struct kernel_traits traits;     /* likewise */
    struct arena arena; /* holds all that `info` points to, except the children's kernels */
};

static inline bool callable_is_composite(const chipd_callable *callable) {
    return callable->info.format == CHIPD_SHARED_OBJECT;
}

/* In what a binary that CUDA's backend has made is for. */
#define WITH_CUDA_DRIVER " with CUDA driver "

/* Of a kernel, leaving its alternative aside. */
const char *callable_own_backend(const chipd_callable *kernel);
/* The kernel or its alternative, or an error that says how to get the right worker. */
chipd_status callable_for_backend(const chipd_callable *kernel, const char *backend,
                                  const chipd_callable **out);
/* Refuses a device binary that is for another. */
chipd_status callable_check_device(const chipd_callable *kernel, const char *identity);
/* What messages call it. */
const char *callable_label(const chipd_callable *callable);
/* The index of the child in `info.children`, or an error that lists the ids. */
chipd_status callable_find_child(const chipd_callable *callable, int32_t id, size_t *index);
/* The error for a name that so many children have, and not one. */
chipd_status callable_report_name(const chipd_callable *callable, const char *name,
                                  size_t children);

/* The index of the kernel that `entry` names, or of the only one if that is "". */
chipd_status callable_choose_entry(const char *const *names, size_t count, const char *entry,
                                   size_t *index);

/* A key for tables of callables. Two hashes may share one, so compare the whole hash too. */
static inline uint64_t hash_key(const uint8_t hash[CHIPD_HASH_BYTES]) {
    uint64_t key;
    memcpy(&key, hash, sizeof key);
    return key;
}

static inline bool hash_equal(const uint8_t *a, const uint8_t *b) {
    return memcmp(a, b, CHIPD_HASH_BYTES) == 0;
}

/* For "%016" PRIx64: the start of the hash as it is printed in full elsewhere. */
static inline uint64_t hash_prefix(const uint8_t hash[CHIPD_HASH_BYTES]) {
    return __builtin_bswap64(hash_key(hash));
}
