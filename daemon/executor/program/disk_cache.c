/* An entry's name is a digest of all that its binary depends on. Its modification time is when it
 * was last used. */
#include "daemon/executor/program/disk_cache.h"

#include "core/base/text.h"
#include "core/callable/callable.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium/crypto_hash_sha256.h>
#include <stdio.h>
#include <sys/stat.h>

#define NAME_LENGTH ((size_t)2 * crypto_hash_sha256_BYTES)
/* An entry is written as a draft, whose name ends with the thread's id, and then renamed. */
#define DRAFT_NAME_BYTES (NAME_LENGTH + 24)

/* Says whether an environment variable is part of the key. Drivers read options from the
 * environment, such as POCL_EXTRA_BUILD_FLAGS, and an operator may pass on variables that chipd has
 * never heard of. So all count, except a few. */
static bool can_shape_binaries(const char *variable) {
    static const char *const harmless[] = {
        "HOME=", "TMPDIR=", "XDG_CACHE_HOME=", "POCL_CACHE_DIR=", "CUDA_CACHE_",
        "PATH=", "TZ=",     "CHIPD_"};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strncmp(variable, harmless[i], strlen(harmless[i])) == 0)
            return false;
    return true;
}

/* Mixes the text into the salt. The order of the calls does not count. */
static void add_salt(uint8_t salt[crypto_hash_sha256_BYTES], const char *text) {
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const uint8_t *)text, strlen(text));
    for (size_t i = 0; i < sizeof digest; i++)
        salt[i] += digest[i];
}

static uint8_t environment_salt[crypto_hash_sha256_BYTES];

/* This runs before any driver is loaded. Drivers set variables of their own, and not every executor
 * loads the same drivers. */
__attribute__((constructor)) static void read_environment(void) {
    for (char **variable = environ; *variable; variable++)
        if (can_shape_binaries(*variable))
            add_salt(environment_salt, *variable);
}

void disk_cache_open(struct disk_cache *cache, const char *device, uint64_t limit) {
    const char *parent = getenv("XDG_CACHE_HOME");
    *cache = (struct disk_cache){.folder = -1, .limit = limit};
    char path[PATH_MAX];
    struct stat program;
    if (!parent || !cache->limit || stat("/proc/self/exe", &program) ||
        snprintf(path, sizeof path, "%s/kernels", parent) >= (int)sizeof path)
        return;
    mkdir(path, 0700);
    cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Another build of chipd has other built-in headers and probes. */
    struct text build = TEXT_ON_STACK(128);
    text_add(&build, "%s %lld %lld.%ld", CHIPD_VERSION, (long long)program.st_size,
             (long long)program.st_mtim.tv_sec, program.st_mtim.tv_nsec);
    memcpy(cache->salt, environment_salt, sizeof cache->salt);
    add_salt(cache->salt, build.buffer);
    add_salt(cache->salt, device);
}

static void name_entry(const struct disk_cache *cache, const char *toolchain,
                       const chipd_callable *source, char name[NAME_LENGTH + 1]) {
    uint8_t key[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, source->info.hash, sizeof source->info.hash);
    crypto_hash_sha256_update(&state, cache->salt, sizeof cache->salt);
    crypto_hash_sha256_update(&state, (const uint8_t *)toolchain, strlen(toolchain));
    crypto_hash_sha256_final(&state, key);
    for (size_t i = 0; i < sizeof key; i++)
        snprintf(name + 2 * i, 3, "%02x", key[i]);
}

chipd_callable *disk_cache_load(const struct disk_cache *cache, const char *toolchain,
                                const chipd_callable *source) {
    if (cache->folder < 0)
        return NULL;
    char name[NAME_LENGTH + 1];
    name_entry(cache, toolchain, source, name);
    CLEANUP(close_fd) int fd = openat(cache->folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) || (uint64_t)file.st_size > CHIPD_MAX_CALLABLE_BYTES)
        return NULL;
    chipd_callable *entry = NULL;
    void *bytes = malloc((size_t)file.st_size + 1);
    if (bytes && read(fd, bytes, (size_t)file.st_size) == file.st_size)
        chipd_callable_parse(bytes, (size_t)file.st_size, &entry);
    free(bytes);
    futimens(fd, NULL); /* it has been used now */
    return entry;
}

struct entry {
    char name[DRAFT_NAME_BYTES];
    struct timespec used;
    uint64_t size;
};

static int latest_first(const void *a, const void *b) {
    struct timespec x = ((const struct entry *)a)->used;
    struct timespec y = ((const struct entry *)b)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec > y.tv_sec ? -1 : 1;
    if (x.tv_nsec != y.tv_nsec)
        return x.tv_nsec > y.tv_nsec ? -1 : 1;
    return 0;
}

/* Says whether a file is an entry. Drafts that a crash has left count too, and are removed in their
 * turn. */
static int is_ours(const struct dirent *found) {
    return strspn(found->d_name, "0123456789abcdef") == NAME_LENGTH &&
           strlen(found->d_name) < sizeof((struct entry){0}.name);
}

/* Returns the folder's entries, which the caller frees, or NULL if there are none. */
static struct entry *list_entries(const struct disk_cache *cache, size_t *count) {
    struct dirent **found = NULL;
    int found_count = scandirat(cache->folder, ".", &found, is_ours, NULL);
    struct entry *entries = found_count > 0 ? calloc((size_t)found_count, sizeof *entries) : NULL;
    *count = 0;
    for (int i = 0; i < found_count; i++) {
        const char *name = found[i]->d_name;
        struct stat file;
        if (entries && !fstatat(cache->folder, name, &file, AT_SYMLINK_NOFOLLOW)) {
            struct entry *entry = &entries[*count];
            *entry = (struct entry){.used = file.st_mtim, .size = (uint64_t)file.st_size};
            memcpy(entry->name, name, strlen(name));
            (*count)++;
        }
        free(found[i]);
    }
    free(found);
    return entries;
}

/* Keeps the latest entries that fit beside `wanted` bytes, and removes the rest. */
static void make_room(const struct disk_cache *cache, uint64_t wanted) {
    size_t count;
    struct entry *entries = list_entries(cache, &count);
    if (!entries)
        return;
    qsort(entries, count, sizeof *entries, latest_first);
    uint64_t total = wanted;
    for (size_t i = 0; i < count; i++) {
        total += entries[i].size;
        if (total > cache->limit)
            unlinkat(cache->folder, entries[i].name, 0);
    }
    free(entries);
}

void disk_cache_store(const struct disk_cache *cache, const char *toolchain,
                      const chipd_callable *source, const chipd_callable *compiled) {
    const chipd_callable_info *info = &compiled->info;
    if (cache->folder < 0 || info->size > cache->limit)
        return;
    make_room(cache, info->size);
    char name[NAME_LENGTH + 1], draft[DRAFT_NAME_BYTES];
    name_entry(cache, toolchain, source, name);
    snprintf(draft, sizeof draft, "%s.%d", name, gettid());
    CLEANUP(close_fd)
    int fd =
        openat(cache->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    bool is_whole = write(fd, info->bytes, info->size) == (ssize_t)info->size;
    if (!is_whole || renameat(cache->folder, draft, cache->folder, name))
        unlinkat(cache->folder, draft, 0);
}
