/* A tenant's executor, from when it is handed over to when it has ended. */
#include "core/base/clock.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/compiles.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>

/* An order is given up when its suspicion comes to this. */
#define GUILTY 8
#define FOR_A_CRASH (GUILTY / 2)
#define FOR_A_KILL 1

void tenant_kill(struct tenant *tenant, const char *format, ...) {
    if (!*tenant->cause) {
        int length = snprintf(tenant->cause, sizeof tenant->cause, "the executor was replaced ");
        va_list values;
        va_start(values, format);
        vsnprintf(tenant->cause + length, sizeof tenant->cause - (size_t)length, format, values);
        va_end(values);
        tenant->ending = DEATH_INTENDED;
    }
    process_kill(tenant->executor);
}

void tenant_dismiss(struct tenant *tenant, const char *cause) {
    if (tenant->executor && !*tenant->cause) {
        snprintf(tenant->cause, sizeof tenant->cause, "%s", cause);
        tenant->ending = DEATH_INTENDED;
        tenant->is_retiring = true;
        process_kill(tenant->executor);
    }
    tenant_cancel_all(tenant);
}

static bool has_sent_orders(struct tenant *tenant) {
    LIST_EACH(ticket, &tenant->tickets.open, struct ticket, link)
        if (ticket->is_sent)
            return true;
    return false;
}

static struct ticket *find_guilty_order(struct tenant *tenant) {
    LIST_EACH(ticket, &tenant->tickets.open, struct ticket, link)
        if (ticket->suspicion >= GUILTY)
            return ticket;
    return NULL;
}

/* An unfinished order goes to the next executor, unless it has seen too many die. */
static void suspect_orders(struct tenant *tenant, const struct death *death, bool is_unexplained) {
    LIST_EACH(ticket, &tenant->tickets.open, struct ticket, link) {
        if (ticket->is_sent && death->site == SITE_LOADING && ticket->crash_key == death->key)
            ticket->suspicion = GUILTY;
        else if (ticket->is_sent && is_unexplained)
            ticket->suspicion += death->kind == DEATH_KILLED ? FOR_A_KILL : FOR_A_CRASH;
        ticket->is_sent = false;
    }
    /* Finishing one may cancel any other. */
    for (struct ticket *guilty; (guilty = find_guilty_order(tenant));)
        ticket_finish(guilty, NULL, FAIL(CHIPD_ERR_EXECUTOR_DIED, "%s", death->cause));
}

static void settle(struct tenant *tenant, struct death *death) {
    struct process *process = tenant->executor;
    const struct journal *journal = process->journal;
    uint32_t site = journal->crash_site;
    death->site = death->kind == DEATH_CRASH && site <= SITE_LOADING ? site : SITE_UNKNOWN;
    death->key = journal->crash_key;
    death->had_orders = has_sent_orders(tenant);
    totals_add_journal(&tenant->past, journal);
    tenant->past.executor_restarts += !tenant->is_retiring;
    tenant->executor = NULL;
    tenant->supervisor->spares.assigned--;
    user_give_slot(tenant->user, tenant->slot);
    watch_release(&tenant->watch);
    scratch_return_caches(&process->scratch);

    suspect_orders(tenant, death, recovery_settle(tenant, journal, death));
    inventory_note_loss(tenant);
    compiles_drop_unwanted(tenant);
    if (!list_empty(&tenant->resets))
        inventory_clear(tenant);
    for (struct request *reset; (reset = LIST_POP(&tenant->resets, struct request, link));)
        request_reply_status(reset, CHIPD_OK);

    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes) {
        lane_ring_client(lane);
        lane_await_request(lane);
    }
    if (tenant->replays.count || !list_empty(&tenant->tickets.open))
        tenant_wake(tenant);
    /* It had a place among the executors, and keeps it. */
    if (!list_empty(&tenant->waiting) && !tenant->is_retiring) {
        list_remove(&tenant->waiting);
        list_prepend(&tenant->supervisor->spares.waiting, &tenant->waiting);
    }
    supervisor_look_soon(tenant->supervisor);
}

static void on_ended(struct process *process, int signal_number, const char *how) {
    struct tenant *tenant = process->owner;
    if (!*tenant->cause) {
        bool was_killed = signal_number == SIGKILL || signal_number == SIGTERM;
        tenant->ending = was_killed ? DEATH_KILLED : DEATH_CRASH;
        snprintf(tenant->cause, sizeof tenant->cause, "the executor %s", how);
    }
    settle(tenant, &(struct death){tenant->ending, .cause = tenant->cause});
}

/* Taking a context down is the longest part of a recovery on a GPU. The next executor need not wait
 * for that, unless this one may still write memory that outlives it, or has much of the device's.
 */
static bool can_be_left_behind(const struct tenant *tenant) {
    const struct journal *journal = tenant->executor->journal;
    for (size_t i = journal_entries_used(journal); i--;)
        if (journal->entries[i].state != JOURNAL_FREE &&
            (journal->entries[i].regions || journal->entries[i].is_copy))
            return false;
    return journal->device_bytes < spares_device(&tenant->supervisor->spares)->memory_bytes / 4;
}

static void hear_news(struct tenant *tenant, Chipd__Event__Kind news) {
    if (news == CHIPD__EVENT__KIND__BUSY) {
        tenant->watch.busy_at = clock_now();
        supervisor_look_soon(tenant->supervisor);
        return;
    }
    if (*tenant->cause)
        return;
    bool has_faulted = news == CHIPD__EVENT__KIND__FAULTED;
    tenant->is_retiring = !has_faulted;
    tenant->ending = has_faulted ? DEATH_FAULT : DEATH_CRASH;
    snprintf(tenant->cause, sizeof tenant->cause, "%s",
             has_faulted ? chipd_error() : "the executor exited as it was idle");
    /* It is taken at its word only if it has nothing to answer. */
    Chipd__Stats stats;
    tenant_read_stats(tenant, &stats);
    if (!has_faulted && !stats.requests_in_flight)
        tenant->ending = DEATH_INTENDED;
    process_kill(tenant->executor);
    if (can_be_left_behind(tenant)) {
        process_disown(tenant->executor);
        settle(tenant, &(struct death){tenant->ending, .cause = tenant->cause});
    }
}

static void on_report(struct process *process, const Chipd__Event *report, struct packet_fds *fds) {
    struct tenant *tenant = process->owner;
    chipd_status status = report->error ? codec_raise(report->error) : CHIPD_OK;
    struct ticket *ticket = ticket_find(&tenant->tickets, report->command_id);
    struct lane *lane = map_get(&tenant->lanes, report->broken_channel);
    if (ticket) {
        ticket_finish(ticket, report, status);
    } else if (lane) {
        log_about(&tenant->about, LOG_NOTICE, "closed", "closing a channel of %s: %s", tenant->name,
                  status ? chipd_error() : "");
        lane_cut_off(lane);
    } else if (report->change) {
        inventory_apply(tenant, report->change, fds->count ? &fds->fd[0] : &(int){-1});
    } else if (report->kind && (status || report->kind != CHIPD__EVENT__KIND__FAULTED)) {
        hear_news(tenant, report->kind);
    }
}

static void send_terms(struct tenant *tenant, Chipd__Command__Kind kind) {
    const struct settings *settings = tenant->supervisor->settings;
    const _Atomic uint64_t *limits = tenant->user->quota.limits;
    Chipd__Limits terms = CHIPD__LIMITS__INIT;
    terms.slot = tenant->slot;
    terms.device_bytes = limits[DEVICE_MEMORY];
    terms.host_bytes = limits[HOST_MEMORY];
    terms.requests = limits[REQUESTS];
    terms.timeout_ms = settings->deadline_ms;
    terms.idle_ms = settings->idle_exit_ms;
    terms.cache_bytes = settings->cache_mib * MIB;
    chipd_status status = lifecycle_check_serving(tenant->supervisor);
    Chipd__Error refusal = codec_error(status);
    terms.refusal = status ? &refusal : NULL;
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = kind;
    order.limits = &terms;
    tenant_order(
        tenant, &order,
        &(struct packet_fds){kind == CHIPD__COMMAND__KIND__ASSIGN, {tenant->user->counters_fd}});
}

void tenant_amend_terms(struct tenant *tenant) {
    send_terms(tenant, CHIPD__COMMAND__KIND__SET_LIMITS);
}

void tenant_take_executor(struct tenant *tenant, struct process *process) {
    static const struct process_events events = {on_report, on_ended};
    struct spares *spares = &tenant->supervisor->spares;
    list_remove(&tenant->waiting);
    spares->assigned++;
    tenant->executor = process;
    tenant->slot = user_take_slot(tenant->user);
    tenant->is_retiring = false;
    *tenant->cause = '\0';
    process->owner = tenant;
    process->events = &events;
    snprintf(process->output.name, sizeof process->output.name, "%s prints", tenant->name);
    process->output.about = tenant->about;
    scratch_borrow_caches(&process->scratch, tenant->user->identity, tenant->about.label,
                          spares_device(spares)->name);
    recovery_hand_over(tenant, process->journal);
    send_terms(tenant, CHIPD__COMMAND__KIND__ASSIGN);
    registry_resend(&tenant->registry);
    inventory_resend(tenant);
    struct lane *lane;
    MAP_EACH(lane, &tenant->lanes)
        lane_resend(lane);
    /* Before the replays, since a suspect among those waits for the loaders to be idle. */
    compiles_send_due(tenant);
    tenant_tell(tenant, CHIPD__COMMAND__KIND__SERVE);
}
