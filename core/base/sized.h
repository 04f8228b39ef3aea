/* Reading a caller's struct that starts with its own size, and may be older or newer than ours. */
#pragma once

#include "core/base/error.h"

#include <string.h>

/* sized_read() copies the caller's struct into ours. Fields that the caller's lacks become zero,
 * and NULL gives all zeros. It refuses a newer field that is set, since that would be ignored.
 * `type` names the struct in messages. */
static inline chipd_status sized_read(void *ours, size_t our_size, const void *theirs,
                                      const char *type) {
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    if (theirs && (their_size < sizeof(size_t) || their_size > 4 * KIB))
        return FAIL(CHIPD_ERR_ARGUMENT, "set the field `size` of a %s to its sizeof", type);
    /* The analyzer cannot read a struct as bytes. */
    for (size_t at = our_size; at < their_size; at++)
        if (((const char *)theirs)[at]) // NOLINT(clang-analyzer-core.uninitialized.Branch)
            return FAIL(CHIPD_ERR_UNSUPPORTED,
                        "the %s sets a field that libchipd " CHIPD_VERSION " lacks", type);
    memset(ours, 0, our_size);
    if (theirs)
        memcpy(ours, theirs, min_u64(our_size, their_size));
    return CHIPD_OK;
}

/* SIZED_READ() is sized_read() with the size and the name of a type. */
#define SIZED_READ(type, ours, theirs) sized_read(ours, sizeof(type), theirs, #type)
