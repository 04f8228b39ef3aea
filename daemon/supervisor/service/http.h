/* The pages /metrics and /healthz, on nng's HTTP server. The loop writes each answer, so a worker
 * whose loop is stuck does not answer. */
#pragma once

#include "daemon/supervisor/tenant/tenant_table.h"

#include <pthread.h>

struct http {
    const struct tenant_table *tenants;
    struct nng_http_server *server;
    uv_async_t wake;
    pthread_mutex_t lock; /* It guards `queue`. */
    struct list queue;    /* These requests have come on nng's threads, and wait for the loop. */
};

/* http_listen() serves the pages at an address until the process exits. Call it at most once. */
chipd_status http_listen(struct http *http, const struct tenant_table *tenants,
                         const struct endpoint *endpoint);
