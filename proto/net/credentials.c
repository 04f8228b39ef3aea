/* Loading and checking the files for TLS. In a build without mbedTLS, loading them fails with a
 * message that says so. */
#include "proto/net/credentials.h"

#include "core/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

chipd_status network_check_nng(void) {
    char *rest;
    if (strtol(nng_version(), &rest, 10) == 1 && strtol(rest + 1, NULL, 10) < 10)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the network takes nng 1.10 or newer, and this is %s",
                    nng_version());
    return CHIPD_OK;
}

void credentials_release(struct credentials *credentials) {
    if (credentials->key)
        explicit_bzero(credentials->key, strlen(credentials->key));
    free(credentials->key);
    free(credentials->certificate);
    free(credentials->authorities);
    *credentials = (struct credentials){NULL};
}

#if CHIPD_TLS
#include <mbedtls/oid.h>
#include <nng/supplemental/tls/tls.h>
#include <sys/random.h>

#define MAX_FILE_BYTES MIB
#define DATE_BYTES 32

int tls_random(void *unused, unsigned char *bytes, size_t size) {
    (void)unused;
    return TEMP_FAILURE_RETRY(getrandom(bytes, size, 0)) == (ssize_t)size ? 0 : -1;
}

/* read_pem() reads a file into `*out`, which the caller frees after a failure too. `what` describes
 * the file for the error. */
static chipd_status read_pem(const char *folder, const char *name, const char *what, char **out) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return FAIL(CHIPD_ERR_FILE, "%s is missing: there is no %s; taskctl certs makes one", what,
                    path);
    if (fd < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read %s", path);
    *out = calloc(1, MAX_FILE_BYTES + 1);
    if (!*out)
        return FAIL_NO_MEMORY();
    ssize_t size = read(fd, *out, MAX_FILE_BYTES);
    if (size < 0)
        return FAIL_ERRNO(CHIPD_ERR_FILE, "cannot read %s", path);
    if ((size_t)size == MAX_FILE_BYTES || !strstr(*out, "-----BEGIN "))
        return FAIL(CHIPD_ERR_FILE, "%s is not a PEM file of less than 1 MiB", path);
    return CHIPD_OK;
}

static int parse_certificates(mbedtls_x509_crt *out, const char *pem) {
    mbedtls_x509_crt_init(out);
    return mbedtls_x509_crt_parse(out, (const unsigned char *)pem, strlen(pem) + 1);
}

chipd_status credentials_parse(const struct credentials *credentials,
                               struct parsed_credentials *out) {
    if (parse_certificates(&out->authorities, credentials->authorities))
        return FAIL(CHIPD_ERR_FILE, "ca.crt is damaged, or is not a certificate");
    if (parse_certificates(&out->certificate, credentials->certificate))
        return FAIL(CHIPD_ERR_FILE,
                    "tls.crt is damaged, or is not a certificate for an EC or RSA key");
    mbedtls_pk_init(&out->key);
    int code = mbedtls_pk_parse_key(&out->key, (const unsigned char *)credentials->key,
                                    strlen(credentials->key) + 1, NULL, 0, tls_random, NULL);
    if (code)
        return FAIL(CHIPD_ERR_FILE, CREDENTIALS_KEY_FILE " %s",
                    code == MBEDTLS_ERR_PK_PASSWORD_REQUIRED
                        ? "has a password, and chipd cannot ask for it"
                        : "is damaged, or is not an EC or RSA key");
    return CHIPD_OK;
}

void parsed_credentials_release(struct parsed_credentials *parsed) {
    mbedtls_x509_crt_free(&parsed->authorities);
    mbedtls_x509_crt_free(&parsed->certificate);
    mbedtls_pk_free(&parsed->key);
}

static const char *date_text(const mbedtls_x509_time *date, char text[DATE_BYTES]) {
    snprintf(text, DATE_BYTES, "%d-%02d-%02d %02d:%02d UTC", date->year, date->mon, date->day,
             date->hour, date->min);
    return text;
}

chipd_status certificate_check_dates(const mbedtls_x509_crt *certificate) {
    char date[DATE_BYTES];
    if (mbedtls_x509_time_is_past(&certificate->valid_to))
        return FAIL(CHIPD_ERR_DENIED, "expired on %s", date_text(&certificate->valid_to, date));
    if (mbedtls_x509_time_is_future(&certificate->valid_from))
        return FAIL(CHIPD_ERR_DENIED, "is not valid before %s; is this host's clock right?",
                    date_text(&certificate->valid_from, date));
    return CHIPD_OK;
}

/* check_usable() checks the dates, that the key belongs to the certificate, and that the
 * certificate is meant for this side. */
static chipd_status check_usable(const struct parsed_credentials *parsed, const char *own,
                                 bool is_server) {
    const mbedtls_x509_crt *authority = &parsed->authorities;
    while (authority && certificate_check_dates(authority))
        authority = authority->next;
    if (!authority)
        return FAIL(CHIPD_ERR_DENIED, "the CA's certificate %s", chipd_error());
    if (certificate_check_dates(&parsed->certificate))
        return FAIL(CHIPD_ERR_DENIED, "%s %s", own, chipd_error());
    if (mbedtls_pk_check_pair(&parsed->certificate.pk, &parsed->key, tls_random, NULL))
        return FAIL(CHIPD_ERR_FILE, CREDENTIALS_KEY_FILE " is not the key of tls.crt");
    const char *usage = is_server ? MBEDTLS_OID_SERVER_AUTH : MBEDTLS_OID_CLIENT_AUTH;
    if (mbedtls_x509_crt_check_extended_key_usage(&parsed->certificate, usage, strlen(usage)))
        return FAIL(CHIPD_ERR_DENIED, "tls.crt is not meant for a %s",
                    is_server ? "server" : "client");
    return CHIPD_OK;
}

chipd_status credentials_load(const char *folder, bool is_server, struct credentials *out) {
    *out = (struct credentials){NULL};
    const char *own = is_server ? "the worker's certificate" : "the client's certificate";
    TRY(network_check_nng());
    TRY(read_pem(folder, "tls.crt", own, &out->certificate));
    TRY(read_pem(folder, CREDENTIALS_KEY_FILE, "the certificate's key", &out->key));
    TRY(read_pem(folder, "ca.crt", "the CA's certificate", &out->authorities));
    CLEANUP(parsed_credentials_release) struct parsed_credentials parsed = {0};
    TRY_IN(credentials_parse(out, &parsed), "%s", folder);
    TRY_IN(check_usable(&parsed, own, is_server), "%s", folder);
    mbedtls_x509_dn_gets(out->subject, sizeof out->subject, &parsed.certificate.subject);
    mbedtls_x509_dn_gets(out->issuer, sizeof out->issuer, &parsed.certificate.issuer);
    const mbedtls_x509_time *end = &parsed.certificate.valid_to;
    out->expires = timegm(&(struct tm){
        .tm_year = end->year - 1900,
        .tm_mon = end->mon - 1,
        .tm_mday = end->day,
        .tm_hour = end->hour,
        .tm_min = end->min,
        .tm_sec = end->sec,
    });
    return CHIPD_OK;
}

chipd_status credentials_configure(const struct credentials *credentials, const char *host,
                                   struct nng_tls_config **out) {
    nng_tls_config *config = NULL;
    int code = nng_tls_config_alloc(&config, host ? NNG_TLS_MODE_CLIENT : NNG_TLS_MODE_SERVER);
    /* TLS 1.3 keeps all connections' keys in one table, which an mbedTLS that was built without
     * threads does not lock. conda-forge's is one, and nng calls it from several. */
    if (!code)
        code = nng_tls_config_version(config, NNG_TLS_1_2, NNG_TLS_1_2);
    if (!code)
        code = nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED);
    if (!code)
        code = nng_tls_config_ca_chain(config, credentials->authorities, NULL);
    if (!code)
        code = nng_tls_config_own_cert(config, credentials->certificate, credentials->key, NULL);
    if (!code && host)
        code = nng_tls_config_server_name(config, host);
    if (code) {
        if (config)
            nng_tls_config_free(config);
        *out = NULL;
        return FAIL(CHIPD_ERR_UNSUPPORTED, "nng cannot set TLS up: %s", nng_strerror(code));
    }
    *out = config;
    return CHIPD_OK;
}

#else

chipd_status credentials_load(const char *folder, bool is_server, struct credentials *out) {
    (void)folder;
    (void)is_server;
    *out = (struct credentials){NULL};
    return credentials_configure(out, NULL, &(struct nng_tls_config *){NULL});
}

chipd_status credentials_configure(const struct credentials *credentials, const char *host,
                                   struct nng_tls_config **out) {
    (void)credentials;
    (void)host;
    *out = NULL;
    TRY(network_check_nng());
    return FAIL(CHIPD_ERR_UNSUPPORTED, "this chipd was built without mbedTLS 3.6");
}
#endif
