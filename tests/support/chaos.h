/* What the chaos test shares with its clients, through a file. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define CLIENTS 16

struct tally {
    _Atomic uint64_t checked;  /* runs whose results were right */
    _Atomic uint64_t bad;      /* kernels and orchestrations that failed as they should */
    _Atomic uint64_t in_place; /* innocent runs that failed as they wrote in place, or read that */
    atomic_bool must_stop;
};

/* chaos_client() is the main function of one client process. It exits with 1 after printing what
 * was wrong. */
int chaos_client(const char *socket, struct tally *shared, unsigned number, unsigned seed);
