/* The measures of the example paged_attention, beside the same launches from CuPy. */
#pragma once

#include "bench/runner/bench.h"

/* measure_attention() times one of the example's tasks. */
void measure_attention(struct bench *bench);
/* measure_attention_moved() gives each run another block table. */
void measure_attention_moved(struct bench *bench);
