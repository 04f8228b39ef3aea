/* A tenant's life, and what clients can do to all of it. */
#include "core/base/clock.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/compiles.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>
#include <string.h>

/* The executor's loop has its own uses for the lowest ids. */
#define FIRST_LANE_ID 16

chipd_status tenant_get(struct user *user, const char *label, struct tenant **out) {
    struct supervisor *supervisor = user->supervisor;
    LIST_EACH(known, &supervisor->tenants, struct tenant, link) {
        *out = known;
        if (known->user == user && strcmp(known->about.label, label) == 0)
            return CHIPD_OK;
    }
    *out = NULL;
    TRY_IN(text_check_name(label), "the tenant's label");
    if (user->tenants >= MAX_USER_TENANTS)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d tenants", MAX_USER_TENANTS);
    struct tenant *tenant = *out = malloc(sizeof *tenant);
    if (!tenant)
        return FAIL_NO_MEMORY();
    *tenant = (struct tenant){supervisor, user, .last_lane_id = FIRST_LANE_ID - 1};
    memcpy(tenant->about.user, user->name, sizeof user->name);
    snprintf(tenant->about.label, sizeof tenant->about.label, "%s", label);
    snprintf(tenant->name, sizeof tenant->name, "tenant %s%s%s", user->name, *label ? ":" : "",
             label);
    registry_init(&tenant->registry, tenant);
    inventory_init(&tenant->inventory);
    list_init(&tenant->tickets.open);
    list_init(&tenant->waiting);
    list_init(&tenant->resets);
    list_append(&supervisor->tenants, &tenant->link);
    user->references++;
    user->tenants++;
    return CHIPD_OK;
}

static void destroy(struct tenant *tenant) {
    registry_drop_unheld(&tenant->registry);
    /* This one keeps its counters, for a worker that serves nobody else. */
    if (tenant->user->uid == geteuid() && !*tenant->about.label)
        return;
    tenant_add_totals(tenant, &tenant->supervisor->departed);
    inventory_clear(tenant);
    offences_release(tenant);
    map_release(&tenant->lanes);
    map_release(&tenant->registry.callables);
    free(tenant->replays.all);
    list_remove(&tenant->link);
    tenant->user->tenants--;
    user_release(tenant->user);
    free(tenant);
}

/* Or nobody would see the crash that has ended it. */
static bool awaits_scrape(const struct tenant *tenant, uint64_t now) {
    const struct settings *settings = tenant->supervisor->settings;
    return settings->metrics.count && tenant->user->tenants < MAX_USER_TENANTS / 2 &&
           now < clock_after_ms(tenant->unused_since, settings->idle_exit_ms);
}

bool tenant_look(struct tenant *tenant, uint64_t now) {
    bool again = tenant->executor && watch_look(tenant, now);
    again |= compiles_look(tenant, now);
    bool is_used = again || tenant->connections || tenant->executor ||
                   !list_empty(&tenant->waiting) || tenant->inventory.names.count;
    tenant->unused_since = is_used ? 0 : tenant->unused_since ? tenant->unused_since : now;
    if (!is_used && !awaits_scrape(tenant, now))
        destroy(tenant);
    return again;
}

void tenant_wake(struct tenant *tenant) {
    if (tenant->executor || !list_empty(&tenant->waiting))
        return;
    tenant->waiting_since = clock_now();
    list_append(&tenant->supervisor->spares.waiting, &tenant->waiting);
    supervisor_look_soon(tenant->supervisor);
}

void tenant_refuse(struct tenant *tenant, chipd_status status) {
    struct saved_error cause = {0};
    error_save(&cause, status);
    list_remove(&tenant->waiting);
    recovery_give_up(tenant, &cause);
    for (struct ticket *open; (open = LIST_HEAD_OF(&tenant->tickets.open, struct ticket, link));)
        ticket_finish(open, NULL, error_restore(&cause));
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes) {
        lane_fail_unread(lane, &cause);
        lane_await_request(lane);
    }
    error_clear(&cause);
}

void tenant_order(struct tenant *tenant, const Chipd__Command *order,
                  const struct packet_fds *fds) {
    if (tenant->executor)
        process_order(tenant->executor, order, fds);
}

void tenant_tell(struct tenant *tenant, Chipd__Command__Kind kind) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = kind;
    tenant_order(tenant, &order, NULL);
}

void tenant_restore(struct tenant *tenant, Chipd__Change change, int fd) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = CHIPD__COMMAND__KIND__RESTORE;
    order.change = &change;
    tenant_order(tenant, &order, &(struct packet_fds){fd >= 0, {fd}});
}

void tenant_cancel_all(struct tenant *tenant) {
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        lane_cancel_sent(lane);
    compiles_cancel(tenant, 0);
    watch_cancel(tenant, true);
}

void tenant_reset(struct tenant *tenant, struct request *request) {
    log_about(&tenant->about, LOG_NOTICE, "reset", "%s is reset", tenant->name);
    tenant_cancel_all(tenant);
    if (tenant->executor) {
        list_append(&tenant->resets, &request->link);
        tenant_kill(tenant, "by a reset");
    } else {
        inventory_clear(tenant);
        request_reply_status(request, CHIPD_OK);
    }
}

#define ADD(name) sum->name += more->name;

void totals_add_journal(struct totals *sum, const struct journal *journal) {
    const struct journal *more = journal;
    EACH_JOURNAL_TOTAL(ADD)
    measures_merge(&sum->measures, &more->measures);
}

void tenant_add_totals(const struct tenant *tenant, struct totals *sum) {
    const struct totals *more = &tenant->past;
    EACH_TOTAL(ADD)
    measures_merge(&sum->measures, &more->measures);
    if (tenant->executor)
        totals_add_journal(sum, tenant->executor->journal);
}

void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats) {
    const struct supervisor *supervisor = tenant->supervisor;
    struct totals totals = {0};
    tenant_add_totals(tenant, &totals);
    *stats = (Chipd__Stats)CHIPD__STATS__INIT;
#define COPY(name) stats->name = totals.name;
    EACH_TOTAL(COPY)
#undef COPY
    stats->state = lifecycle_state(supervisor);
    stats->uptime_ms = (clock_now() - supervisor->started) / NS_PER_MS;
    stats->supervisor_pid = (uint64_t)getpid();
    stats->spare_executors = supervisor->spares.ready_count;
    stats->device_lost = supervisor->spares.failure.code == CHIPD_ERR_NO_DEVICE;
    stats->connections = tenant->connections;
    stats->callables = tenant->registry.callables.count;
    stats->shared_bytes = tenant->shared_bytes;
    stats->residents = tenant->inventory.tensors.count;
    stats->requests_in_flight = tenant->replays.count;
    if (!tenant->executor)
        return;
    const struct journal *journal = tenant->executor->journal;
    stats->executor_pid = (uint64_t)tenant->executor->handle.pid;
    stats->device_bytes = journal->device_bytes;
    for (size_t i = journal_entries_used(journal); i--;)
        stats->requests_in_flight +=
            journal->entries[i].state != JOURNAL_FREE && !journal_is_replying(&journal->entries[i]);
}
