/* The addresses that the listener listens on, and their certificates. */
#include "core/base/error.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/socket_path.h"

#include <netinet/in.h>
#include <nng/supplemental/tls/tls.h>
#include <string.h>

/* nng has already set up its next connection with the old certificates. This one uses that up. */
static void knock(const struct door *door) {
    nng_sockaddr own;
    if (nng_listener_get_addr(door->own, NNG_OPT_LOCADDR, &own))
        return;
    struct sockaddr_in v4 = {AF_INET, own.s_in.sa_port, {own.s_in.sa_addr}};
    struct sockaddr_in6 v6 = {AF_INET6, own.s_in6.sa_port};
    memcpy(&v6.sin6_addr, own.s_in6.sa_addr, sizeof v6.sin6_addr);
    bool is_v6 = own.s_family == NNG_AF_INET6;
    CLEANUP(close_fd) int fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 200000},
               sizeof(struct timeval));
    if (fd < 0 || connect(fd, is_v6 ? (struct sockaddr *)&v6 : (struct sockaddr *)&v4,
                          is_v6 ? sizeof v6 : sizeof v4))
        log_line(LOG_WARNING, "reload", "the next client on %s still meets the old certificates",
                 door->endpoint.url);
}

chipd_status listener_use_credentials(struct listener *listener,
                                      const struct credentials *credentials) {
    nng_tls_config *config;
    TRY(credentials_configure(credentials, NULL, &config));
    /* nng reads a door's without a lock, so each outlasts its use by one reload. */
    if (listener->former_tls)
        nng_tls_config_free(listener->former_tls);
    listener->former_tls = listener->tls;
    listener->tls = config;
    for (const struct door *door = listener->doors; door < listener->doors + listener->door_count;
         door++) {
        if (door->endpoint.kind != ENDPOINT_TLS)
            continue;
        int code = nng_listener_set_ptr(door->own, NNG_OPT_TLS_CONFIG, config);
        if (code)
            return FAIL(CHIPD_ERR_UNSUPPORTED, "nng keeps the certificates of %s: %s",
                        door->endpoint.url, nng_strerror(code));
        knock(door);
    }
    return CHIPD_OK;
}

chipd_status listener_listen(struct listener *listener, const struct endpoint *endpoint) {
    bool is_local = endpoint->kind == ENDPOINT_LOCAL;
    if (is_local)
        TRY(socket_path_check(endpoint->path));
    struct door *door = &listener->doors[listener->door_count];
    door->endpoint = *endpoint;
    int port, code = nng_listener_create(&door->own, listener->socket, endpoint->url);
    listener->door_count += !code;
    if (!code && !is_local)
        code = nng_listener_set_bool(door->own, NNG_OPT_TCP_KEEPALIVE, true);
    if (!code && endpoint->kind == ENDPOINT_TLS)
        code = nng_listener_set_ptr(door->own, NNG_OPT_TLS_CONFIG, listener->tls);
    if (!code)
        code = nng_listener_start(door->own, 0);
    if (!code && !is_local &&
        !(code = nng_listener_get_int(door->own, NNG_OPT_TCP_BOUND_PORT, &port)))
        endpoint_set_port(&door->endpoint, (uint16_t)port);
    if (code)
        return FAIL(CHIPD_ERR_FILE, "cannot listen on %s: %s", endpoint_name(endpoint),
                    nng_strerror(code));
    return CHIPD_OK;
}
