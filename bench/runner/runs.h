/* The measures of single runs and of transfers. */
#pragma once

#include "bench/runner/bench.h"

struct peer;

/* measure_local() times a small run over the channel, beside the driver's own calls. */
void measure_local(struct bench *bench);
/* measure_local_mapped() times a small run beside a launch on mapped memory. */
void measure_local_mapped(struct bench *bench);
/* measure_local_cupy() times a small run beside CuPy. */
void measure_local_cupy(struct bench *bench);
/* measure_local_torch() times a small run beside PyTorch. */
void measure_local_torch(struct bench *bench);
/* measure_python() times a small run from Python, beside the same from C. */
void measure_python(struct bench *bench);
/* measure_python_cupy() times a small run from Python, beside CuPy. */
void measure_python_cupy(struct bench *bench);
/* measure_dask() times blocks that a Dask cluster maps with chipd, beside the same with NumPy. */
void measure_dask(struct bench *bench);
/* measure_over_nng() times a small run over nng, beside a bare round trip plus the driver's calls.
 */
void measure_over_nng(struct bench *bench);
/* measure_pipelined() times small runs of which many are in flight. */
void measure_pipelined(struct bench *bench);
/* measure_shared() times a large shared buffer there and back, beside pinned transfers. */
void measure_shared(struct bench *bench);
/* measure_duplex() times a stream of runs on large shared buffers, beside transfers both ways. */
void measure_duplex(struct bench *bench);
/* measure_stream() times a large tensor over nng, beside a bare stream. */
void measure_stream(struct bench *bench);
/* measure_large() times `words` there and back, beside a floor's `work`. `floor` is NULL for the
 * usual one. */
void measure_large(struct bench *bench, chipd_worker *worker, uint32_t *words, struct peer *floor,
                   const char *work);
