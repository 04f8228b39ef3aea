/* The daemon exports two of mbedTLS's functions, so that nng's calls reach them first. */
#include "daemon/supervisor/tls_hooks.h"

#if CHIPD_TLS
#include "daemon/shared/log.h"

#include <dlfcn.h>
#include <mbedtls/ssl.h>
#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

static void log_refusal(const mbedtls_ssl_context *ssl, int code) {
    uint32_t faults = mbedtls_ssl_get_verify_result(ssl);
    const char *why = code == MBEDTLS_ERR_SSL_NO_CLIENT_CERTIFICATE ? "it has none"
                      : !faults || faults == UINT32_MAX             ? NULL
                      : faults & MBEDTLS_X509_BADCERT_NOT_TRUSTED   ? "it is from another CA"
                      : faults & MBEDTLS_X509_BADCERT_EXPIRED       ? "it or its CA has expired"
                      : faults & MBEDTLS_X509_BADCERT_FUTURE        ? "it is not valid yet"
                                                                    : "its key or use is unfit";
    if (why && log_has_room())
        log_line(LOG_NOTICE, "refused", "refused a client for its certificate: %s", why);
}

/* nng shakes hands on several threads with one key, and signing changes an RSA key, which an
 * mbedTLS that was built without threads does not lock. Nor does nng say why a handshake failed. */
EXPORTED int mbedtls_ssl_handshake(mbedtls_ssl_context *ssl) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int (*shake_hands)(mbedtls_ssl_context *);
    pthread_mutex_lock(&lock);
    if (!shake_hands)
        *(void **)&shake_hands = dlsym(RTLD_NEXT, "mbedtls_ssl_handshake");
    int code = shake_hands(ssl);
    pthread_mutex_unlock(&lock);
    if (code && code != MBEDTLS_ERR_SSL_WANT_READ && code != MBEDTLS_ERR_SSL_WANT_WRITE)
        log_refusal(ssl, code);
    return code;
}

/* The certificate that nng has last looked at on this thread. */
static _Thread_local const mbedtls_x509_crt *latest_certificate;

EXPORTED const mbedtls_x509_crt *mbedtls_ssl_get_peer_cert(const mbedtls_ssl_context *ssl) {
    const mbedtls_x509_crt *(*get_certificate)(const mbedtls_ssl_context *);
    *(void **)&get_certificate = dlsym(RTLD_NEXT, "mbedtls_ssl_get_peer_cert");
    latest_certificate = get_certificate(ssl);
    return latest_certificate;
}

/* nng itself gives only the end of the subject, from its first common name on, which is the same
 * for many people. Asking for that makes nng fetch the certificate, on the asking thread. */
const mbedtls_x509_crt *tls_peer_certificate(nng_pipe pipe) {
    bool is_verified = false;
    char *end_of_subject = NULL;
    latest_certificate = NULL;
    if (nng_pipe_get_bool(pipe, NNG_OPT_TLS_VERIFIED, &is_verified) || !is_verified ||
        nng_pipe_get_string(pipe, "tls-peer-cn", &end_of_subject))
        return NULL;
    nng_strfree(end_of_subject);
    return latest_certificate;
}
#endif
