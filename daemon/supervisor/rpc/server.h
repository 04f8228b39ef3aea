/* The server: it listens on the worker's addresses, accepts connections, and checks each request
 * against its connection's limits before it passes the request to a handler. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"
#include "daemon/supervisor/rpc/silence.h"

struct server {
    struct connection_table connections;
    struct silence_timer silence;
    struct endpoints endpoints; /* It is a copy, since a reload frees the settings. */
    struct attach_socket attach_sockets[MAX_ENDPOINTS];
};

/* server_init() sets up a server that does not listen yet. It lasts until the process exits. */
void server_init(struct server *server, struct tenant_table *tenants,
                 struct device_handlers device_handlers);

/* server_listen() listens on all addresses in the settings. The worker must have found a device. */
chipd_status server_listen(struct server *server);

/* server_close() closes all sockets. It accepts a server that has never listened. */
void server_close(struct server *server);

/* server_trim() gives back the memory that an idle server does not need. */
void server_trim(struct server *server);

/* server_has_replied_to_all() returns whether no request is unanswered and no reply unsent. */
bool server_has_replied_to_all(struct server *server);
