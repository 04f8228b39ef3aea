#include "daemon/supervisor/tenant.h"

#include "daemon/log.h"

#include <string.h>

#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 5000
/* The executor's loop has its own uses for the lowest ids. */
#define FIRST_LANE_ID 16

static void spawn(struct tenant *tenant);

static void announce_start(struct tenant *tenant, chipd_status status) {
    void (*on_started)(struct tenant *, chipd_status) = tenant->on_started;
    tenant->on_started = NULL;
    if (on_started)
        on_started(tenant, status);
}

static chipd_status read_first_report(struct tenant *tenant, const Chipd__Report *report) {
    if (report->error)
        return codec_raise(report->error);
    if (tenant->devices.count)
        return CHIPD_OK;
    TRY(devices_from_message(&tenant->arena, report->ready, &tenant->devices));
    /* A later executor must get this device or none, not the best that is left. */
    const chipd_device_info *device = tenant->devices.all[tenant->devices.bound];
    tenant->selector = *device->uuid ? device->uuid : device->selector;
    return CHIPD_OK;
}

static void on_report(struct process *process, const Chipd__Report *report) {
    struct tenant *tenant = process->owner;
    if (!tenant->ready) {
        if (error_save(&tenant->start_error, read_first_report(tenant, report))) {
            process_kill(process);
            return;
        }
        tenant->ready = true;
        tenant->failed_starts = 0;
        announce_start(tenant, CHIPD_OK);
        return;
    }
    chipd_status status = report->error ? codec_raise(report->error) : CHIPD_OK;
    struct ticket *ticket = ticket_find(&tenant->tickets, report->ticket);
    if (ticket)
        ticket_finish(ticket, report, status);
    struct lane *lane = map_get(&tenant->lanes, report->broken_channel);
    if (lane) {
        log_line("closing a channel: %s", chipd_error());
        lane->on_broken(lane);
    }
}

static void on_restart_timer(uv_timer_t *timer) {
    spawn(CONTAINER_OF(timer, struct tenant, restart));
}

/* With the thread's error. Nothing waits for a device that may never come back. */
static void fail_start(struct tenant *tenant, chipd_status status) {
    if (tenant->on_started) {
        announce_start(tenant, status);
        return;
    }
    error_prepend("the worker has lost its device");
    log_line("%s", chipd_error());
    struct saved_error cause = {0};
    error_save(&cause, CHIPD_ERR_NO_DEVICE);
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        lane_fail_unread(lane, error_restore(&cause));
    for (struct ticket *open; (open = LIST_HEAD_OF(&tenant->tickets.open, struct ticket, link));)
        ticket_finish(open, NULL, error_restore(&cause));
    error_clear(&cause);
    uint64_t delay = (uint64_t)FIRST_RETRY_MS << min_u64(tenant->failed_starts++, 8);
    uv_timer_start(&tenant->restart, on_restart_timer, min_u64(delay, LONGEST_RETRY_MS), 0);
}

static void add_totals(Chipd__Stats *stats, const struct journal *journal) {
#define ADD(name) stats->name += journal->name;
    EACH_JOURNAL_TOTAL(ADD)
#undef ADD
}

static void fail_admitted(struct tenant *tenant, const struct journal *journal, const char *how) {
    for (size_t i = 0; i < JOURNAL_ENTRIES; i++) {
        const struct journal_entry *entry = &journal->entries[i];
        uint32_t state = entry->state;
        struct lane *lane = state == JOURNAL_FREE ? NULL : map_get(&tenant->lanes, entry->channel);
        if (!lane)
            continue;
        bool cancelled = is_cancelled(tenant, entry);
        if (cancelled)
            error_set("it was cancelled, and the executor %s", how);
        else
            error_set("the executor %s%s", how, journal_name_tasks(entry, TEXT_ON_STACK(128)));
        if (state == JOURNAL_EXECUTING) {
            const struct registered *callable = registry_find(&tenant->registry, entry->callable);
            error_prepend("run of %s", callable ? callable->label : "a callable");
            tenant->past.runs_failed++;
        }
        lane_fail_request(lane, entry->request,
                          cancelled ? CHIPD_ERR_CANCELLED : CHIPD_ERR_EXECUTOR_DIED);
    }
}

/* An unfinished order goes to the next executor, unless it has seen too many die. A death counts
 * for less if a run could have caused it. */
static void suspect_orders(struct tenant *tenant, bool runs_were_executing, const char *how) {
    enum {
        GUILTY = 8
    };
    LIST_EACH(ticket, &tenant->tickets.open, struct ticket, link)
        ticket->suspicion += runs_were_executing ? 1 : GUILTY / 2;
    /* The oldest are the most suspect. Finishing one may cancel any other. */
    for (struct ticket *oldest;
         (oldest = LIST_HEAD_OF(&tenant->tickets.open, struct ticket, link)) &&
         oldest->suspicion >= GUILTY;)
        ticket_finish(oldest, NULL, FAIL(CHIPD_ERR_EXECUTOR_DIED, "the executor %s", how));
}

static void on_ended(struct process *process, const char *how) {
    struct tenant *tenant = process->owner;
    tenant->executor = NULL;
    if (tenant->on_stopped) {
        tenant->on_stopped(tenant);
    } else if (!tenant->ready) {
        error_save(&tenant->start_error,
                   FAIL(CHIPD_ERR_NO_DEVICE, "the executor %s as it opened the device", how));
        fail_start(tenant, error_restore(&tenant->start_error));
    } else {
        log_line("the executor %s; starting another", how);
        add_totals(&tenant->past, process->journal);
        tenant->past.executor_restarts++;
        uint64_t failed_before = tenant->past.runs_failed;
        fail_admitted(tenant, process->journal, how);
        cancellations_clear(tenant);
        suspect_orders(tenant, tenant->past.runs_failed > failed_before, how);
        spawn(tenant);
    }
}

static void spawn(struct tenant *tenant) {
    static const struct process_events events = {on_report, on_ended};
    tenant->ready = false;
    error_clear(&tenant->start_error);
    chipd_status status =
        process_spawn(tenant->loop, tenant->selector, &events, tenant, &tenant->executor);
    if (status) {
        fail_start(tenant, status);
        return;
    }
    /* Callables first: the channels may hold runs already. */
    registry_resend(&tenant->registry);
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        lane_resend(lane);
}

void tenant_start(struct tenant *tenant, uv_loop_t *loop, const char *selector,
                  void (*on_started)(struct tenant *, chipd_status)) {
    *tenant = (struct tenant){.loop = loop,
                              .selector = selector,
                              .last_lane_id = FIRST_LANE_ID - 1,
                              .past = CHIPD__STATS__INIT,
                              .on_started = on_started};
    registry_init(&tenant->registry, tenant);
    list_init(&tenant->tickets.open);
    uv_timer_init(loop, &tenant->restart);
    cancellations_init(tenant);
    spawn(tenant);
}

void tenant_stop(struct tenant *tenant, void (*on_stopped)(struct tenant *)) {
    tenant->on_started = NULL;
    tenant->on_stopped = on_stopped;
    uv_timer_stop(&tenant->restart);
    cancellations_clear(tenant);
    if (tenant->executor)
        process_kill(tenant->executor);
    else
        on_stopped(tenant);
}

void tenant_order(struct tenant *tenant, const Chipd__Order *order, const struct packet_fds *fds) {
    if (tenant->executor)
        process_order(tenant->executor, order, fds);
}

void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats) {
    *stats = tenant->past;
    stats->callables = tenant->registry.callables.count;
    stats->shared_bytes = tenant->shared_bytes;
    if (!tenant->executor)
        return;
    const struct journal *journal = tenant->executor->journal;
    add_totals(stats, journal);
    stats->executor_pid = (uint64_t)tenant->executor->handle.pid;
    stats->device_bytes = journal->device_bytes;
    for (size_t i = 0; i < JOURNAL_ENTRIES; i++)
        stats->requests_in_flight += journal->entries[i].state != JOURNAL_FREE;
}
