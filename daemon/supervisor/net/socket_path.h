/* A socket's file: making sure that listening destroys nothing, and who may connect. */
#pragma once

#include <chipd/types.h>

/* socket_path_listen() listens with a packet socket at `path`, and returns its descriptor in `fd`.
 * It replaces a socket that a dead worker has left there, and nothing else. Its errors name
 * `worker_path`, which is the address that the user knows. */
chipd_status socket_path_listen(const char *path, const char *worker_path, int *fd);

/* socket_path_share() lets a group's members connect, and nobody else but the owner. */
chipd_status socket_path_share(const char *path, const char *group);
