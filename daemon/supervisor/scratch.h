/* An executor's scratch folder, and the caches that are lent to it.
 *
 * A spare is confined to its folder before anyone knows its tenant. So the tenant's caches, chipd's
 * own and the driver's, are moved in when it is assigned and moved back when it ends. Executors of
 * several workers that run at once each get a set of their own, which starts with links to the
 * other's kernels. The supervisor never reads what is in them.
 *
 *     CACHE/scratch/XXXXXX/home/{tmp,cache}    in use, under a lock on XXXXXX
 *     CACHE/tenants/USER/HASH.N                at rest; USER is a uid or a hash
 */
#pragma once

#include "core/base/text.h"

#include <uv.h>

/* It lasts to the end of the enclosing block. */
#define PATH(folder, name) path_in(TEXT_ON_STACK(PATH_MAX), folder, name)

static inline char *path_in(struct text text, const char *folder, const char *name) {
    text_add(&text, "%s/%s", folder, name);
    return text.buffer;
}

struct scratch {
    char *path, *home;
    int lock;
};

/* `cache_folder` may be NULL, and then nothing is kept. */
chipd_status scratch_create(struct scratch *scratch, const char *cache_folder);
/* cache_loan.c. `user` is a user's identity. */
void scratch_borrow_caches(const struct scratch *scratch, const char *user, const char *label,
                           const char *device);
/* Harmless if it has none. */
void scratch_return_caches(const struct scratch *scratch);
/* Harmless on a zeroed one. A large one is removed on a thread. */
void scratch_destroy(struct scratch *scratch, uv_loop_t *loop);
/* Clears up after workers that were killed. */
void scratch_sweep(uv_loop_t *loop, const char *cache_folder);
