/* What nng's TLS does not offer, taken from the calls that nng makes into mbedTLS. Any thread. */
#pragma once

#if CHIPD_TLS
#include <mbedtls/x509_crt.h>
#include <nng/nng.h>

/* tls_peer_certificate() returns the verified certificate of the pipe's peer, or NULL if there is
 * none. The certificate lasts as long as the pipe. */
const mbedtls_x509_crt *tls_peer_certificate(nng_pipe pipe);
#endif
