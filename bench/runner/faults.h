/* The measures of how soon a tenant is served again. Their floor is a fresh process. */
#pragma once

#include "bench/runner/bench.h"

/* measure_fault() times the way from a kernel that faults to the next good result. */
void measure_fault(struct bench *bench);
/* measure_second_fault() times a fault that comes right after another. */
void measure_second_fault(struct bench *bench);
/* measure_hang() times the way from a hung kernel's deadline to the next good result. */
void measure_hang(struct bench *bench);
