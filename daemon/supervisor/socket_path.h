/* Making sure that listening on a path destroys nothing. */
#pragma once

#include <chipd/types.h>

/* Refuses a path that holds anything but a socket: nng would delete it. */
chipd_status socket_path_check(const char *path);
/* Binds a packet socket, in place of one that a dead worker has left, and listens. */
chipd_status socket_path_listen(const char *path, const char *worker_path, int *fd);
