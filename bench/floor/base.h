/* What all of chipd-floor uses: its settings, a clock, memory, and a way to fail. */
#pragma once

#include "bench/workloads.h"

#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct floor_settings {
    const char *backend;                   /* "opencl" or "cuda" */
    const char *device_name, *device_uuid; /* of the worker's device */
    size_t large_bytes; /* of a large transfer; 0 has the process give one result and exit */
    const char *server_tls, *client_tls; /* folders of certificates for the stream, or NULL */
};

/* main() sets these from the command line. */
extern struct floor_settings settings;

/* seconds_now() reads the monotonic clock. */
double seconds_now(void);
/* give_up() prints a line for chipd-bench to show, and exits. */
_Noreturn __attribute__((format(printf, 1, 2))) void give_up(const char *format, ...);
/* allocate() returns zeroed memory that starts on a page, for free(). It gives up if there is none.
 */
__attribute__((returns_nonnull)) void *allocate(size_t size);
