/* The requests for counters, tenants and runs. Their handlers keep to the rules in handlers.h. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"

/* handle_status() answers with the counters of the connection's tenant and the worker's state. */
chipd_status handle_status(struct connection *connection, struct request *request,
                           const Chipd__Request *message);

/* handle_list_tenants() answers with tenants and their oldest runs. An operator sees all tenants,
 * and any other client sees its own. */
chipd_status handle_list_tenants(struct connection *connection, struct request *request,
                                 const Chipd__Request *message);
