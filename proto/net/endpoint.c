/* Parsing a worker's address. */
#include "proto/net/endpoint.h"

#include "core/base/error.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static const char *const schemes[] = {
    [ENDPOINT_LOCAL] = "ipc://", [ENDPOINT_TLS] = "tls+tcp://", [ENDPOINT_TCP] = "tcp://"};

static chipd_status report_bad_address(const char *text) {
    return FAIL(CHIPD_ERR_ARGUMENT,
                "'%s' is not a worker's address: give a path, ipc://PATH or tls+tcp://HOST:PORT",
                text);
}

static chipd_status parse_path(const char *text, const char *path, struct endpoint *out) {
    if (strstr(path, "://") || !*path)
        return report_bad_address(text);
    if (strlen(path) > MAX_ENDPOINT_PATH)
        return FAIL(CHIPD_ERR_LIMIT, "the socket path %s is over the limit of %d bytes", path,
                    MAX_ENDPOINT_PATH);
    snprintf(out->path, sizeof out->path, "%s", path);
    snprintf(out->url, sizeof out->url, "ipc://%s", path);
    snprintf(out->attach_path, sizeof out->attach_path, "%s" ATTACH_SUFFIX, path);
    return CHIPD_OK;
}

static chipd_status parse_host(const char *text, const char *host, struct endpoint *out) {
    const char *colon = strrchr(host, ':'), *digits = colon ? colon + 1 : "";
    unsigned long port = strtoul(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' does not end with a port, as in HOST:7400", text);
    size_t length = (size_t)(colon - host);
    if (length > MAX_ENDPOINT_HOST)
        return FAIL(CHIPD_ERR_LIMIT, "the host in %s is over the limit of %d bytes", text,
                    MAX_ENDPOINT_HOST);
    bool has_brackets = length > 2 && *host == '[' && colon[-1] == ']';
    bool is_valid;
    if (has_brackets) {
        memcpy(out->host, host + 1, length - 2);
        is_valid = inet_pton(AF_INET6, out->host, &(struct in6_addr){0}) != 0;
    } else {
        memcpy(out->host, host, length);
        if (!length || strcmp(out->host, "*") == 0)
            snprintf(out->host, sizeof out->host, "0.0.0.0");
        is_valid = strspn(out->host, HOST_BYTES) == strlen(out->host);
    }
    if (!is_valid)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "'%s' does not name a host, such as gpu1, 10.0.0.1 or [::1]", text);
    endpoint_set_port(out, (uint16_t)port);
    return CHIPD_OK;
}

chipd_status endpoint_parse(const char *text, struct endpoint *out) {
    *out = (struct endpoint){ENDPOINT_LOCAL};
    for (enum endpoint_kind kind = 0; kind < COUNT_OF(schemes); kind++) {
        size_t length = strlen(schemes[kind]);
        if (strncmp(text, schemes[kind], length) != 0)
            continue;
        out->kind = kind;
        if (kind == ENDPOINT_LOCAL)
            return parse_path(text, text + length, out);
        return parse_host(text, text + length, out);
    }
    return parse_path(text, text, out);
}

void endpoint_set_port(struct endpoint *endpoint, uint16_t port) {
    char url[2 * sizeof endpoint->url];
    snprintf(url, sizeof url, strchr(endpoint->host, ':') ? "%s[%s]:%u" : "%s%s:%u",
             schemes[endpoint->kind], endpoint->host, port);
    memcpy(endpoint->url, url, strnlen(url, sizeof endpoint->url - 1) + 1);
    endpoint->port = port;
}

const char *endpoint_default_folder(void) {
    const char *folder = getenv("CHIPD_RUNTIME_DIR");
    return folder && *folder ? folder : "/run/chipd";
}

chipd_status endpoint_of_instance(const char *name, struct endpoint *out) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.sock", endpoint_default_folder(), name);
    *out = (struct endpoint){ENDPOINT_LOCAL};
    return parse_path(path, path, out);
}
