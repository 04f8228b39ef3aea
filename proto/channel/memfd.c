/* Wrappers of the system calls for memfds, which give chipd's errors. */
#include "proto/channel/memfd.h"

#include "core/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

chipd_status memfd_make(const char *name, uint64_t size, int *fd) {
    CLEANUP(close_fd) int made = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (made < 0 || ftruncate(made, (off_t)size) ||
        fcntl(made, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make %" PRIu64 " bytes of shared memory",
                          size);
    *fd = take_fd(&made);
    return CHIPD_OK;
}

chipd_status memfd_measure(int fd, uint64_t *size) {
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat metadata;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &metadata))
        return FAIL(CHIPD_ERR_PROTOCOL, "shared memory must be a memfd sealed against shrinking");
    *size = (uint64_t)metadata.st_size;
    return CHIPD_OK;
}

chipd_status memfd_map(int fd, uint64_t size, bool writable, void *address_out) {
    void *address = mmap(NULL, size, writable ? PROT_READ | PROT_WRITE : PROT_READ,
                         writable ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    if (address == MAP_FAILED)
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot map %" PRIu64 " bytes of shared memory",
                          size);
    memcpy(address_out, &address, sizeof address);
    return CHIPD_OK;
}

chipd_status memfd_write(int fd, uint64_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot fill shared memory");
        if (written > 0)
            done += (size_t)written;
    }
    return CHIPD_OK;
}

chipd_status memfd_freeze(int fd) {
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot seal shared memory");
    return CHIPD_OK;
}
