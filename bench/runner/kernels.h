/* The benchmark's kernels, and the small run that many measures use. Each callable lasts until the
 * program ends. */
#pragma once

#include "bench/runner/bench.h"

/* bench_pair() returns a kernel for both backends, from an OpenCL source and bench/kernels.cu. */
chipd_callable *bench_pair(const char *source, const char *name, const char *entry);
/* bench_kernel() returns a kernel of bench/kernels.cl, for both backends. */
chipd_callable *bench_kernel(const char *entry);
/* fill_small() gives a small run an input that no earlier one has had. */
void fill_small(struct small *small);
/* bind_small() sets the two arguments of the kernel `twice`. */
void bind_small(chipd_args *args, struct small *small);
/* check_small() ends the program unless the output is that of `twice`. */
void check_small(const struct small *small);
/* run_small() runs `twice` once and checks the result. It overwrites the list of arguments. */
void run_small(chipd_worker *worker, const chipd_callable *kernel, chipd_args *args);
