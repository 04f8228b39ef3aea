/* A private CA in a folder, and the certificates that it signs. A failure ends the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct certificate_order {
    bool is_server;
    const char *const *names; /* a server's hosts, or a client's one name */
    size_t name_count;
    unsigned days;
};

/* Makes the CA too, if the folder has none. Returns the folder of ca.crt, tls.crt and tls.key. A
 * key that is there already is kept. */
const char *certificate_issue(const char *folder, const struct certificate_order *order);
