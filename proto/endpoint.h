/* Where a worker listens. Any thread. */
#pragma once

#include <chipd/types.h>

/* Added to the path for the socket that passes descriptors. */
#define ATTACH_SUFFIX ".fd"
#define ATTACH_TOKEN_BYTES 16
/* A Unix socket's 107, less the suffix. */
#define MAX_ENDPOINT_PATH 104

/* How libchipd starts a private worker. The descriptor is a packet socket, on which the worker
 * sends one Reply when it listens or has failed. When the socket closes, the worker removes the
 * folder of its endpoint and exits. */
#define PRIVATE_FLAG "--private"
#define PRIVATE_LIFELINE_FD 3

struct endpoint {
    char path[MAX_ENDPOINT_PATH + 1];
    char url[sizeof "ipc://" + MAX_ENDPOINT_PATH];
    char attach_path[MAX_ENDPOINT_PATH + sizeof ATTACH_SUFFIX];
};

/* From a path or ipc://PATH. */
chipd_status endpoint_parse(const char *text, struct endpoint *out);
/* $CHIPD_RUNTIME_DIR, else /run/chipd. */
const char *endpoint_default_folder(void);
/* default.sock in that folder. */
chipd_status endpoint_default(struct endpoint *out);
