/* The worker's counters in Prometheus's text format. */
#pragma once

#include <stdio.h>

struct supervisor;

void metrics_write(const struct supervisor *supervisor, FILE *out);
