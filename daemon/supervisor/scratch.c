#include "daemon/supervisor/scratch.h"

#include "core/error.h"
#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <sodium/crypto_hash_sha256.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Sets of caches at rest, for each user. The one used longest ago makes room. */
#define MAX_SETS 32
/* What is removed without a thread. */
#define FEW_FILES 64

#define PATH(...) path_in(TEXT_ON_STACK(PATH_MAX), __VA_ARGS__)

static char *path_in(struct text text, const char *folder, const char *name) {
    text_add(&text, "%s/%s", folder, name);
    return text.buffer;
}

static _Thread_local size_t removals_left;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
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

static const char *numbered(struct text text, const char *stem, int number) {
    text_add(&text, "%s.%d", stem, number);
    return text.buffer;
}

void scratch_borrow_caches(const struct scratch *scratch, const char *user, const char *label,
                           const char *device) {
    char *root = dirname(PATH(scratch->path, ""));
    if (strcmp(strrchr(root, '/'), "/scratch") != 0)
        return;
    struct text key = TEXT_ON_STACK(4 * CHIPD_MAX_NAME), stem = TEXT_ON_STACK(PATH_MAX);
    uint8_t hash[crypto_hash_sha256_BYTES];
    text_add(&key, "%s\n%s", label, device);
    crypto_hash_sha256(hash, (const uint8_t *)key.buffer, strlen(key.buffer));
    text_add(&stem, "%s/tenants", dirname(root));
    mkdir(stem.buffer, 0700);
    text_add(&stem, "/%s", user);
    mkdir(stem.buffer, 0700);
    for (size_t i = 0; i < sizeof hash / 2; i++)
        text_add(&stem, "%s%02x", i ? "" : "/", hash[i]);
    /* Beside the executor's home, and so out of its reach. */
    if (symlink(stem.buffer, PATH(scratch->path, "lender")))
        return;
    const char *cache = PATH(scratch->home, "cache"), *borrowed = PATH(scratch->path, "borrowed");
    for (int number = 0; number < MAX_SETS; number++) {
        if (rename(numbered(TEXT_ON_STACK(PATH_MAX), stem.buffer, number), borrowed) == 0) {
            rename(cache, PATH(scratch->path, "unused"));
            rename(borrowed, cache);
            return;
        }
    }
}

static void make_room(const struct scratch *scratch, const char *folder) {
    DIR *sets = opendir(folder);
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = INT64_MAX;
    size_t count = 0;
    struct stat facts;
    for (struct dirent *set; sets && (set = readdir(sets));) {
        if (*set->d_name == '.' || fstatat(dirfd(sets), set->d_name, &facts, AT_SYMLINK_NOFOLLOW))
            continue;
        count++;
        /* Moving it back has set this time. */
        if (facts.st_ctime < oldest_time)
            snprintf(oldest, sizeof oldest, "%s", set->d_name);
        oldest_time = facts.st_ctime < oldest_time ? facts.st_ctime : oldest_time;
    }
    if (sets)
        closedir(sets);
    if (count >= MAX_SETS)
        rename(PATH(folder, oldest), PATH(scratch->path, "evicted"));
}

void scratch_return_caches(const struct scratch *scratch) {
    char stem[PATH_MAX] = "";
    const char *lender = PATH(scratch->path, "lender"), *cache = PATH(scratch->path, "home/cache");
    struct stat facts;
    if (readlink(lender, stem, sizeof stem - 1) <= 0 || unlink(lender) || lstat(cache, &facts) ||
        !S_ISDIR(facts.st_mode))
        return;
    make_room(scratch, dirname(PATH(stem, "")));
    /* A folder does not replace one that has anything in it. */
    for (int number = 0; number < MAX_SETS; number++)
        if (rename(cache, numbered(TEXT_ON_STACK(PATH_MAX), stem, number)) == 0)
            return;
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
