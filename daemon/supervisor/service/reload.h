/* Reading the settings again, on SIGHUP. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"

struct reloader {
    const struct settings *first; /* It is never freed. Later settings borrow from it. */
    struct settings *latest;      /* It is NULL until a reload has succeeded. */
};

/* reloader_reload() reads the settings and the certificates, and applies them to all users, tenants
 * and connections. If anything is wrong with them, it logs that and changes nothing. */
void reloader_reload(struct reloader *reloader, struct connection_table *connections);
