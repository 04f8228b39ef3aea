/* Making, locking and removing executors' scratch folders. */
#include "daemon/supervisor/process/scratch.h"

#include "core/base/error.h"
#include "daemon/supervisor/base/path.h"
#include "daemon/supervisor/process/tenant_caches.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* The loop removes up to this many files itself, and leaves the rest to a thread. */
#define FEW_FILES 64

/* nftw() passes no context to its callback. */
static _Thread_local size_t removals_left;

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place) {
    (void)file, (void)kind, (void)place;
    remove(path);
    removals_left--;
    return removals_left == 0;
}

/* Removes up to `max_files` of a tree, and returns false if it had to stop for that limit. */
static bool remove_tree(const char *path, size_t max_files) {
    removals_left = max_files;
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) <= 0;
}

static void remove_on_thread(uv_work_t *work) {
    remove_tree(work->data, SIZE_MAX);
}

static void finish_removing(uv_work_t *work, int status) {
    (void)status;
    free(work->data);
    free(work);
}

void scratch_destroy(struct scratch *scratch, uv_loop_t *loop) {
    if (!scratch->path)
        return;
    uv_work_t *work = remove_tree(scratch->path, FEW_FILES) ? NULL : calloc(1, sizeof *work);
    if (work) {
        work->data = scratch->path;
        uv_queue_work(loop, work, remove_on_thread, finish_removing);
    } else {
        free(scratch->path);
    }
    free(scratch->home);
    close_fd(&scratch->lock_fd);
    *scratch = (struct scratch){NULL};
}

/* Takes the folder for `scratch`, unless another worker has it. */
static bool lock_folder(struct scratch *scratch, const char *path) {
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB))
        return false;
    scratch->path = strdup(path);
    if (!scratch->path)
        return false;
    scratch->lock_fd = take_fd(&fd);
    return true;
}

static bool make_home(struct scratch *scratch) {
    scratch->home = strdup(PATH(scratch->path, "home"));
    return scratch->home && mkdir(scratch->home, 0700) == 0 &&
           mkdir(PATH(scratch->home, "tmp"), 0700) == 0 &&
           mkdir(PATH(scratch->home, "cache"), 0700) == 0;
}

/* Makes a folder from a template for mkdtemp(). After a failure, errno says why. */
static bool create_from(struct scratch *scratch, char *template) {
    if (!mkdtemp(template))
        return false;
    *scratch = (struct scratch){NULL};
    if (lock_folder(scratch, template) && make_home(scratch))
        return true;
    int cause = errno;
    remove_tree(template, FEW_FILES);
    scratch_destroy(scratch, NULL);
    errno = cause;
    return false;
}

chipd_status scratch_create(struct scratch *scratch, const char *cache_folder) {
    if (cache_folder) {
        mkdir(cache_folder, 0700);
        mkdir(PATH(cache_folder, "scratch"), 0700);
        if (create_from(scratch, PATH(cache_folder, "scratch/XXXXXX")))
            return CHIPD_OK;
    }
    const char *temporary = getenv("TMPDIR");
    if (!temporary || *temporary != '/')
        temporary = "/tmp";
    if (create_from(scratch, PATH(temporary, "chipd-scratch-XXXXXX")))
        return CHIPD_OK;
    return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make an executor's folder in %s", temporary);
}

void scratch_sweep(uv_loop_t *loop, const char *cache_folder) {
    if (!cache_folder)
        return;
    const char *parent = PATH(cache_folder, "scratch");
    DIR *folders = opendir(parent);
    if (!folders)
        return;
    for (struct dirent *found = readdir(folders); found; found = readdir(folders)) {
        const char *path = PATH(parent, found->d_name);
        struct scratch left = {NULL};
        /* A folder without a home has yet to be locked by the worker that is making it. */
        if (strlen(found->d_name) != strlen("XXXXXX") || access(PATH(path, "home/tmp"), F_OK) ||
            !lock_folder(&left, path))
            continue;
        tenant_caches_move_out(left.path);
        scratch_destroy(&left, loop);
    }
    closedir(folders);
}
