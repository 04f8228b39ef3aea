/* An executor's scratch folder, CACHE/scratch/XXXXXX. The executor may write only to `home` inside
 * it, which holds `tmp` and `cache`. The supervisor keeps a lock on the folder while it is in
 * use. */
#pragma once

#include <chipd/types.h>

#include <uv.h>

struct scratch {
    char *path; /* It is NULL unless the folder exists. */
    char *home;
    int lock_fd;
};

/* scratch_create() makes and locks a folder. If `cache_folder` is NULL or cannot be used, the
 * folder lies in $TMPDIR, and the executor's caches are not kept. */
chipd_status scratch_create(struct scratch *scratch, const char *cache_folder);

/* scratch_destroy() removes the folder, on one of libuv's threads if it holds many files. It
 * accepts a zeroed struct. */
void scratch_destroy(struct scratch *scratch, uv_loop_t *loop);

/* scratch_sweep() removes the folders that killed workers have left, and saves the caches in them.
 * `cache_folder` may be NULL. */
void scratch_sweep(uv_loop_t *loop, const char *cache_folder);
