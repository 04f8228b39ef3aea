/* Taking lock files with flock(), and saying who holds one. */
#include "daemon/supervisor/service/locks.h"

#include "core/base/error.h"
#include "daemon/supervisor/base/path.h"
#include "daemon/supervisor/net/nng_workarounds.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Returns whether the path still names the file that `fd` has open. */
static bool is_at(int fd, const char *path) {
    struct stat opened, named;
    return !fstat(fd, &opened) && !lstat(path, &named) && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* Reads the pid in a lock. Returns false if the file is somebody's own, and not a worker's lock. */
static bool read_holder(int fd, long *pid) {
    char text[32] = "", *end;
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    *pid = strtol(text, &end, 10);
    return size == 0 || (size > 0 && strcmp(end, " chipd\n") == 0);
}

/* Takes one lock. For errors, `activity` says what another worker that holds the lock is doing. */
static chipd_status take(struct locks *locks, const char *path, const char *activity) {
    for (size_t i = 0; i < locks->count; i++)
        if (is_at(locks->all[i].fd, path))
            return CHIPD_OK;
    for (;;) {
        CLEANUP(close_fd) int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        long holder;
        if (fd < 0 && errno == EACCES && !access(path, F_OK))
            return FAIL(CHIPD_ERR_BUSY, "another user's worker %s, or has left %s", activity, path);
        if (fd < 0)
            return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot make the lock %s", path);
        if (!read_holder(fd, &holder))
            return FAIL(CHIPD_ERR_FILE, "%s exists and is not a worker's lock", path);
        if (flock(fd, LOCK_EX | LOCK_NB)) {
            if (errno != EWOULDBLOCK)
                return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot lock %s", path);
            return FAIL(CHIPD_ERR_BUSY, "another worker %s: process %ld holds %s", activity, holder,
                        path);
        }
        /* The last holder may have removed the file meanwhile, and then this lock is void. */
        if (!is_at(fd, path))
            continue;
        if (!ftruncate(fd, 0))
            dprintf(fd, "%d chipd\n", getpid());
        assert(locks->count < COUNT_OF(locks->all));
        struct lock *lock = &locks->all[locks->count++];
        lock->fd = take_fd(&fd);
        snprintf(lock->path, sizeof lock->path, "%s", path);
        return CHIPD_OK;
    }
}

chipd_status locks_take_sockets(struct locks *locks, const struct endpoints *endpoints) {
    for (const struct endpoint *at = endpoints->all; at < endpoints->all + endpoints->count; at++) {
        if (at->kind != ENDPOINT_LOCAL)
            continue;
        struct text path = TEXT_ON_STACK(PATH_MAX), activity = TEXT_ON_STACK(PATH_MAX);
        text_add(&path, "%s.lock", at->path);
        text_add(&activity, "is listening on %s", at->path);
        TRY(workaround_check_socket_path(at->path));
        TRY(take(locks, path.buffer, activity.buffer));
    }
    return CHIPD_OK;
}

chipd_status locks_take_device(struct locks *locks, const struct endpoints *endpoints,
                               const chipd_device_info *device) {
    struct text name = TEXT_ON_STACK(NAME_MAX), activity = TEXT_ON_STACK(2 * NAME_MAX);
    text_add(&name, "device-%s.lock", *device->uuid ? device->uuid : device->selector);
    text_add(&activity, "has %s (%s)", device->name, device->selector);
    for (size_t i = 0; i < endpoints->count; i++) {
        struct endpoint copy = endpoints->all[i];
        if (copy.kind == ENDPOINT_LOCAL)
            TRY(take(locks, PATH(dirname(copy.path), name.buffer), activity.buffer));
    }
    if (locks->count || access(endpoint_default_folder(), W_OK))
        return CHIPD_OK;
    return take(locks, PATH(endpoint_default_folder(), name.buffer), activity.buffer);
}

void locks_release(struct locks *locks) {
    for (size_t i = 0; i < locks->count; i++) {
        const struct lock *lock = &locks->all[i];
        if (is_at(lock->fd, lock->path))
            unlink(lock->path);
        close(lock->fd);
    }
    locks->count = 0;
}
