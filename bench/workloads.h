/* The sizes of the work that taskctl bench and chipd-floor both do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SMALL_WORDS 256
#define SMALL_BYTES (SMALL_WORDS * sizeof(uint32_t))
#define PIPELINED_RUNS 2048
#define WORDS_PER_TOUCH 1024
#define SHORT_CHAIN 1000
#define LONG_CHAIN 65536
#define CROWD_SECONDS 0.2
#define DUPLEX_RUNS 64

struct small {
    uint32_t in[SMALL_WORDS], out[SMALL_WORDS];
};

/* Each way. */
static inline size_t duplex_bytes(size_t large_bytes) {
    return large_bytes / 4;
}

/* The only kernel that chipd-null accepts. */
#define NULL_WORKER_KERNEL "mix_three"
