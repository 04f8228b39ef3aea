/* Moving a tenant's caches into an executor's scratch folder, and back. */
#include "daemon/supervisor/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sodium/crypto_hash_sha256.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Sets of caches at rest, for each user. The one used longest ago makes room. */
#define MAX_SETS 32
#define MAX_LINKED_KERNELS 2048

/* An executor may have put a link in place of either folder. */
static int open_kernels(const char *scratch) {
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    CLEANUP(close_fd) int cache = open(PATH(scratch, "home/cache"), flags);
    return openat(cache, "kernels", flags);
}

/* An entry is replaced and never changed, so two sets can share it. */
static void link_kernels(const struct scratch *scratch, const char *other) {
    mkdir(PATH(scratch->home, "cache/kernels"), 0700);
    CLEANUP(close_fd) int to = open_kernels(scratch->path);
    int from = open_kernels(other);
    DIR *entries = fdopendir(from);
    const struct dirent *entry;
    for (int i = 0; entries && i < MAX_LINKED_KERNELS && (entry = readdir(entries)); i++)
        linkat(from, entry->d_name, to, entry->d_name, 0);
    if (entries)
        closedir(entries);
    else
        close_fd(&from);
}

static void link_to_set_in_use(const struct scratch *scratch, const char *stem) {
    const char *parent = dirname(PATH(scratch->path, ""));
    DIR *folders = opendir(parent);
    for (struct dirent *found; folders && (found = readdir(folders));) {
        const char *other = PATH(parent, found->d_name);
        char lender[PATH_MAX] = "";
        if (strcmp(other, scratch->path) != 0 &&
            readlink(PATH(other, "lender"), lender, sizeof lender - 1) > 0 &&
            strcmp(lender, stem) == 0)
            link_kernels(scratch, other);
    }
    if (folders)
        closedir(folders);
}

static const char *numbered(struct text text, const char *stem, int number) {
    text_add(&text, "%s.%d", stem, number);
    return text.buffer;
}

static void add_hashed_part(struct text *path, const char *key) {
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)key, strlen(key));
    for (size_t i = 0; i < sizeof hash / 2; i++)
        text_add(path, "%s%02x", i ? "" : "/", hash[i]);
}

void scratch_borrow_caches(const struct scratch *scratch, const char *user, const char *label,
                           const char *device) {
    char *root = dirname(PATH(scratch->path, ""));
    if (strcmp(strrchr(root, '/'), "/scratch") != 0)
        return;
    struct text key = TEXT_ON_STACK(4 * CHIPD_MAX_NAME), stem = TEXT_ON_STACK(PATH_MAX);
    text_add(&key, "%s\n%s", label, device);
    text_add(&stem, "%s/tenants", dirname(root));
    mkdir(stem.buffer, 0700);
    text_add(&stem, "/%s", user);
    mkdir(stem.buffer, 0700);
    add_hashed_part(&stem, key.buffer);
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
    link_to_set_in_use(scratch, stem.buffer);
}

static void make_room(const struct scratch *scratch, const char *folder) {
    DIR *sets = opendir(folder);
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = INT64_MAX;
    size_t count = 0;
    struct stat file;
    for (struct dirent *set; sets && (set = readdir(sets));) {
        if (*set->d_name == '.' || fstatat(dirfd(sets), set->d_name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        count++;
        /* Moving it back has set this time. */
        if (file.st_ctime < oldest_time)
            snprintf(oldest, sizeof oldest, "%s", set->d_name);
        oldest_time = file.st_ctime < oldest_time ? file.st_ctime : oldest_time;
    }
    if (sets)
        closedir(sets);
    if (count >= MAX_SETS)
        rename(PATH(folder, oldest), PATH(scratch->path, "evicted"));
}

void scratch_return_caches(const struct scratch *scratch) {
    char stem[PATH_MAX] = "";
    const char *lender = PATH(scratch->path, "lender"), *cache = PATH(scratch->path, "home/cache");
    struct stat file;
    if (readlink(lender, stem, sizeof stem - 1) <= 0 || unlink(lender) || lstat(cache, &file) ||
        !S_ISDIR(file.st_mode))
        return;
    make_room(scratch, dirname(PATH(stem, "")));
    /* A folder does not replace one that has anything in it. */
    for (int number = 0; number < MAX_SETS; number++)
        if (rename(cache, numbered(TEXT_ON_STACK(PATH_MAX), stem, number)) == 0)
            return;
}
