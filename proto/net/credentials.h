/* One side's files for mutual TLS, which lie in one folder: ca.crt, by which it knows the other
 * side, and its own tls.crt and tls.key. Any thread. */
#pragma once

#include <chipd/types.h>

#include <nng/nng.h>
#include <time.h>

#define CREDENTIALS_KEY_FILE "tls.key"

struct nng_tls_config;

struct credentials {
    char *authorities, *certificate, *key; /* PEM */
    char subject[2 * CHIPD_MAX_NAME], issuer[2 * CHIPD_MAX_NAME];
    time_t expires;
};

/* Refuses an nng that is too old for the network. */
chipd_status network_check_nng(void);

/* Says what is missing, unreadable, out of date or unfit. Release them after a failure too. */
chipd_status credentials_load(const char *folder, bool is_server, struct credentials *out);
/* Harmless on zeroed ones. */
void credentials_release(struct credentials *credentials);
/* `host` is what a client expects of the worker, and NULL for a worker. */
chipd_status credentials_configure(const struct credentials *credentials, const char *host,
                                   struct nng_tls_config **out);

#if CHIPD_TLS
#include <mbedtls/pk.h>
#include <mbedtls/x509_crt.h>

/* The same, parsed. */
struct parsed_credentials {
    mbedtls_x509_crt authorities, certificate;
    mbedtls_pk_context key;
};

/* Zero `out` first, and release it after a failure too. */
chipd_status credentials_parse(const struct credentials *credentials,
                               struct parsed_credentials *out);
void parsed_credentials_release(struct parsed_credentials *parsed);
/* With a sentence such as "expired on 2026-01-31 12:00 UTC". */
chipd_status certificate_check_dates(const mbedtls_x509_crt *certificate);
/* mbedTLS's source of randomness. */
int tls_random(void *unused, unsigned char *bytes, size_t size);
#endif
