/* The workarounds for nng. Each begins with the versions that it applies to. chipd offers TLS only
 * with nng 1.10 or newer, and is tested with 1.11, so later versions may not need them. */
#include "daemon/supervisor/net/nng_workarounds.h"

#include "core/base/error.h"
#include "daemon/shared/log.h"
#include "proto/net/credentials.h"

#include <netinet/in.h>
#include <nng/supplemental/tls/tls.h>
#include <string.h>
#include <sys/stat.h>

#if CHIPD_TLS
#include <dlfcn.h>
#include <mbedtls/ssl.h>
#include <pthread.h>
#endif

/* nng before 1.10: a client that connects and closes at once can stop a listener for good. There is
 * no way around that. The settings refuse to listen on the network with such a version. */
void workaround_warn_of_old_nng(void) {
    if (network_check_nng())
        log_line(LOG_WARNING, "config",
                 "warning: with nng %s, one client that connects and closes at once can stop this "
                 "worker from accepting others until it is restarted; build with nng 1.10 or newer",
                 nng_version());
}

/* nng up to 1.11 at least: a listener deletes whatever file lies at its path, taking it for a
 * socket that a dead process has left. */
chipd_status workaround_check_socket_path(const char *path) {
    struct stat file;
    if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
        return FAIL(CHIPD_ERR_FILE, "cannot listen on %s: it exists and is not a socket", path);
    return CHIPD_OK;
}

/* nng 1.10 to 1.11 at least: its threads read a listener's TLS configuration without a lock. So a
 * configuration must outlast its replacement, and here it does so by one reload. */
void workaround_free_tls_config_later(nng_tls_config *config) {
    static nng_tls_config *previous;
    if (previous)
        nng_tls_config_free(previous);
    previous = config;
}

/* nng 1.10 to 1.11 at least: a listener sets up its next connection in advance, with the
 * certificates that it has at that time. The supervisor connects to itself to use that one up. */
bool workaround_flush_pending_accept(nng_listener listener) {
    nng_sockaddr own;
    if (nng_listener_get_addr(listener, NNG_OPT_LOCADDR, &own))
        return true;
    bool is_v6 = own.s_family == NNG_AF_INET6;
    CLEANUP(close_fd) int fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    struct timeval timeout = {.tv_usec = 200000};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (is_v6) {
        struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = own.s_in6.sa_port};
        memcpy(&address.sin6_addr, own.s_in6.sa_addr, sizeof address.sin6_addr);
        return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    }
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = own.s_in.sa_port, .sin_addr.s_addr = own.s_in.sa_addr};
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

#if CHIPD_TLS
/* The daemon exports two of mbedTLS's functions, so that nng's calls reach these wrappers first.
 * Both run on nng's threads. */
#define EXPORTED __attribute__((visibility("default")))

/* Returns why a handshake refused the client's certificate, or NULL if it failed otherwise. */
static const char *explain_refusal(const mbedtls_ssl_context *ssl, int code) {
    if (code == MBEDTLS_ERR_SSL_NO_CLIENT_CERTIFICATE)
        return "it has none";
    uint32_t faults = mbedtls_ssl_get_verify_result(ssl);
    if (!faults || faults == UINT32_MAX)
        return NULL;
    if (faults & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        return "it is from another CA";
    if (faults & MBEDTLS_X509_BADCERT_EXPIRED)
        return "it or its CA has expired";
    if (faults & MBEDTLS_X509_BADCERT_FUTURE)
        return "it is not valid yet";
    return "its key or use is unfit";
}

/* nng 1.10 to 1.11 at least, with mbedTLS 3.6: nng shakes hands on several threads with one key.
 * Signing changes an RSA key, and an mbedTLS that was built without threads does not lock it. Nor
 * does nng say why a handshake failed. This wrapper takes a lock, and logs the reason. */
EXPORTED int mbedtls_ssl_handshake(mbedtls_ssl_context *ssl) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int (*real_handshake)(mbedtls_ssl_context *);
    pthread_mutex_lock(&lock);
    if (!real_handshake)
        *(void **)&real_handshake = dlsym(RTLD_NEXT, "mbedtls_ssl_handshake");
    int code = real_handshake(ssl);
    pthread_mutex_unlock(&lock);
    if (!code || code == MBEDTLS_ERR_SSL_WANT_READ || code == MBEDTLS_ERR_SSL_WANT_WRITE)
        return code;
    const char *reason = explain_refusal(ssl, code);
    if (reason && log_has_room())
        log_line(LOG_NOTICE, "refused", "refused a client for its certificate: %s", reason);
    return code;
}

/* nng 1.10 to 1.11 at least: it gives only the end of a peer's subject, from the first common name
 * on, which is the same for many people. Asking for that makes nng fetch the whole certificate on
 * the asking thread, and this wrapper remembers what nng fetched. */
static _Thread_local const mbedtls_x509_crt *latest_certificate;

EXPORTED const mbedtls_x509_crt *mbedtls_ssl_get_peer_cert(const mbedtls_ssl_context *ssl) {
    const mbedtls_x509_crt *(*real_get_peer_cert)(const mbedtls_ssl_context *);
    *(void **)&real_get_peer_cert = dlsym(RTLD_NEXT, "mbedtls_ssl_get_peer_cert");
    latest_certificate = real_get_peer_cert(ssl);
    return latest_certificate;
}

const mbedtls_x509_crt *workaround_peer_certificate(nng_pipe pipe) {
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
