/* The transport for a worker on this host: two rings in memory that the executor maps too. */
#pragma once

#include "client/lib/transport/transport.h"
#include "proto/net/endpoint.h"

/* channel_transport_create() attaches to the worker with the token from its welcome, and blocks
 * until it has a channel. `*attach_socket` becomes the caller's, and must stay open while the
 * transport is in use. After a failure it is -1. */
chipd_status channel_transport_create(const struct endpoint *endpoint,
                                      const ProtobufCBinaryData *token, int *attach_socket,
                                      struct transport **out);
