/* Finding tenants, sharing out executors among them, and freeing those that are unused. */
#include "daemon/supervisor/tenant/tenant_table.h"

#include "core/base/clock.h"

#include <string.h>

/* If all executors are taken, a slot waits this long for one to retire before it is refused. */
#define WAIT_FOR_ROOM_NS (2 * NS_PER_S)

chipd_status tenant_table_init(struct tenant_table *table, struct worker *worker,
                               struct spares *spares) {
    *table = (struct tenant_table){.worker = worker, .spares = spares};
    list_init(&table->all);
    user_table_init(&table->users, worker);
    return slot_pool_init(&table->slots, worker);
}

chipd_status tenant_table_get(struct tenant_table *table, struct user *user, const char *label,
                              struct tenant **out) {
    LIST_EACH(tenant, &table->all, struct tenant, link) {
        if (tenant->account.user == user && strcmp(tenant->account.about.label, label) == 0) {
            *out = tenant;
            return CHIPD_OK;
        }
    }
    TRY(tenant_create(&table->slots, user, label, out));
    list_append(&table->all, &(*out)->link);
    return CHIPD_OK;
}

/* Fails if the user or the worker may have no more executors. It then asks the executors that are
 * in the way to retire, so a later call may succeed. */
static chipd_status make_room(struct tenant_table *table, const struct user *user) {
    const struct settings *settings = table->worker->settings;
    bool is_over_quota = user->executors >= settings->quota_executors;
    if (!is_over_quota && table->slots.executors < settings->max_executors)
        return CHIPD_OK;
    LIST_EACH(other, &table->all, struct tenant, link)
        if (!is_over_quota || other->account.user == user)
            slot_ask_to_retire(&other->slot);
    return FAIL(CHIPD_ERR_BUSY,
                "all %" PRIu64 " executors that %s are at work or hold resident tensors",
                is_over_quota ? settings->quota_executors : settings->max_executors,
                is_over_quota ? "the user's quota allows" : "the worker may have");
}

/* Gives a waiting slot an executor, refuses it, or lets it wait. Returns whether all that it waits
 * for is a spare. */
static bool serve_waiting_slot(struct tenant_table *table, struct slot *slot, uint64_t now) {
    bool is_open = table->spares->state == SPARES_OPEN;
    chipd_status status =
        is_open ? make_room(table, slot->account->user) : worker_check_serving(table->worker);
    if (status) {
        if (!is_open || now - slot->waiting_since > WAIT_FOR_ROOM_NS)
            slot_refuse(slot, status);
        return false;
    }
    struct process *spare = spares_take(table->spares, now);
    if (spare) {
        slot_assign(slot, spare);
        return false;
    }
    status = spares_check_can_start(table->spares);
    if (status)
        slot_refuse(slot, status);
    return status == CHIPD_OK;
}

/* Returns how many more spares the waiting slots could use. */
static size_t assign_executors(struct tenant_table *table, uint64_t now) {
    size_t demand = 0;
    LIST_EACH(slot, &table->slots.waiting, struct slot, waiting_link) {
        /* This slot was refused earlier in this pass, and has asked again. */
        if (slot->waiting_since > now)
            break;
        if (serve_waiting_slot(table, slot, now))
            demand++;
    }
    return min_u64(demand, table->worker->settings->max_executors - table->slots.executors);
}

/* With metrics on, an unused tenant stays for a while. Otherwise no scrape would ever show the
 * crash that has ended it. */
static bool awaits_scrape(const struct tenant_table *table, const struct tenant *tenant,
                          uint64_t now) {
    const struct settings *settings = table->worker->settings;
    return settings->metrics.count && tenant->account.user->tenants < MAX_USER_TENANTS / 2 &&
           now < clock_after_ms(tenant->unused_since, settings->idle_exit_ms);
}

/* The unlabelled tenant of the worker's own user is never freed. It keeps its counters, for the
 * sake of a worker that serves nobody else. */
static bool is_permanent(const struct tenant *tenant) {
    return tenant->account.user->uid == geteuid() && !*tenant->account.about.label;
}

static void free_if_unused(struct tenant_table *table, struct tenant *tenant, uint64_t now) {
    if (tenant_is_in_use(tenant)) {
        tenant->unused_since = 0;
        return;
    }
    if (!tenant->unused_since)
        tenant->unused_since = now;
    if (awaits_scrape(table, tenant, now))
        return;
    if (is_permanent(tenant)) {
        registry_drop_cached(&tenant->store.callables);
        return;
    }
    tenant_add_totals(tenant, &table->departed);
    tenant_destroy(tenant);
}

bool tenant_table_tick(struct tenant_table *table, uint64_t now) {
    spares_expire(table->spares, now);
    size_t demand = assign_executors(table, now);
    bool wants_tick = spares_refill(table->spares, demand, now);
    if (!list_empty(&table->slots.waiting))
        wants_tick = true;
    LIST_EACH(tenant, &table->all, struct tenant, link) {
        if (slot_tick(&tenant->slot, now))
            wants_tick = true;
        free_if_unused(table, tenant, now);
    }
    return wants_tick;
}

void tenant_table_read_stats(const struct tenant_table *table, const struct tenant *tenant,
                             Chipd__Stats *stats) {
    const struct worker *worker = table->worker;
    tenant_read_stats(tenant, stats);
    stats->state = worker_public_state(worker);
    stats->uptime_ms = (clock_now() - worker->started_at) / NS_PER_MS;
    stats->supervisor_pid = (uint64_t)getpid();
    stats->spare_executors = table->spares->ready_count;
    stats->device_lost = worker_has_lost_device(worker);
}
