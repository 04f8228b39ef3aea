/* The sizes of the work that taskctl bench and chipd-floor both do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SMALL_WORDS 256 /* that a small run reads, and that it writes */
#define SMALL_BYTES (SMALL_WORDS * sizeof(uint32_t))
#define PIPELINED_RUNS 2048
#define WORDS_PER_TOUCH 1024 /* the kernel `touch` changes one word in so many */
#define SHORT_CHAIN 1000
#define LONG_CHAIN 65536
#define CROWD_SECONDS 0.2 /* that each of many processes works in one turn */
#define DUPLEX_RUNS 64

/* The input and the output of one small run. */
struct small {
    uint32_t in[SMALL_WORDS], out[SMALL_WORDS];
};

/* duplex_bytes() returns how much one run of the measure `duplex` moves in each direction. */
static inline size_t duplex_bytes(size_t large_bytes) {
    return large_bytes / 4;
}

/* The only kernel that chipd-null accepts. */
#define NULL_WORKER_KERNEL "mix_three"
