/* What all of chipd-floor uses. */
#include "bench/floor/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct floor_settings settings;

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
