/* Putting a tenant together from its three parts, and reading its counters. */
#include "daemon/supervisor/tenant/tenant.h"

chipd_status tenant_create(struct slot_pool *pool, struct user *user, const char *label,
                           struct tenant **out) {
    TRY_IN(text_check_name(label), "the tenant's label");
    if (user->tenants >= MAX_USER_TENANTS)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d tenants", MAX_USER_TENANTS);
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return FAIL_NO_MEMORY();
    list_init(&tenant->link);
    account_init(&tenant->account, user, label);
    store_init(&tenant->store, pool->worker, user, &tenant->slot.control);
    slot_init(&tenant->slot, pool, &tenant->account, &tenant->store);
    *out = tenant;
    return CHIPD_OK;
}

void tenant_destroy(struct tenant *tenant) {
    if (!tenant)
        return;
    assert(!tenant_is_in_use(tenant));
    list_remove(&tenant->link);
    store_release(&tenant->store);
    slot_release(&tenant->slot);
    account_release(&tenant->account);
    free(tenant);
}

bool tenant_is_in_use(const struct tenant *tenant) {
    return tenant->connections || tenant->slot.state != SLOT_EMPTY ||
           tenant->store.tensors.names.count || compiles_are_pending(&tenant->store.compiles);
}

void tenant_add_totals(const struct tenant *tenant, struct totals *sum) {
    totals_add(sum, &tenant->account.totals);
    const struct journal *journal = slot_journal(&tenant->slot);
    if (journal)
        totals_add_journal(sum, journal);
}

void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats) {
    struct totals totals = {0};
    tenant_add_totals(tenant, &totals);
    *stats = (Chipd__Stats)CHIPD__STATS__INIT;
#define COPY(name) stats->name = totals.name;
    EACH_TOTAL(COPY)
#undef COPY
    stats->connections = tenant->connections;
    stats->callables = tenant->store.callables.by_hash.count;
    stats->residents = tenant->store.tensors.by_serial.count;
    stats->shared_bytes = channel_set_shared_bytes(&tenant->slot.channels);
    stats->requests_in_flight = slot_requests_in_flight(&tenant->slot);
    const struct process *executor = tenant->slot.control.executor;
    if (executor) {
        stats->executor_pid = (uint64_t)executor->handle.pid;
        stats->device_bytes = executor->journal->device_bytes;
    }
}
