/* The requests Register and Unregister. Their handlers keep to the rules in handlers.h. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"

/* handle_register() takes one part of a callable. It answers the last part once an executor has
 * loaded the callable, and the connection then holds it. A known callable needs no more parts. */
chipd_status handle_register(struct connection *connection, struct request *request,
                             const Chipd__Request *message);

/* handle_unregister() lets go of a callable that the connection holds. */
chipd_status handle_unregister(struct connection *connection, struct request *request,
                               const Chipd__Request *message);
