/* The measure of TLS. */
#pragma once

#include "bench/runner/bench.h"

/* measure_tls() times a large tensor over TLS on loopback, beside a bare stream. */
void measure_tls(struct bench *bench);
