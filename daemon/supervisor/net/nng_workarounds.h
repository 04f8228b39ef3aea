/* Everything that the supervisor does only because of a fault or a gap in nng. nng_workarounds.c
 * says which versions each workaround applies to, so that it can go when they do. */
#pragma once

#include <chipd/types.h>

#include <nng/nng.h>

#if CHIPD_TLS
#include <mbedtls/x509_crt.h>

/* workaround_peer_certificate() returns the verified certificate of the pipe's peer, or NULL if
 * there is none. The certificate lasts as long as the pipe. Any thread may call it. */
const mbedtls_x509_crt *workaround_peer_certificate(nng_pipe pipe);
#endif

struct nng_tls_config;

/* workaround_warn_of_old_nng() logs a warning if a client can stop this nng from accepting. */
void workaround_warn_of_old_nng(void);

/* workaround_check_socket_path() refuses a path that holds anything but a socket. */
chipd_status workaround_check_socket_path(const char *path);

/* workaround_free_tls_config_later() takes a configuration that has been replaced, or NULL. It
 * frees that at its next call. */
void workaround_free_tls_config_later(struct nng_tls_config *config);

/* workaround_flush_pending_accept() makes the next client of a TLS listener meet the listener's new
 * certificates. It blocks for 200 ms at most, and returns false if it has failed. */
bool workaround_flush_pending_accept(nng_listener listener);
