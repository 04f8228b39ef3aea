/* Moving a tenant's caches into an executor's scratch folder, and back. A "stem" is the path of a
 * set at rest without its number. */
#include "daemon/supervisor/process/tenant_caches.h"

#include "daemon/supervisor/base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium/crypto_hash_sha256.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A user has at most this many sets at rest. The one that was used longest ago makes room. */
#define MAX_SETS 32
#define MAX_LINKED_KERNELS 2048

/* Follows no links, since an executor may have put one in place of either folder. */
static int open_kernels(const char *scratch) {
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    CLEANUP(close_fd) int cache = open(PATH(scratch, "home/cache"), flags);
    return openat(cache, "kernels", flags);
}

/* Two sets can share a kernel's file, because such a file is replaced and never changed. */
static void link_kernels(const char *scratch, const char *other_scratch) {
    mkdir(PATH(scratch, "home/cache/kernels"), 0700);
    CLEANUP(close_fd) int to = open_kernels(scratch);
    int from = open_kernels(other_scratch);
    DIR *entries = fdopendir(from);
    if (!entries) {
        close_fd(&from);
        return;
    }
    for (int i = 0; i < MAX_LINKED_KERNELS; i++) {
        const struct dirent *entry = readdir(entries);
        if (!entry)
            break;
        linkat(from, entry->d_name, to, entry->d_name, 0);
    }
    closedir(entries);
}

/* Reads the stem of the set that a scratch folder holds. Returns false if it holds none. */
static bool read_stem(const char *scratch, char stem[PATH_MAX]) {
    ssize_t length = readlink(PATH(scratch, "lender"), stem, PATH_MAX - 1);
    if (length <= 0)
        return false;
    stem[length] = '\0';
    return true;
}

static void link_to_sets_in_use(const char *scratch, const char *stem) {
    const char *parent = PATH_PARENT(scratch);
    DIR *folders = opendir(parent);
    if (!folders)
        return;
    for (struct dirent *found = readdir(folders); found; found = readdir(folders)) {
        const char *other = PATH(parent, found->d_name);
        char other_stem[PATH_MAX];
        if (strcmp(other, scratch) != 0 && read_stem(other, other_stem) &&
            strcmp(other_stem, stem) == 0)
            link_kernels(scratch, other);
    }
    closedir(folders);
}

static const char *set_path(struct text text, const char *stem, int number) {
    text_add(&text, "%s.%d", stem, number);
    return text.buffer;
}

static void add_hashed_part(struct text *path, const char *key) {
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)key, strlen(key));
    text_add(path, "/");
    for (size_t i = 0; i < sizeof hash / 2; i++)
        text_add(path, "%02x", hash[i]);
}

void tenant_caches_move_in(const char *scratch, const char *user, const char *label,
                           const char *device) {
    char *parent = PATH_PARENT(scratch);
    bool is_in_cache_folder = strcmp(strrchr(parent, '/'), "/scratch") == 0;
    if (!is_in_cache_folder)
        return;
    struct text key = TEXT_ON_STACK(4 * CHIPD_MAX_NAME), stem = TEXT_ON_STACK(PATH_MAX);
    text_add(&key, "%s\n%s", label, device);
    text_add(&stem, "%s/tenants", dirname(parent));
    mkdir(stem.buffer, 0700);
    text_add(&stem, "/%s", user);
    mkdir(stem.buffer, 0700);
    add_hashed_part(&stem, key.buffer);
    /* The link lies beside the executor's home, and so out of its reach. */
    if (symlink(stem.buffer, PATH(scratch, "lender")))
        return;
    const char *cache = PATH(scratch, "home/cache"), *incoming = PATH(scratch, "borrowed");
    for (int number = 0; number < MAX_SETS; number++) {
        if (rename(set_path(TEXT_ON_STACK(PATH_MAX), stem.buffer, number), incoming) == 0) {
            rename(cache, PATH(scratch, "unused"));
            rename(incoming, cache);
            return;
        }
    }
    link_to_sets_in_use(scratch, stem.buffer);
}

/* If a user's folder is full, moves its oldest set into the scratch folder, to go with that. */
static void evict_oldest_set(const char *user_folder, const char *scratch) {
    DIR *sets = opendir(user_folder);
    if (!sets)
        return;
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = INT64_MAX;
    size_t count = 0;
    for (struct dirent *set = readdir(sets); set; set = readdir(sets)) {
        struct stat file;
        if (*set->d_name == '.' || fstatat(dirfd(sets), set->d_name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        count++;
        /* Moving a set back after its last use has set its ctime. */
        if (file.st_ctime < oldest_time) {
            oldest_time = file.st_ctime;
            snprintf(oldest, sizeof oldest, "%s", set->d_name);
        }
    }
    closedir(sets);
    if (count >= MAX_SETS)
        rename(PATH(user_folder, oldest), PATH(scratch, "evicted"));
}

void tenant_caches_move_out(const char *scratch) {
    char stem[PATH_MAX];
    if (!read_stem(scratch, stem) || unlink(PATH(scratch, "lender")))
        return;
    const char *cache = PATH(scratch, "home/cache");
    struct stat file;
    if (lstat(cache, &file) || !S_ISDIR(file.st_mode))
        return;
    evict_oldest_set(PATH_PARENT(stem), scratch);
    /* rename() does not replace a folder that has anything in it, so this finds a free number. */
    for (int number = 0; number < MAX_SETS; number++)
        if (rename(cache, set_path(TEXT_ON_STACK(PATH_MAX), stem, number)) == 0)
            return;
}
