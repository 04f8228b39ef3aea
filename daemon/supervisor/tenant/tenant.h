/* A tenant: one user under one label. It is made of an account, a store and an executor slot. It
 * lasts while it has a connection, an executor or a named tensor. */
#pragma once

#include "daemon/supervisor/tenant/slot.h"

struct tenant {
    struct list link; /* It is in the table of tenants. */
    struct account account;
    struct store store;
    struct slot slot;
    size_t connections;    /* rpc/connection.c counts the connections that are bound to it. */
    uint64_t unused_since; /* It is 0 while the tenant is in use. */
};

/* tenant_create() makes a tenant without an executor. It checks the label and the user's limit. */
chipd_status tenant_create(struct slot_pool *pool, struct user *user, const char *label,
                           struct tenant **out);

/* tenant_destroy() frees a tenant that is not in use. It accepts NULL. */
void tenant_destroy(struct tenant *tenant);

/* tenant_is_in_use() returns whether anything would be lost with the tenant but its counters and
 * its cached callables. */
bool tenant_is_in_use(const struct tenant *tenant);

/* tenant_add_totals() adds what all of the tenant's executors have counted so far to `sum`. */
void tenant_add_totals(const struct tenant *tenant, struct totals *sum);

/* tenant_read_stats() fills `stats`, except for the fields that are about the whole worker. */
void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats);
