#include "proto/endpoint.h"

#include "core/error.h"

#include <stdio.h>
#include <string.h>

chipd_status endpoint_parse(const char *text, struct endpoint *out) {
    const char *path = strncmp(text, "ipc://", 6) == 0 ? text + 6 : text;
    if (strstr(path, "://") || !*path)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a worker's address: give a path or ipc://PATH",
                    text);
    if (strlen(path) > MAX_ENDPOINT_PATH)
        return FAIL(CHIPD_ERR_LIMIT, "the socket path %s is over the limit of %d bytes", path,
                    MAX_ENDPOINT_PATH);
    snprintf(out->path, sizeof out->path, "%s", path);
    snprintf(out->url, sizeof out->url, "ipc://%s", path);
    snprintf(out->attach_path, sizeof out->attach_path, "%s" ATTACH_SUFFIX, path);
    return CHIPD_OK;
}

const char *endpoint_default_folder(void) {
    const char *folder = getenv("CHIPD_RUNTIME_DIR");
    return folder && *folder ? folder : "/run/chipd";
}

chipd_status endpoint_default(struct endpoint *out) {
    char path[2 * MAX_ENDPOINT_PATH];
    snprintf(path, sizeof path, "%s/default.sock", endpoint_default_folder());
    return endpoint_parse(path, out);
}
