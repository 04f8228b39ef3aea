/* Reading files, and the public calls that load and save callables. */
#include "client/lib/callable/file.h"

#include "core/base/error.h"
#include "core/callable/callable.h"
#include "proto/callable_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

/* read_all() reads to the end, since a pipe has no size. With `only_callable`, it stops as soon as
 * the bytes are seen to be no callable. The caller frees `*bytes`, after a failure too. */
static chipd_status read_all(int fd, bool only_callable, uint8_t **bytes, size_t *size) {
    for (size_t capacity = 0;;) {
        if (*size == capacity) {
            TRY(callable_check_size(*size));
            capacity = min_u64(max_u64(2 * capacity, 64 * KIB), CHIPD_MAX_CALLABLE_BYTES + 1);
            uint8_t *larger = realloc(*bytes, capacity);
            if (!larger)
                return FAIL_NO_MEMORY();
            *bytes = larger;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, *bytes + *size, capacity - *size));
        if (got < 0)
            return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read it");
        *size += (size_t)got;
        if (!got || (only_callable && !chipd_is_callable(*bytes, *size)))
            return CHIPD_OK;
    }
}

chipd_status file_read_whole(struct arena *arena, const char *path, char **bytes, size_t *size) {
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot open %s", path);
    uint8_t *contents = NULL;
    *size = 0;
    chipd_status status = read_all(fd, false, &contents, size);
    *bytes = status ? NULL : arena_substring(arena, (char *)contents, *size);
    free(contents);
    TRY_IN(status, "%s", path);
    return *bytes ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status chipd_callable_load(const char *path, chipd_callable **out) {
    if (!path || !out)
        return FAIL(CHIPD_ERR_ARGUMENT, "loading needs a path and a place for the callable");
    *out = NULL;
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot open %s", path);
    uint8_t *bytes = NULL;
    size_t size = 0;
    chipd_status status = read_all(fd, true, &bytes, &size);
    if (!status)
        status = chipd_callable_parse(bytes, size, out);
    free(bytes);
    if (status)
        error_prepend("%s", path);
    return status;
}

/* write_and_close() returns false, with errno set, if it fails or if `file` is NULL. */
static bool write_and_close(FILE *file, const chipd_callable_info *info) {
    if (!file)
        return false;
    bool written = fwrite(info->bytes, 1, info->size, file) == info->size;
    return fclose(file) == 0 && written;
}

/* name_draft() makes up a name for a new file in the target's folder. */
static void name_draft(char *draft, size_t size, const char *target,
                       const chipd_callable_info *info) {
    uint64_t unique = (uint64_t)gettid();
    if (getrandom(&unique, sizeof unique, 0) < 0)
        unique ^= hash_key(info->hash);
    const char *slash = strrchr(target, '/');
    int folder_length = slash ? (int)(slash + 1 - target) : 0;
    snprintf(draft, size, "%.*s.chipd-%" PRIx64, folder_length, target, unique);
}

chipd_status chipd_callable_save(const chipd_callable *callable, const char *path) {
    if (!callable || !path)
        return FAIL(CHIPD_ERR_ARGUMENT, "saving needs a callable and a path");
    /* A draft is renamed over the target, so that no reader sees half a file. That must not replace
     * a link, so links are followed first. A pipe or a device is written directly. */
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat existing;
    bool exists = stat(target, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
        if (!write_and_close(fopen(target, "we"), &callable->info))
            return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot write %s", path);
        return CHIPD_OK;
    }
    char draft[PATH_MAX + 32];
    name_draft(draft, sizeof draft, target, &callable->info);
    FILE *file = fopen(draft, "wxe");
    /* A file that only its owner may read stays so. */
    if (file && exists)
        fchmod(fileno(file), existing.st_mode & 0777);
    if (write_and_close(file, &callable->info) && rename(draft, target) == 0)
        return CHIPD_OK;
    error_set_errno("cannot write %s", path);
    unlink(draft);
    return CHIPD_ERR_FILE;
}
