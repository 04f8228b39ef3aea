/* /metrics and /healthz, on nng's HTTP server. The loop answers, so a stuck worker does not. */
#pragma once

#include "core/base/list.h"
#include "proto/net/endpoint.h"

#include <pthread.h>
#include <uv.h>

struct http {
    struct nng_http_server *server;
    uv_async_t wake;
    pthread_mutex_t lock; /* guards `asked` */
    struct list asked;
};

/* It serves until the process exits. */
chipd_status http_listen(struct http *http, uv_loop_t *loop, const struct endpoint *endpoint);
