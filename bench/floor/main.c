/* chipd-floor does the work of `taskctl bench` in plain OpenCL, CUDA and nng, with none of chipd's
 * code. It reads lines such as "small 250", does that work so many times, and prints the seconds of
 * each time. */
#include "bench/floor/base.h"
#include "bench/floor/device.h"
#include "bench/floor/network.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* fresh_process() returns the seconds from starting another chipd-floor to its first result. */
static double fresh_process(void) {
    int ends[2];
    pid_t pid;
    char word[8] = "";
    posix_spawn_file_actions_t actions;
    if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO))
        give_up("cannot make a pipe");
    const char *argv[] = {
        "chipd-floor", settings.backend, settings.device_name, settings.device_uuid, "0", NULL};
    double started = seconds_now();
    if (posix_spawn(&pid, "/proc/self/exe", &actions, NULL, (char **)argv, environ) ||
        close(ends[1]) || read(ends[0], word, sizeof word - 1) <= 0 || strcmp(word, "done") != 0)
        give_up("a fresh process gave no result");
    double seconds = seconds_now() - started;
    waitpid(pid, NULL, 0);
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    return seconds;
}

static const struct {
    const char *name;
    double (*work)(void);
} works[] = {
    {"small", device_small},           {"mapped", device_mapped},
    {"crowd", device_crowd},           {"pipelined", device_pipelined},
    {"pinned", device_pinned},         {"duplex", device_duplex},
    {"long-chain", device_long_chain}, {"short-chain", device_short_chain},
    {"graph", device_graph},           {"trip", peer_trip},
    {"stream", peer_stream},           {"fresh", fresh_process},
};

static size_t find_work(const char *name) {
    for (size_t i = 0; i < COUNT_OF(works); i++)
        if (strcmp(works[i].name, name) == 0)
            return i;
    give_up("unknown work");
}

/* answer() does the work so many times, and only then prints the seconds of each. */
static void answer(const char *name, size_t count) {
    size_t which = find_work(name);
    double *seconds = allocate(count * sizeof *seconds);
    for (size_t i = 0; i < count; i++)
        seconds[i] = works[which].work();
    for (size_t i = 0; i < count; i++)
        printf("%.9g\n", seconds[i]);
    fflush(stdout);
    free(seconds);
}

int main(int argc, char **argv) {
    if (argc != 5 && argc != 7)
        give_up("chipd-floor is for taskctl bench to run");
    settings = (struct floor_settings){.backend = argv[1],
                                       .device_name = argv[2],
                                       .device_uuid = argv[3],
                                       .large_bytes = strtoull(argv[4], NULL, 10)};
    if (argc == 7) {
        settings.server_tls = argv[5];
        settings.client_tls = argv[6];
    }
    if (!settings.large_bytes) {
        device_first_result();
        return write(STDOUT_FILENO, "done", 4) == 4 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    peer_start();
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        char *space = strchr(line, ' ');
        if (!space)
            break;
        *space = '\0';
        answer(line, strtoul(space + 1, NULL, 10));
    }
    return EXIT_SUCCESS;
}
