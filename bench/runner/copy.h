/* The measures of chipd_copy(). */
#pragma once

#include "bench/runner/bench.h"

struct memory_cost {
    double tensor_mib;
    double client_mib, worker_mib; /* besides the source and the destination */
};

/* measure_cast() times transposing a large square and casting it to f16 on the host, beside NumPy.
 */
void measure_cast(struct bench *bench);
/* measure_copy() times a large contiguous copy on the host, beside memcpy(). */
void measure_copy(struct bench *bench);
/* measure_upload() times a large upload from ordinary memory, beside CuPy. */
void measure_upload(struct bench *bench);
/* measure_turn() times uploading the square transposed and as f16, beside PyTorch. */
void measure_turn(struct bench *bench);
/* measure_turn_shared() times that upload from a shared buffer. */
void measure_turn_shared(struct bench *bench);
/* measure_turn_staged() times that upload beside PyTorch uploading first and converting on the
 * device. */
void measure_turn_staged(struct bench *bench);
/* measure_memory() returns the memory that a huge transposed copy takes. It adds no samples. */
struct memory_cost measure_memory(struct bench *bench);
