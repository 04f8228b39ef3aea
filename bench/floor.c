/* Reads lines such as "small 250", does that work so many times, and prints the seconds of each. */
#include "floor.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct floor_settings settings;

/* From starting another process of this program to its first result. It has no large transfers. */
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

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void give_up(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
    exit(EXIT_FAILURE);
}

void *allocate(size_t size) {
    void *bytes = aligned_alloc(4096, (size + 4095) / 4096 * 4096);
    if (!bytes)
        give_up("out of memory");
    return memset(bytes, 0, size);
}

static void obey(const char *name, size_t count) {
    size_t which = 0;
    while (strcmp(works[which].name, name) != 0)
        if (++which == COUNT_OF(works))
            give_up("unknown work");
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
    settings = (struct floor_settings){argv[1], argv[2],
                                       argv[3], strtoull(argv[4], NULL, 10),
                                       argv[5], argc == 7 ? argv[6] : NULL};
    if (!settings.large_bytes) {
        device_first_result();
        return write(STDOUT_FILENO, "done", 4) != 4;
    }
    peer_start();
    for (char line[64], *count; fgets(line, sizeof line, stdin) && (count = strchr(line, ' '));) {
        *count++ = '\0';
        obey(line, strtoul(count, NULL, 10));
    }
    return EXIT_SUCCESS;
}
