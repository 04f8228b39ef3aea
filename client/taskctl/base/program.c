/* Finding and running other programs. */
#include "client/taskctl/base/program.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool program_run(const char *const *argv, const char **output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        file_fail("run", argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    int code = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    struct bytes printed = file_read_to_end(ends[0], argv[0]);
    while (printed.size && printed.data[printed.size - 1] == '\n')
        printed.data[--printed.size] = '\0';
    if (code) {
        *output = format("cannot run %s: %s", argv[0], strerror(code));
        return false;
    }
    *output = printed.data;
    int status;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}

const char *program_beside(const char *name) {
    char own[PATH_MAX];
    return format("%s/%s", realpath("/proc/self/exe", own) ? dirname(own) : ".", name);
}
