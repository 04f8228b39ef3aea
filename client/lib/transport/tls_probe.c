/* A handshake with mbedTLS itself, which shows what is wrong with either side's certificate. */
#include "client/lib/transport/tls_probe.h"

#include "core/base/error.h"
#include "core/base/text.h"

#if CHIPD_TLS
#include <arpa/inet.h>
#include <errno.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define TIMEOUT_S 5
#define NAMES_BYTES 512

/* What the worker's certificate has shown. */
struct peer_certificate {
    bool is_seen;
    uint32_t faults; /* MBEDTLS_X509_BADCERT_* */
    char issuer[NAMES_BYTES], hosts[NAMES_BYTES];
    char dates[128]; /* what is wrong with the dates in its chain, or "" */
};

/* list_hosts() writes the names and addresses that the certificate is for, or else its subject. */
static void list_hosts(const mbedtls_x509_crt *certificate, struct text hosts) {
    const mbedtls_x509_sequence *at = &certificate->subject_alt_names;
    for (; at && at->buf.p; at = at->next) {
        int kind = at->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK;
        const char *comma = hosts.length ? ", " : "";
        char address[INET6_ADDRSTRLEN];
        if (kind == MBEDTLS_X509_SAN_DNS_NAME)
            text_add(&hosts, "%s%.*s", comma, (int)at->buf.len, at->buf.p);
        if (kind == MBEDTLS_X509_SAN_IP_ADDRESS && (at->buf.len == 4 || at->buf.len == 16))
            text_add(&hosts, "%s%s", comma,
                     inet_ntop(at->buf.len == 4 ? AF_INET : AF_INET6, at->buf.p, address,
                               sizeof address));
    }
    if (!hosts.length)
        mbedtls_x509_dn_gets(hosts.buffer, hosts.capacity, &certificate->subject);
}

// NOLINTNEXTLINE(readability-non-const-parameter): mbedTLS's type
static int on_certificate(void *data, mbedtls_x509_crt *certificate, int depth, uint32_t *faults) {
    struct peer_certificate *peer = data;
    peer->is_seen = true;
    if (certificate_check_dates(certificate))
        snprintf(peer->dates, sizeof peer->dates, "%s%s", depth ? "is from a CA that " : "",
                 chipd_error());
    peer->faults |= *faults;
    if (!depth) {
        mbedtls_x509_dn_gets(peer->issuer, sizeof peer->issuer, &certificate->issuer);
        list_hosts(certificate, (struct text){peer->hosts, sizeof peer->hosts});
    }
    return 0;
}

static int send_bytes(void *fd, const unsigned char *bytes, size_t size) {
    ssize_t sent = TEMP_FAILURE_RETRY(send(*(int *)fd, bytes, size, MSG_NOSIGNAL));
    return sent < 0 ? MBEDTLS_ERR_NET_SEND_FAILED : (int)sent;
}

static int receive_bytes(void *fd, unsigned char *bytes, size_t size) {
    ssize_t got = TEMP_FAILURE_RETRY(recv(*(int *)fd, bytes, size, 0));
    if (got >= 0)
        return (int)got;
    return errno == EAGAIN ? MBEDTLS_ERR_SSL_TIMEOUT : MBEDTLS_ERR_NET_RECV_FAILED;
}

/* connect_to() returns a connected socket that has timeouts, or -1. */
static int connect_to(const struct endpoint *endpoint) {
    char port[8];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct addrinfo *found;
    if (getaddrinfo(endpoint->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
        return -1;
    int fd = -1;
    for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
        const struct timeval timeout = {TIMEOUT_S};
        fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) ||
            setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
            connect(fd, at->ai_addr, at->ai_addrlen))
            close_fd(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

/* run_handshake() returns mbedTLS's code for the handshake, or 0 if it cannot even try one. */
static int run_handshake(int fd, const char *host, struct parsed_credentials *own,
                         struct peer_certificate *peer) {
    CLEANUP(mbedtls_ssl_config_free) mbedtls_ssl_config config;
    CLEANUP(mbedtls_ssl_free) mbedtls_ssl_context ssl;
    mbedtls_ssl_config_init(&config);
    mbedtls_ssl_init(&ssl);
    if (mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                    MBEDTLS_SSL_PRESET_DEFAULT))
        return 0;
    mbedtls_ssl_conf_max_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
    mbedtls_ssl_conf_rng(&config, tls_random, NULL);
    mbedtls_ssl_conf_ca_chain(&config, &own->authorities, NULL);
    mbedtls_ssl_conf_verify(&config, on_certificate, peer);
    if (mbedtls_ssl_conf_own_cert(&config, &own->certificate, &own->key) ||
        mbedtls_ssl_setup(&ssl, &config) || mbedtls_ssl_set_hostname(&ssl, host))
        return 0;
    mbedtls_ssl_set_bio(&ssl, &fd, send_bytes, receive_bytes, NULL);
    int code = mbedtls_ssl_handshake(&ssl);
    if (peer->is_seen)
        peer->faults |= mbedtls_ssl_get_verify_result(&ssl);
    return code;
}

chipd_status tls_probe(const struct endpoint *endpoint, const char *folder,
                       const struct credentials *credentials) {
    CLEANUP(parsed_credentials_release) struct parsed_credentials own = {0};
    TRY(credentials_parse(credentials, &own));
    CLEANUP(close_fd) int fd = connect_to(endpoint);
    struct peer_certificate peer = {false};
    int code = fd < 0 ? 0 : run_handshake(fd, endpoint->host, &own, &peer);
    if (!code || code == MBEDTLS_ERR_SSL_TIMEOUT)
        return CHIPD_OK;
    if (!peer.is_seen)
        return FAIL(CHIPD_ERR_UNREACHABLE,
                    "what listens there hangs up, or does not speak TLS 1.2");
    if (peer.faults & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        return FAIL(CHIPD_ERR_DENIED,
                    "the worker's certificate is from a foreign CA: '%s' is not in %s/ca.crt",
                    peer.issuer, folder);
    if (*peer.dates)
        return FAIL(CHIPD_ERR_DENIED, "the worker's certificate %s", peer.dates);
    if (peer.faults & MBEDTLS_X509_BADCERT_CN_MISMATCH)
        return FAIL(CHIPD_ERR_DENIED, "wrong host name: the worker's certificate is for %s, not %s",
                    peer.hosts, endpoint->host);
    if (peer.faults)
        return FAIL(CHIPD_ERR_DENIED,
                    "the worker's certificate is not meant for a server, or its key is too weak");
    /* The dates and the use of the client's certificate were checked when it was loaded. */
    return FAIL(CHIPD_ERR_DENIED,
                "the worker refuses the client's certificate '%s' as from a foreign CA, '%s', "
                "unless its log says otherwise",
                credentials->subject, credentials->issuer);
}

#else

chipd_status tls_probe(const struct endpoint *endpoint, const char *folder,
                       const struct credentials *credentials) {
    (void)endpoint;
    (void)folder;
    (void)credentials;
    return CHIPD_OK;
}
#endif
