/* Where a worker listens. Any thread. */
#pragma once

#include <chipd/types.h>

/* Added to the path for the socket that passes descriptors. */
#define ATTACH_SUFFIX ".fd"
#define ATTACH_TOKEN_BYTES 16
/* A Unix socket's 107, less the suffix. */
#define MAX_ENDPOINT_PATH 104
/* nng takes no longer address than 127 bytes. */
#define MAX_ENDPOINT_HOST 109

/* How libchipd starts a private worker. The descriptor is a packet socket, on which the worker
 * sends one Reply when it is ready or has failed. When the socket closes, the worker removes the
 * folder of its endpoint and exits. */
#define PRIVATE_FLAG "--private"
#define PRIVATE_LIFELINE_FD 3

struct endpoint {
    enum endpoint_kind {
        ENDPOINT_LOCAL,
        ENDPOINT_TLS,
        ENDPOINT_TCP,
    } kind;
    char url[128];
    /* Of a local one: */
    char path[MAX_ENDPOINT_PATH + 1];
    char attach_path[MAX_ENDPOINT_PATH + sizeof ATTACH_SUFFIX];
    /* Of the others. An IPv6 address has no brackets. To a listener, port 0 is any free one. */
    char host[MAX_ENDPOINT_HOST + 1];
    uint16_t port;
};

/* From a path, ipc://PATH, tls+tcp://HOST:PORT or tcp://HOST:PORT. */
chipd_status endpoint_parse(const char *text, struct endpoint *out);
void endpoint_set_port(struct endpoint *endpoint, uint16_t port);
/* $CHIPD_RUNTIME_DIR, else /run/chipd. */
const char *endpoint_default_folder(void);
/* NAME.sock in that folder. */
chipd_status endpoint_of_instance(const char *name, struct endpoint *out);
#define DEFAULT_INSTANCE "default"

/* For messages. */
static inline const char *endpoint_name(const struct endpoint *endpoint) {
    return endpoint->kind == ENDPOINT_LOCAL ? endpoint->path : endpoint->url;
}
