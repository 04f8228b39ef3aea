/* The table of what a client may ask over nng. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"

/* handle_request() passes a request to its handler, and first binds the connection to a tenant if
 * it has none. If it returns CHIPD_OK, the request has been ended or will be. Otherwise the caller
 * answers with the error. `message` lasts only until the next request. Each handler keeps to the
 * same rules. */
chipd_status handle_request(struct connection *connection, struct request *request,
                            const Chipd__Request *message);
