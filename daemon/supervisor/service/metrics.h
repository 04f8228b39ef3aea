/* The worker's counters in Prometheus's text format. */
#pragma once

#include "daemon/supervisor/tenant/tenant_table.h"

#include <stdio.h>

/* metrics_write() writes the metrics of the worker and of each tenant to `out`. */
void metrics_write(const struct tenant_table *tenants, FILE *out);
