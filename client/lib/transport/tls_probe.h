/* nng does not say why a handshake has failed. This shakes hands once more to find out, and sends
 * nothing else. Any thread. */
#pragma once

#include "proto/net/credentials.h"
#include "proto/net/endpoint.h"

/* CHIPD_OK if it finds no fault with TLS. `folder` is for messages. */
chipd_status tls_probe(const struct endpoint *endpoint, const char *folder,
                       const struct credentials *credentials);
