/* Talking to chipd-floor, which is a program of its own because it needs the driver. */
#include "bench.h"
#include "outcome.h"

#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct floor {
    pid_t pid;
    FILE *replies;
};

static void stop(void *data) {
    struct floor *floor = data;
    fclose(floor->replies);
    waitpid(floor->pid, NULL, 0);
}

static struct floor *start(const struct bench *bench) {
    char own[PATH_MAX];
    const char *path =
        format("%s/chipd-floor", realpath("/proc/self/exe", own) ? dirname(own) : ".");
    const chipd_device_info *device = chipd_worker_inspect(bench->local)->device;
    const char *argv[] = {path, device->name, device->uuid, format("%zu", bench->large_bytes),
                          NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        fail(CHIPD_ERR_NO_MEMORY, "cannot make a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    struct floor *floor = allocate(sizeof *floor);
    int code = posix_spawn(&floor->pid, path, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (code || !(floor->replies = fdopen(ends[0], "r")))
        fail(CHIPD_ERR_FILE, "cannot run %s: %s", path, strerror(code));
    at_end(stop, floor);
    return floor;
}

const double *floor_measure(struct bench *bench, const char *work, size_t count) {
    if (!bench->floor)
        bench->floor = start(bench);
    const char *request = format("%s %zu\n", work, count);
    send(fileno(bench->floor->replies), request, strlen(request), MSG_NOSIGNAL);
    double *seconds = allocate(count * sizeof *seconds);
    for (size_t i = 0; i < count; i++) {
        char line[256] = "it ended";
        if (!fgets(line, sizeof line, bench->floor->replies) ||
            !((seconds[i] = strtod(line, NULL)) > 0))
            fail(CHIPD_ERR_RUN, "the floor failed at '%s': %.*s", work, (int)strcspn(line, "\n"),
                 line);
    }
    return seconds;
}
