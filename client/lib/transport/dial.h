/* Connecting an nng socket to a worker, and saying why that has failed. */
#pragma once

#include "proto/net/endpoint.h"

#include <nng/nng.h>

/* dial_worker() connects the socket, and blocks for a bounded time. It returns CHIPD_ERR_NOT_FOUND
 * if nothing listens at the endpoint. A `tls_folder` of NULL means the default one. */
chipd_status dial_worker(nng_socket socket, const struct endpoint *endpoint,
                         const char *tls_folder);
