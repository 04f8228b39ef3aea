/* A socket's file: making sure that listening destroys nothing, and who may connect. */
#pragma once

#include <chipd/types.h>

/* Refuses a path that holds anything but a socket: nng would delete it. */
chipd_status socket_path_check(const char *path);
/* Binds a packet socket, in place of one that a dead worker has left, and listens. */
chipd_status socket_path_listen(const char *path, const char *worker_path, int *fd);
/* Lets the group's members connect, and nobody else but the owner. */
chipd_status socket_path_share(const char *path, const char *group);
