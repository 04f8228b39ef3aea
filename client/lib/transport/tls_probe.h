/* Finding out why a TLS handshake has failed, which nng does not say. */
#pragma once

#include "proto/net/credentials.h"
#include "proto/net/endpoint.h"

/* tls_probe() shakes hands once more, and sends nothing else. It returns the fault as an error, or
 * CHIPD_OK if it finds none with TLS. `folder` is only for messages. It blocks for a bounded time,
 * and any thread may call it. */
chipd_status tls_probe(const struct endpoint *endpoint, const char *folder,
                       const struct credentials *credentials);
