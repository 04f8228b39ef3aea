/* Lock files that keep a second worker off a socket or a device. Each holds its owner's pid, and
 * is of no account once that has died. */
#pragma once

#include "daemon/settings/settings.h"

#include <chipd/chipd.h>

#include <limits.h>

/* A zeroed set holds no locks. */
struct locks {
    size_t count;
    struct lock {
        int fd;
        char path[PATH_MAX];
    } all[MAX_ENDPOINTS];
};

/* locks_take_sockets() takes PATH.lock for each local socket. It does not block. After a failure,
 * the caller releases the locks that were taken. */
chipd_status locks_take_sockets(struct locks *locks, const struct endpoints *endpoints);

/* locks_take_device() takes a lock that is named for the device, in the folder of each local
 * socket. If there is no local socket, it takes one in the runtime folder, provided that it may
 * write there. It does not block. After a failure, the caller releases the locks that were
 * taken. */
chipd_status locks_take_device(struct locks *locks, const struct endpoints *endpoints,
                               const chipd_device_info *device);

/* locks_release() releases all locks in the set, and removes their files. */
void locks_release(struct locks *locks);
