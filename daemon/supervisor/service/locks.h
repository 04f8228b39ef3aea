/* Lock files that keep a second worker off a socket or a device. Each holds its owner's pid, and
 * is of no account once that has died. */
#pragma once

#include "daemon/settings/settings.h"

#include <chipd/chipd.h>

#include <limits.h>

/* Zeroed, it holds none. */
struct locks {
    size_t count;
    struct lock {
        int fd;
        char path[PATH_MAX];
    } all[MAX_ENDPOINTS];
};

/* After a failure, release those that were taken. PATH.lock for each local socket: */
chipd_status locks_take_sockets(struct locks *locks, const struct endpoints *endpoints);
/* And one named for the device in the folder of each, or with none, in the runtime folder. */
chipd_status locks_take_device(struct locks *locks, const struct endpoints *endpoints,
                               const chipd_device_info *device);
/* Removes their files. */
void locks_release(struct locks *locks);
