/* Reads lines such as "small 250", does that work so many times, and prints the seconds of each. */
#include "floor.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct floor_settings settings;

static const struct {
    const char *name;
    double (*work)(void);
} works[] = {
    {"small", device_small},   {"pipelined", device_pipelined},
    {"pinned", device_pinned}, {"chain", device_chain},
    {"trip", peer_trip},       {"stream", peer_stream},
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
    if (argc != 4)
        give_up("chipd-floor is for taskctl bench to run");
    settings = (struct floor_settings){argv[1], argv[2], strtoull(argv[3], NULL, 10)};
    peer_start();
    for (char line[64], *count; fgets(line, sizeof line, stdin) && (count = strchr(line, ' '));) {
        *count++ = '\0';
        obey(line, strtoul(count, NULL, 10));
    }
    return EXIT_SUCCESS;
}
