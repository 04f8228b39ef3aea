#include "daemon/supervisor/scratch.h"

#include "core/base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* What is removed without a thread. */
#define FEW_FILES 64

static _Thread_local size_t removals_left;

static int remove_entry(const char *path, const struct stat *metadata, int kind,
                        struct FTW *place) {
    (void)metadata, (void)kind, (void)place;
    remove(path);
    return !--removals_left;
}

/* False if there are more files than that. */
static bool remove_tree(const char *path, size_t most) {
    removals_left = most;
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
    close_fd(&scratch->lock);
    *scratch = (struct scratch){NULL};
}

static bool lock(struct scratch *scratch, const char *path) {
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) || !(scratch->path = strdup(path)))
        return false;
    scratch->lock = take_fd(&fd);
    return true;
}

static bool create_from(struct scratch *scratch, char *template) {
    if (!mkdtemp(template))
        return false;
    *scratch = (struct scratch){NULL};
    if (lock(scratch, template) && (scratch->home = strdup(PATH(template, "home"))) &&
        !mkdir(scratch->home, 0700) && !mkdir(PATH(scratch->home, "tmp"), 0700) &&
        !mkdir(PATH(scratch->home, "cache"), 0700))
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
    }
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary == '/' ? temporary : "/tmp";
    if ((cache_folder && create_from(scratch, PATH(cache_folder, "scratch/XXXXXX"))) ||
        create_from(scratch, PATH(temporary, "chipd-scratch-XXXXXX")))
        return CHIPD_OK;
    return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make an executor's folder in %s", temporary);
}

void scratch_sweep(uv_loop_t *loop, const char *cache_folder) {
    const char *parent = PATH(cache_folder ? cache_folder : "", "scratch");
    DIR *folders = cache_folder ? opendir(parent) : NULL;
    for (struct dirent *found; folders && (found = readdir(folders));) {
        const char *path = PATH(parent, found->d_name);
        struct scratch left = {NULL};
        /* One without a home has yet to be locked by the worker that is making it. */
        if (strlen(found->d_name) != strlen("XXXXXX") || access(PATH(path, "home/tmp"), F_OK) ||
            !lock(&left, path))
            continue;
        scratch_return_caches(&left);
        scratch_destroy(&left, loop);
    }
    if (folders)
        closedir(folders);
}
