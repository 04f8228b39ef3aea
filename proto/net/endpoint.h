/* Where a worker listens. Any thread. */
#pragma once

#include <chipd/types.h>

/* The socket that passes descriptors has the worker's path with this suffix. */
#define ATTACH_SUFFIX ".fd"
#define ATTACH_TOKEN_BYTES 16
/* A Unix socket's path has at most 107 bytes, and the suffix must fit too. */
#define MAX_ENDPOINT_PATH 104
/* nng takes no longer address than 127 bytes. */
#define MAX_ENDPOINT_HOST 109

/* The library starts a private worker with this flag, and with a packet socket as the descriptor
 * below. The worker sends one Reply on it when it is ready or has failed. When the socket closes,
 * the worker removes the folder of its endpoint and exits. */
#define PRIVATE_FLAG "--private"
#define PRIVATE_LIFELINE_FD 3

struct endpoint {
    enum endpoint_kind {
        ENDPOINT_LOCAL,
        ENDPOINT_TLS,
        ENDPOINT_TCP,
    } kind;
    char url[128]; /* as nng takes it */
    /* A local endpoint has the two paths. */
    char path[MAX_ENDPOINT_PATH + 1];
    char attach_path[MAX_ENDPOINT_PATH + sizeof ATTACH_SUFFIX];
    /* The others have a host and a port. An IPv6 address has no brackets. To a listener, port 0
     * means any free one. */
    char host[MAX_ENDPOINT_HOST + 1];
    uint16_t port;
};

/* endpoint_parse() reads a path, ipc://PATH, tls+tcp://HOST:PORT or tcp://HOST:PORT. An empty host
 * or * means 0.0.0.0. */
chipd_status endpoint_parse(const char *text, struct endpoint *out);
/* endpoint_set_port() changes the port of an endpoint on the network, in its URL too. */
void endpoint_set_port(struct endpoint *endpoint, uint16_t port);
/* endpoint_default_folder() returns $CHIPD_RUNTIME_DIR, or else /run/chipd. */
const char *endpoint_default_folder(void);
/* endpoint_of_instance() gives the endpoint NAME.sock in the default folder. */
chipd_status endpoint_of_instance(const char *name, struct endpoint *out);
#define DEFAULT_INSTANCE "default"

/* endpoint_name() returns what messages call the endpoint: its path, or else its URL. */
static inline const char *endpoint_name(const struct endpoint *endpoint) {
    return endpoint->kind == ENDPOINT_LOCAL ? endpoint->path : endpoint->url;
}
