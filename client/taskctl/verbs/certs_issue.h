/* A private CA in a folder, and the certificates that it signs. A failure ends the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct certificate_request {
    bool is_server;
    const char *const *names; /* A server's hosts, or a client's one name. */
    size_t name_count;
    unsigned days;
};

/* certificate_issue() signs a certificate, and returns the subfolder with its ca.crt, tls.crt and
 * tls.key. It makes the CA too if the folder has none. It keeps a key that is there already. */
const char *certificate_issue(const char *folder, const struct certificate_request *request);
