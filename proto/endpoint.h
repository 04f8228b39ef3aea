/* Where a worker listens. Pure. */
#pragma once

#include <chipd/types.h>

#define DEFAULT_WORKER "/run/chipd/default.sock"
/* Added to the path for the socket that passes descriptors. */
#define ATTACH_SUFFIX ".fd"
#define ATTACH_TOKEN_BYTES 16
/* A Unix socket's 107, less the suffix. */
#define MAX_ENDPOINT_PATH 104

struct endpoint {
    char path[MAX_ENDPOINT_PATH + 1];
    char url[sizeof "ipc://" + MAX_ENDPOINT_PATH];
    char attach_path[MAX_ENDPOINT_PATH + sizeof ATTACH_SUFFIX];
};

/* From a path or ipc://PATH. */
chipd_status endpoint_parse(const char *text, struct endpoint *out);
