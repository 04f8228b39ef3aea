/* taskctl cancel, reset, release and bind */
#include "connection.h"
#include "outcome.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define CANCEL_PATIENCE_SECONDS 3
#define CANCEL_POLL_MICROSECONDS 2000

static void add_requests(const chipd_tenant_info *tenant, void *sum) {
    *(uint64_t *)sum += tenant->stats->requests_in_flight;
}

static uint64_t count_requests(chipd_worker *worker, bool of_all) {
    chipd_worker_stats stats = {0};
    check(of_all ? chipd_worker_tenants(worker, add_requests, &stats.requests_in_flight)
                 : chipd_worker_status(worker, &stats, sizeof stats));
    return stats.requests_in_flight;
}

void verb_cancel(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    bool of_all = command->values[OPTION_ALL];
    uint64_t count = count_requests(worker, of_all);
    check(of_all ? chipd_worker_cancel_all(worker) : chipd_worker_cancel(worker));
    /* Until then the executor may yet be replaced, with what the next command puts there. */
    double deadline = seconds_now() + CANCEL_PATIENCE_SECONDS;
    while (count && count_requests(worker, of_all) && seconds_now() < deadline)
        usleep(CANCEL_POLL_MICROSECONDS);
    put_count(outcome_json(), "cancelled", count);
    say("cancelled %" PRIu64 " request%s\n", count, count == 1 ? "" : "s");
}

void verb_reset(const struct command *command) {
    check(chipd_worker_reset(connect_to_worker(command)));
}

void verb_release(const struct command *command) {
    double seconds = parse_seconds(command, OPTION_DRAIN_TIME);
    chipd_worker *worker = connect_to_worker(command);
    check(chipd_worker_release(worker, (uint64_t)ceil(seconds * 1e3)));
    say("released %s\n", describe_device(worker));
}

void verb_bind(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    check(chipd_worker_bind(worker, command->operand_count ? command->operands[0] : NULL));
    put_worker(outcome_json(), worker);
    say("bound %s\n", describe_device(worker));
}
