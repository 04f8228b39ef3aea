/* One side's files for mutual TLS, which lie in one folder. By ca.crt it knows the other side, and
 * tls.crt and tls.key are its own. Any thread. */
#pragma once

#include <chipd/types.h>

#include <nng/nng.h>
#include <time.h>

#define CREDENTIALS_KEY_FILE "tls.key"

struct nng_tls_config;

struct credentials {
    char *authorities, *certificate, *key;                        /* the three files, as PEM */
    char subject[2 * CHIPD_MAX_NAME], issuer[2 * CHIPD_MAX_NAME]; /* of its own certificate */
    time_t expires;                                               /* when that certificate does */
};

/* network_check_nng() refuses an nng that is too old to be used on a network. */
chipd_status network_check_nng(void);

/* credentials_load() reads and checks the folder's files. The error says what is missing,
 * unreadable, out of date or unfit. The caller releases `out`, after a failure too. */
chipd_status credentials_load(const char *folder, bool is_server, struct credentials *out);
/* credentials_release() wipes the key and frees the files. It is harmless on zeroed credentials. */
void credentials_release(struct credentials *credentials);
/* credentials_configure() makes nng's configuration, which the caller frees with
 * nng_tls_config_free(). A client passes the `host` that it expects the worker to be, and a worker
 * passes NULL. */
chipd_status credentials_configure(const struct credentials *credentials, const char *host,
                                   struct nng_tls_config **out);

#if CHIPD_TLS
#include <mbedtls/pk.h>
#include <mbedtls/x509_crt.h>

/* These are the three files as mbedTLS has parsed them. */
struct parsed_credentials {
    mbedtls_x509_crt authorities, certificate;
    mbedtls_pk_context key;
};

/* credentials_parse() parses the files. The caller zeroes `out` first, and releases it after a
 * failure too. */
chipd_status credentials_parse(const struct credentials *credentials,
                               struct parsed_credentials *out);
/* parsed_credentials_release() frees what credentials_parse() has made. */
void parsed_credentials_release(struct parsed_credentials *parsed);
/* certificate_check_dates() refuses a certificate that is not valid now. The message lacks a
 * subject, as in "expired on 2026-01-31 12:00 UTC". */
chipd_status certificate_check_dates(const mbedtls_x509_crt *certificate);
/* tls_random() fills the bytes from the kernel, as mbedTLS's source of randomness. It returns 0 on
 * success. */
int tls_random(void *unused, unsigned char *bytes, size_t size);
#endif
