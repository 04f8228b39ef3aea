/* Creating nng's listeners, and replacing their certificates. */
#include "daemon/supervisor/net/listen_sockets.h"

#include "core/base/error.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/net/nng_workarounds.h"

#include <nng/supplemental/tls/tls.h>

chipd_status listen_sockets_set_credentials(struct listen_sockets *sockets,
                                            const struct credentials *credentials) {
    nng_tls_config *config;
    TRY(credentials_configure(credentials, NULL, &config));
    workaround_free_tls_config_later(sockets->tls_config);
    sockets->tls_config = config;
    for (size_t i = 0; i < sockets->count; i++) {
        const struct listen_socket *socket = &sockets->all[i];
        if (socket->endpoint.kind != ENDPOINT_TLS)
            continue;
        int code = nng_listener_set_ptr(socket->handle, NNG_OPT_TLS_CONFIG, config);
        if (code)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "nng keeps the certificates of %s: %s",
                        socket->endpoint.url, nng_strerror(code));
        if (!workaround_flush_pending_accept(socket->handle))
            log_line(LOG_WARNING, "reload",
                     "the next client on %s still meets the old certificates",
                     socket->endpoint.url);
    }
    return CHIPD_OK;
}

/* Starts listening on the network, and notes the port. Returns nng's error code. */
static int start_on_network(struct listen_socket *socket, nng_tls_config *tls_config) {
    int port = 0;
    int code = nng_listener_set_bool(socket->handle, NNG_OPT_TCP_KEEPALIVE, true);
    if (!code && socket->endpoint.kind == ENDPOINT_TLS)
        code = nng_listener_set_ptr(socket->handle, NNG_OPT_TLS_CONFIG, tls_config);
    if (!code)
        code = nng_listener_start(socket->handle, 0);
    if (!code)
        code = nng_listener_get_int(socket->handle, NNG_OPT_TCP_BOUND_PORT, &port);
    if (!code)
        endpoint_set_port(&socket->endpoint, (uint16_t)port);
    return code;
}

chipd_status listen_sockets_add(struct listen_sockets *sockets, nng_socket socket,
                                const struct endpoint *endpoint) {
    assert(sockets->count < MAX_ENDPOINTS);
    bool is_local = endpoint->kind == ENDPOINT_LOCAL;
    if (is_local)
        TRY(workaround_check_socket_path(endpoint->path));
    struct listen_socket *added = &sockets->all[sockets->count];
    added->endpoint = *endpoint;
    int code = nng_listener_create(&added->handle, socket, endpoint->url);
    if (!code) {
        /* It must be counted before its first client can arrive. */
        sockets->count++;
        code = is_local ? nng_listener_start(added->handle, 0)
                        : start_on_network(added, sockets->tls_config);
    }
    if (code)
        return FAIL(CHIPD_ERR_FILE, "cannot listen on %s: %s", endpoint_name(endpoint),
                    nng_strerror(code));
    return CHIPD_OK;
}

const struct endpoint *listen_sockets_find(const struct listen_sockets *sockets, nng_pipe pipe) {
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->all[i].handle.id == nng_pipe_listener(pipe).id)
            return &sockets->all[i].endpoint;
    return NULL;
}
