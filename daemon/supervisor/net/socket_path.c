/* Binding a Unix socket's file, and setting its permissions. */
#include "daemon/supervisor/net/socket_path.h"

#include "core/base/error.h"
#include "daemon/supervisor/net/nng_workarounds.h"
#include "proto/channel/packet.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>

static int open_socket(void) {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

chipd_status socket_path_listen(const char *path, const char *worker_path, int *fd) {
    struct sockaddr_un address;
    TRY(packet_address(path, &address));
    TRY(workaround_check_socket_path(path));
    CLEANUP(close_fd) int probe = open_socket();
    if (connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN)
        return FAIL(CHIPD_ERR_FILE, "another worker is listening on %s", worker_path);
    if (errno == ECONNREFUSED)
        unlink(path);
    CLEANUP(close_fd) int made = open_socket();
    if (made < 0 || bind(made, (struct sockaddr *)&address, sizeof address) ||
        listen(made, SOMAXCONN))
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot listen on %s", worker_path);
    *fd = take_fd(&made);
    return CHIPD_OK;
}

chipd_status socket_path_share(const char *path, const char *group) {
    const struct group *found = getgrnam(group);
    if (!found || lchown(path, (uid_t)-1, found->gr_gid) || chmod(path, 0660))
        return FAIL_ERRNO(CHIPD_ERR_FILE,
                          "cannot give %s to the group %s, which the worker's user "
                          "must be in",
                          path, group);
    return CHIPD_OK;
}
