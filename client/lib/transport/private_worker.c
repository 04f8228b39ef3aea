/* Finding the daemon, spawning it, and waiting until it listens. */
#include "client/lib/transport/private_worker.h"

#include "core/base/error.h"
#include "proto/channel/packet.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* find_beside() says whether there is a program at `relative` from the file's folder, and writes
 * its path. */
static bool find_beside(const char *file, const char *relative, char path[PATH_MAX]) {
    char resolved[PATH_MAX];
    return realpath(file, resolved) &&
           snprintf(path, PATH_MAX, "%s/%s", dirname(resolved), relative) < PATH_MAX &&
           access(path, X_OK) == 0;
}

/* find_daemon() prefers the daemon that came with this library, which is sure to suit it. It may
 * return `path`. */
static const char *find_daemon(char path[PATH_MAX]) {
    const char *named = getenv("CHIPD_DAEMON");
    if (named && *named)
        return named;
    /* The address of a literal tells dladdr() which file holds this code. */
    Dl_info library;
    if (dladdr("", &library) && find_beside(library.dli_fname, "../bin/chipd", path))
        return path;
    return find_beside("/proc/self/exe", "chipd", path) ? path : "chipd";
}

/* make_folder() makes a temporary folder, and an endpoint for a socket in it. */
static chipd_status make_folder(char folder[MAX_ENDPOINT_PATH], struct endpoint *endpoint) {
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strlen(parent) > MAX_ENDPOINT_PATH - 32)
        parent = "/tmp";
    snprintf(folder, MAX_ENDPOINT_PATH, "%s/chipd-XXXXXX", parent);
    if (!mkdtemp(folder))
        return FAIL_ERRNO(CHIPD_ERR_UNREACHABLE, "cannot make a folder in %s", parent);
    char path[2 * MAX_ENDPOINT_PATH];
    snprintf(path, sizeof path, "%s/worker.sock", folder);
    return endpoint_parse(path, endpoint);
}

static chipd_status spawn(pid_t *pid, const char *device, const struct endpoint *endpoint,
                          int lifeline) {
    char path[PATH_MAX];
    const char *daemon = find_daemon(path);
    const char *argv[] = {"chipd",    PRIVATE_FLAG,         "--listen", endpoint->url,
                          "--device", device ? device : "", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, lifeline, PRIVATE_LIFELINE_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, PRIVATE_LIFELINE_FD + 1);
    /* The daemon gets a session of its own, so that Ctrl-C is the client's to handle. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawnp(pid, daemon, &actions, &attributes, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = code;
    return code ? FAIL_ERRNO(CHIPD_ERR_UNREACHABLE, "cannot run %s", daemon) : CHIPD_OK;
}

static chipd_status spawn_and_await(struct private_worker *worker, const char *device,
                                    const struct endpoint *endpoint) {
    CLEANUP(packet_fds_close) struct packet_fds ends = {2, {-1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.fd))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a socket");
    pid_t pid;
    TRY(spawn(&pid, device, endpoint, ends.fd[1]));
    *worker = (struct private_worker){.pid = pid, .lifeline = take_fd(&ends.fd[0])};
    packet_fds_close(&ends);
    chipd_status status = packet_await_reply(worker->lifeline, &ends);
    return status == CHIPD_ERR_UNREACHABLE ? FAIL(status, "it exited before it listened") : status;
}

chipd_status private_worker_start(struct private_worker *worker, const char *device,
                                  struct endpoint *endpoint) {
    char folder[MAX_ENDPOINT_PATH];
    TRY_IN(make_folder(folder, endpoint), "cannot start a private worker");
    chipd_status status = spawn_and_await(worker, device, endpoint);
    if (status) {
        error_prepend("cannot start a private worker");
        private_worker_stop(worker);
        rmdir(folder);
    }
    return status;
}

void private_worker_stop(struct private_worker *worker) {
    if (!worker->pid)
        return;
    /* Closing is not enough if a forked child holds the socket too. */
    shutdown(worker->lifeline, SHUT_RDWR);
    close(worker->lifeline);
    TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
    worker->pid = 0;
}
