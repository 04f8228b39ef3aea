/* chipd-floor: the work of taskctl bench in plain OpenCL, CUDA and nng, with none of chipd's code.
 * Each function does the work once, checks its result, and returns the seconds that it took. */
#pragma once

#include "bench/workloads.h"

#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct floor_settings {
    const char *backend, *device_name, *device_uuid;
    size_t large_bytes;
    const char *server_tls, *client_tls; /* folders of certificates for the stream, or NULL */
};

/* floor.c */
extern struct floor_settings settings;
double seconds_now(void);
/* Tells taskctl, and exits. */
_Noreturn __attribute__((format(printf, 1, 2))) void give_up(const char *format, ...);
__attribute__((returns_nonnull)) void *allocate(size_t size);

/* floor_works.c. Where there are many runs or launches, the seconds are those of one. */
void device_first_result(void);
double device_small(void);
double device_mapped(void);
double device_crowd(void);
double device_pipelined(void);
double device_pinned(void);
double device_duplex(void);
double device_long_chain(void);
double device_short_chain(void);
double device_graph(void);

/* floor_nng.c. The peer is a process, so it must be started before any thread. */
void peer_start(void);
double peer_trip(void);
double peer_stream(void);
