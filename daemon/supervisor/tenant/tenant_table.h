/* All users and tenants of the worker. At each tick, the table gives spare executors to the slots
 * that wait, lets each slot do its periodic work, and frees the tenants that are no longer used. */
#pragma once

#include "daemon/supervisor/process/spares.h"
#include "daemon/supervisor/tenant/tenant.h"

struct tenant_table {
    struct worker *worker;
    struct spares *spares;
    struct user_table users;
    struct slot_pool slots;
    struct list all;        /* of struct tenant, the oldest first */
    struct totals departed; /* These are the counters of the tenants that have gone. */
};

/* tenant_table_init() sets up an empty table, which lasts until the process exits. */
chipd_status tenant_table_init(struct tenant_table *table, struct worker *worker,
                               struct spares *spares);

/* tenant_table_get() finds or creates a user's tenant. The caller must count a connection in it
 * before the next tick, or it may be freed. */
chipd_status tenant_table_get(struct tenant_table *table, struct user *user, const char *label,
                              struct tenant **out);

/* tenant_table_tick() does the periodic work of the spares and of all tenants, and may free
 * tenants. It returns whether it wants another tick. */
bool tenant_table_tick(struct tenant_table *table, uint64_t now);

/* tenant_table_read_stats() fills `stats` with a tenant's figures and the worker's. */
void tenant_table_read_stats(const struct tenant_table *table, const struct tenant *tenant,
                             Chipd__Stats *stats);
