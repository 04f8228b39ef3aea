#include "daemon/supervisor/service/locks.h"

#include "core/base/error.h"
#include "daemon/supervisor/scratch.h"
#include "daemon/supervisor/socket_path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

static bool is_at(int fd, const char *path) {
    struct stat opened, named;
    return !fstat(fd, &opened) && !lstat(path, &named) && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* What is in it is a pid, or it is somebody's file and not a lock of ours. */
static bool read_holder(int fd, long *pid) {
    char text[32] = "", *end;
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    *pid = strtol(text, &end, 10);
    return size == 0 || (size > 0 && strcmp(end, " chipd\n") == 0);
}

/* `deed` is what another worker that holds it does. */
static chipd_status take(struct locks *locks, const char *path, const char *deed) {
    for (size_t i = 0; i < locks->count; i++)
        if (is_at(locks->all[i].fd, path))
            return CHIPD_OK;
    for (;;) {
        CLEANUP(close_fd) int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        long holder;
        if (fd < 0 && errno == EACCES && !access(path, F_OK))
            return FAIL(CHIPD_ERR_BUSY, "another user's worker %s, or has left %s", deed, path);
        if (fd < 0)
            return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot make the lock %s", path);
        if (!read_holder(fd, &holder))
            return FAIL(CHIPD_ERR_FILE, "%s exists and is not a worker's lock", path);
        if (flock(fd, LOCK_EX | LOCK_NB))
            return errno == EWOULDBLOCK
                       ? FAIL(CHIPD_ERR_BUSY, "another worker %s: process %ld holds %s", deed,
                              holder, path)
                       : FAIL_ERRNO(CHIPD_ERR_FILE, "cannot lock %s", path);
        /* Its last holder has removed it meanwhile. */
        if (!is_at(fd, path))
            continue;
        if (!ftruncate(fd, 0))
            dprintf(fd, "%d chipd\n", getpid());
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
        struct text path = TEXT_ON_STACK(PATH_MAX), deed = TEXT_ON_STACK(PATH_MAX);
        text_add(&path, "%s.lock", at->path);
        text_add(&deed, "is listening on %s", at->path);
        TRY(socket_path_check(at->path));
        TRY(take(locks, path.buffer, deed.buffer));
    }
    return CHIPD_OK;
}

chipd_status locks_take_device(struct locks *locks, const struct endpoints *endpoints,
                               const chipd_device_info *device) {
    struct text name = TEXT_ON_STACK(NAME_MAX), deed = TEXT_ON_STACK(2 * NAME_MAX);
    text_add(&name, "device-%s.lock", *device->uuid ? device->uuid : device->selector);
    text_add(&deed, "has %s (%s)", device->name, device->selector);
    for (size_t i = 0; i < endpoints->count; i++) {
        struct endpoint copy = endpoints->all[i];
        if (copy.kind == ENDPOINT_LOCAL)
            TRY(take(locks, PATH(dirname(copy.path), name.buffer), deed.buffer));
    }
    if (locks->count || access(endpoint_default_folder(), W_OK))
        return CHIPD_OK;
    return take(locks, PATH(endpoint_default_folder(), name.buffer), deed.buffer);
}

void locks_release(struct locks *locks) {
    for (; locks->count; locks->count--) {
        struct lock *lock = &locks->all[locks->count - 1];
        if (is_at(lock->fd, lock->path))
            unlink(lock->path);
        close(lock->fd);
    }
}
