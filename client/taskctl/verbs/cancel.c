/* `taskctl cancel`, which cancels a tenant's runs, or those of every tenant. */
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

#include <inttypes.h>
#include <unistd.h>

#define CANCEL_PATIENCE_SECONDS 3
#define CANCEL_POLL_MICROSECONDS 2000

static void add_requests(const chipd_tenant_info *tenant, void *sum) {
    *(uint64_t *)sum += tenant->stats->requests_in_flight;
}

static uint64_t count_requests(chipd_worker *worker, bool of_all) {
    chipd_worker_stats stats = {0};
    if (of_all)
        check(chipd_worker_tenants(worker, add_requests, &stats.requests_in_flight));
    else
        check(chipd_worker_status(worker, &stats, sizeof stats));
    return stats.requests_in_flight;
}

static void run_cancel(const struct command *command) {
    chipd_worker *worker = connection_get(command);
    bool of_all = command->values[OPTION_ALL];
    uint64_t count = count_requests(worker, of_all);
    check(of_all ? chipd_worker_cancel_all(worker) : chipd_worker_cancel(worker));
    /* Until the requests have ended, the executor may yet be replaced. That would lose what the
     * next command puts on the device, so this one waits. */
    double deadline = seconds_now() + CANCEL_PATIENCE_SECONDS;
    while (count && count_requests(worker, of_all) && seconds_now() < deadline)
        usleep(CANCEL_POLL_MICROSECONDS);
    put_count(outcome_json(), "cancelled", count);
    say("cancelled %" PRIu64 " request%s\n", count, count == 1 ? "" : "s");
}

const struct verb cancel_verb = {
    .name = "cancel",
    .operands = "",
    .summary = "Cancel all the tenant's runs",
    .example = "taskctl cancel --tenant experiments",
    .options = OPTION_LIST(OPTION_ALL, OPTION_USER, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_cancel,
};
