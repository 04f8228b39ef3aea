/* The transport that works from any host: each request is an exchange over the link, which the
 * supervisor relays to the executor. */
#pragma once

#include "client/lib/transport/link.h"
#include "client/lib/transport/transport.h"

/* nng_transport_create() makes a transport that borrows the link. */
chipd_status nng_transport_create(struct link *link, struct transport **out);
