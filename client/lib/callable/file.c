/* Callables in files. */
#include "client/lib/callable/source.h"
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

/* Reads to the end, since a pipe has no size. */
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
    uint8_t *read = NULL;
    *size = 0;
    chipd_status status = read_all(fd, false, &read, size);
    if (status)
        error_prepend("%s", path);
    else if (!(*bytes = arena_substring(arena, (char *)read, *size)))
        status = FAIL_NO_MEMORY();
    free(read);
    return status;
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

static bool write_and_close(FILE *file, const chipd_callable_info *info) {
    if (!file)
        return false;
    bool written = fwrite(info->bytes, 1, info->size, file) == info->size;
    return fclose(file) == 0 && written;
}

chipd_status chipd_callable_save(const chipd_callable *callable, const char *path) {
    if (!callable || !path)
        return FAIL(CHIPD_ERR_ARGUMENT, "saving needs a callable and a path");
    /* Renaming would replace a link, a pipe or a device instead of writing to it. */
    char resolved[PATH_MAX], draft[PATH_MAX + 32];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat facts;
    bool exists = stat(target, &facts) == 0;
    if (exists && !S_ISREG(facts.st_mode))
        return write_and_close(fopen(target, "we"), &callable->info)
                   ? CHIPD_OK
                   : FAIL_ERRNO(CHIPD_ERR_FILE, "cannot write %s", path);
    uint64_t unique = (uint64_t)gettid();
    if (getrandom(&unique, sizeof unique, 0) < 0)
        unique ^= hash_key(callable->info.hash);
    const char *slash = strrchr(target, '/');
    snprintf(draft, sizeof draft, "%.*s.chipd-%" PRIx64, slash ? (int)(slash + 1 - target) : 0,
             target, unique);
    FILE *file = fopen(draft, "wxe");
    /* A file that only its owner may read stays so. */
    if (file && exists)
        fchmod(fileno(file), facts.st_mode & 0777);
    if (write_and_close(file, &callable->info) && rename(draft, target) == 0)
        return CHIPD_OK;
    error_set_errno("cannot write %s", path);
    unlink(draft);
    return CHIPD_ERR_FILE;
}
