/* The requests for counters, tenants and runs. */
#include "daemon/supervisor/connection.h"

#include <string.h>

#define LISTED_RUNS 16

chipd_status handle_status(struct connection *connection, struct request *request,
                           const Chipd__Request *message) {
    (void)message;
    Chipd__Stats stats = CHIPD__STATS__INIT;
    tenant_read_stats(connection->tenant, &stats);
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_STATS;
    reply.stats = &stats;
    request_reply(request, &reply);
    return CHIPD_OK;
}

struct listed {
    Chipd__Tenant tenant;
    Chipd__Stats stats;
    Chipd__RunInfo runs[LISTED_RUNS], *pointers[LISTED_RUNS];
};

static Chipd__RunInfo describe_run(const struct tenant *tenant, const struct journal_entry *entry,
                                   uint64_t now) {
    Chipd__RunInfo run = CHIPD__RUN_INFO__INIT;
    uint32_t state = entry->state;
    run.callable = (char *)registry_label(&tenant->registry, entry->callable);
    run.stage = state == JOURNAL_EXECUTING ? CHIPD__RUN_INFO__STAGE__RUNNING
                : state == JOURNAL_LOADING ? CHIPD__RUN_INFO__STAGE__COMPILING
                                           : CHIPD__RUN_INFO__STAGE__QUEUED;
    run.age_ms = (now - min_u64(now, entry->admitted_at)) / NS_PER_MS;
    run.tasks = entry->tasks_ended;
    return run;
}

static void list_oldest_runs(const struct tenant *tenant, struct listed *listed) {
    const struct journal *journal = tenant->executor->journal;
    uint64_t now = clock_now(), admissions[LISTED_RUNS];
    size_t count = 0;
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        const struct journal_entry *entry = &journal->entries[i];
        uint64_t admission = entry->admission;
        if (entry->state == JOURNAL_FREE || !entry->is_run || journal_is_replying(entry) ||
            (count == LISTED_RUNS && admission > admissions[count - 1]))
            continue;
        count += count < LISTED_RUNS;
        size_t at = count - 1;
        for (; at && admission < admissions[at - 1]; at--) {
            admissions[at] = admissions[at - 1];
            listed->runs[at] = listed->runs[at - 1];
        }
        admissions[at] = admission;
        listed->runs[at] = describe_run(tenant, entry, now);
    }
    for (size_t i = 0; i < count; i++)
        listed->pointers[i] = &listed->runs[i];
    listed->tenant.runs = listed->pointers;
    listed->tenant.n_runs = count;
}

chipd_status handle_list_tenants(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    struct supervisor *supervisor = connection->supervisor;
    CLEANUP(arena_release) struct arena arena = {0};
    bool sees_all = user_is_operator(connection->user, connection->gid);
    size_t count = 0;
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
        count += sees_all || tenant == connection->tenant;
    Chipd__Tenants list = CHIPD__TENANTS__INIT;
    struct listed *next = arena_array(&arena, count, sizeof *next);
    if (!next || !(list.all = arena_array(&arena, count, sizeof(void *))))
        return FAIL_NO_MEMORY();
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link) {
        if (!sees_all && tenant != connection->tenant)
            continue;
        next->tenant = (Chipd__Tenant)CHIPD__TENANT__INIT;
        next->tenant.user = tenant->user->name;
        next->tenant.account = (char *)user_account(tenant->user);
        next->tenant.label = tenant->about.label;
        tenant_read_stats(tenant, next->tenant.stats = &next->stats);
        if (tenant->executor)
            list_oldest_runs(tenant, next);
        list.all[list.n_all++] = &next++->tenant;
    }
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_TENANTS;
    reply.tenants = &list;
    request_reply(request, &reply);
    return CHIPD_OK;
}
