/* Describing tenants and their runs, from the counters and the journals. */
#include "daemon/supervisor/rpc/status.h"

/* A tenant's listing shows at most this many runs. */
#define LISTED_RUNS 16

chipd_status handle_status(struct connection *connection, struct request *request,
                           const Chipd__Request *message) {
    (void)message;
    Chipd__Stats stats = CHIPD__STATS__INIT;
    tenant_table_read_stats(connection->table->tenants, connection->tenant, &stats);
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_STATS;
    reply.stats = &stats;
    request_reply(request, &reply);
    return CHIPD_OK;
}

/* One tenant's message, and the storage of all that it points to. */
struct listing {
    Chipd__Tenant message;
    Chipd__Stats stats;
    Chipd__RunInfo runs[LISTED_RUNS], *run_pointers[LISTED_RUNS];
};

static Chipd__RunInfo__Stage stage_of(uint32_t journal_state) {
    switch (journal_state) {
    case JOURNAL_EXECUTING:
        return CHIPD__RUN_INFO__STAGE__RUNNING;
    case JOURNAL_LOADING:
        return CHIPD__RUN_INFO__STAGE__COMPILING;
    default:
        return CHIPD__RUN_INFO__STAGE__QUEUED;
    }
}

static Chipd__RunInfo describe_run(const struct tenant *tenant, const struct journal_entry *entry,
                                   uint64_t now) {
    Chipd__RunInfo run = CHIPD__RUN_INFO__INIT;
    run.stage = stage_of(entry->state);
    run.callable = (char *)registry_label(&tenant->store.callables, entry->callable);
    run.age_ms = (now - min_u64(now, entry->admitted_at)) / NS_PER_MS;
    run.tasks = entry->tasks_ended;
    return run;
}

/* This is an insertion sort by admission, in which the youngest run drops off a full list. */
static void list_oldest_runs(const struct tenant *tenant, const struct journal *journal,
                             struct listing *listing) {
    uint64_t now = clock_now(), admissions[LISTED_RUNS];
    size_t count = 0;
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        const struct journal_entry *entry = &journal->entries[i];
        uint64_t admission = entry->admission;
        if (entry->state == JOURNAL_FREE || !entry->is_run || journal_is_replying(entry))
            continue;
        if (count < LISTED_RUNS)
            count++;
        else if (admission > admissions[count - 1])
            continue;
        size_t at = count - 1;
        for (; at && admission < admissions[at - 1]; at--) {
            admissions[at] = admissions[at - 1];
            listing->runs[at] = listing->runs[at - 1];
        }
        admissions[at] = admission;
        listing->runs[at] = describe_run(tenant, entry, now);
    }
    for (size_t i = 0; i < count; i++)
        listing->run_pointers[i] = &listing->runs[i];
    listing->message.runs = listing->run_pointers;
    listing->message.n_runs = count;
}

static void describe_tenant(const struct tenant_table *tenants, struct tenant *tenant,
                            struct listing *listing) {
    listing->message = (Chipd__Tenant)CHIPD__TENANT__INIT;
    listing->message.user = tenant->account.user->name;
    listing->message.account = (char *)user_account(tenant->account.user);
    listing->message.label = tenant->account.about.label;
    listing->message.stats = &listing->stats;
    tenant_table_read_stats(tenants, tenant, &listing->stats);
    const struct journal *journal = slot_journal(&tenant->slot);
    if (journal)
        list_oldest_runs(tenant, journal, listing);
}

chipd_status handle_list_tenants(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    const struct tenant_table *tenants = connection->table->tenants;
    bool sees_all = connection_is_operator(connection);
    size_t count = 0;
    LIST_EACH(tenant, &tenants->all, struct tenant, link)
        if (sees_all || tenant == connection->tenant)
            count++;
    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Tenants list = CHIPD__TENANTS__INIT;
    struct listing *listings = arena_array(&arena, count, sizeof *listings);
    list.all = arena_array(&arena, count, sizeof(void *));
    if (!listings || !list.all)
        return FAIL_NO_MEMORY();
    LIST_EACH(tenant, &tenants->all, struct tenant, link) {
        if (!sees_all && tenant != connection->tenant)
            continue;
        struct listing *listing = &listings[list.n_all];
        describe_tenant(tenants, tenant, listing);
        list.all[list.n_all++] = &listing->message;
    }
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_TENANTS;
    reply.tenants = &list;
    request_reply(request, &reply);
    return CHIPD_OK;
}
