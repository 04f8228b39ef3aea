/* The addresses on which an nng socket listens, and the certificates of those that use TLS. */
#pragma once

#include "daemon/settings/settings.h"

#include <nng/nng.h>

struct listen_socket {
    struct endpoint endpoint; /* It has the port that was bound, even if port 0 was asked for. */
    nng_listener handle;
};

/* A zeroed set is empty. Closing the nng socket closes all of its listen sockets. */
struct listen_sockets {
    struct listen_socket all[MAX_ENDPOINTS];
    _Atomic size_t count; /* nng's threads read the sockets below this index. */
    struct nng_tls_config *tls_config;
};

/* listen_sockets_set_credentials() sets the certificates that new TLS clients meet. Call it before
 * adding a TLS address. Connections keep the certificates that they began with. */
chipd_status listen_sockets_set_credentials(struct listen_sockets *sockets,
                                            const struct credentials *credentials);

/* listen_sockets_add() makes `socket` listen on one more address. */
chipd_status listen_sockets_add(struct listen_sockets *sockets, nng_socket socket,
                                const struct endpoint *endpoint);

/* listen_sockets_find() returns the address on which a pipe was accepted, or NULL if it is none of
 * these. Any thread may call it. */
const struct endpoint *listen_sockets_find(const struct listen_sockets *sockets, nng_pipe pipe);
