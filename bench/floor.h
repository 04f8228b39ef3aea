/* chipd-floor: the work of taskctl bench in plain OpenCL and plain nng, with none of chipd's code.
 * Each function does the work once, checks its result, and returns the seconds that it took. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SMALL_BYTES 1024

struct floor_settings {
    const char *device_name, *device_uuid;
    size_t large_bytes;
    const char *server_tls, *client_tls; /* folders of certificates for the stream, or NULL */
};

/* floor.c */
extern struct floor_settings settings;
double seconds_now(void);
/* Tells taskctl, and exits. */
_Noreturn __attribute__((format(printf, 1, 2))) void give_up(const char *format, ...);
__attribute__((returns_nonnull)) void *allocate(size_t size);

/* floor_device.c */
void device_first_result(void);
double device_small(void);
double device_pipelined(void); /* for one run of many */
double device_pinned(void);
double device_chain(void); /* for one launch of many */

/* floor_nng.c. The peer is a process, so it must be started before any thread. */
void peer_start(void);
double peer_trip(void);
double peer_stream(void);
