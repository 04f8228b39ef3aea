/* The public calls that ask for a worker's counters. */
#include "client/lib/api/worker.h"
#include "core/base/text.h"
#include "proto/convert.h"

#include <string.h>

static chipd_status ask_for_counters(chipd_worker *worker, Chipd__Request__BodyCase kind,
                                     Chipd__Reply__BodyCase wanted, struct arena *arena,
                                     Chipd__Reply **reply) {
    TRY(worker_check(worker));
    Chipd__Empty body = CHIPD__EMPTY__INIT;
    TRY(connection_ask(&worker->connection, kind, &body, arena, reply));
    if ((*reply)->body_case != wanted)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: the reply has no counters");
    return CHIPD_OK;
}

/* stats_from() returns zeros for NULL. */
static chipd_worker_stats stats_from(const Chipd__Stats *message) {
    chipd_worker_stats stats;
#define COPY(name) stats.name = message ? message->name : 0;
    EACH_STAT(COPY)
#undef COPY
    return stats;
}

chipd_status chipd_worker_status(chipd_worker *worker, chipd_worker_stats *out, size_t size) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the counters");
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Reply *reply = NULL;
    TRY(ask_for_counters(worker, CHIPD__REQUEST__BODY_STATUS, CHIPD__REPLY__BODY_STATS, &scratch,
                         &reply));
    chipd_worker_stats stats = stats_from(reply->stats);
    memset(out, 0, size);
    memcpy(out, &stats, min_u64(size, sizeof stats));
    return CHIPD_OK;
}

/* read_runs() lists the tenant's runs in `info`. They live in the arena. */
static chipd_status read_runs(const Chipd__Tenant *tenant, struct arena *arena,
                              chipd_tenant_info *info) {
    static const char *const stages[] = {[CHIPD__RUN_INFO__STAGE__QUEUED] = "queued",
                                         [CHIPD__RUN_INFO__STAGE__COMPILING] = "compiling",
                                         [CHIPD__RUN_INFO__STAGE__RUNNING] = "running"};
    chipd_run_info *runs = arena_array(arena, tenant->n_runs, sizeof *runs);
    const chipd_run_info **pointers = arena_array(arena, tenant->n_runs, sizeof(void *));
    if (!runs || !pointers)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < tenant->n_runs; i++) {
        const Chipd__RunInfo *run = tenant->runs[i];
        if (*run->callable)
            text_sanitize(run->callable);
        const char *stage = (size_t)run->stage < COUNT_OF(stages) ? stages[run->stage] : "unknown";
        runs[i] = (chipd_run_info){
            .callable = run->callable, .stage = stage, .age_ms = run->age_ms, .tasks = run->tasks};
        pointers[i] = &runs[i];
    }
    info->runs = pointers;
    info->run_count = tenant->n_runs;
    return CHIPD_OK;
}

chipd_status chipd_worker_tenants(chipd_worker *worker,
                                  void (*visit)(const chipd_tenant_info *, void *data),
                                  void *data) {
    if (!visit)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no function to call");
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Reply *reply = NULL;
    TRY(ask_for_counters(worker, CHIPD__REQUEST__BODY_LIST_TENANTS, CHIPD__REPLY__BODY_TENANTS,
                         &scratch, &reply));
    for (size_t i = 0; i < reply->tenants->n_all; i++) {
        const Chipd__Tenant *tenant = reply->tenants->all[i];
        chipd_worker_stats stats = stats_from(tenant->stats);
        chipd_tenant_info info = {.user = tenant->user,
                                  .label = tenant->label,
                                  .stats = &stats,
                                  .account = tenant->account};
        TRY(text_check_name(tenant->user));
        TRY(text_check_name(tenant->label));
        TRY(text_check_name(tenant->account));
        TRY(read_runs(tenant, &scratch, &info));
        visit(&info, data);
    }
    return CHIPD_OK;
}
