#include "daemon/supervisor/compiles.h"

#include "core/base/clock.h"
#include "core/callable/callable.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>

/* For a compiler that nobody waits for any more. */
#define GRACE_NS NS_PER_S

static chipd_status keep_outcome(struct registered *callable, const Chipd__Event *report) {
    if (!report->registered)
        return FAIL(CHIPD_ERR_PROTOCOL, "the executor's report lacks a signature");
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_REGISTERED;
    reply.registered = report->registered;
    callable->reply.head = malloc(chipd__reply__get_packed_size(&reply));
    if (!callable->reply.head)
        return FAIL_NO_MEMORY();
    callable->reply.head_size = chipd__reply__pack(&reply, callable->reply.head);
    snprintf(callable->label, sizeof callable->label, "%s", report->registered->label);
    callable->loaded = true;
    return CHIPD_OK;
}

static void on_report(struct ticket *ticket, const Chipd__Event *report, chipd_status status) {
    struct registered *callable = CONTAINER_OF(ticket, struct registered, ticket);
    struct tenant *tenant = callable->registry->tenant;
    if (!status) {
        status = keep_outcome(callable, report);
    } else if (status == CHIPD_ERR_EXECUTOR_DIED) {
        offences_note(tenant, callable->hash, true);
        status = FAIL(CHIPD_ERR_BUILD, "compiling or loading it crashed: %s", chipd_error());
    }
    list_remove(&callable->loading);
    for (struct request *request; (request = LIST_POP(&callable->waiters, struct request, link));)
        callable->on_loaded(request, callable, status);
    registry_release(callable, !status);
    if (!list_empty(&tenant->registry.loading))
        supervisor_look_soon(tenant->supervisor);
}

void compiles_begin(struct registered *callable,
                    void (*on_loaded)(struct request *, struct registered *, chipd_status)) {
    struct tenant *tenant = callable->registry->tenant;
    callable->on_loaded = on_loaded;
    registry_hold(callable);
    list_append(&tenant->registry.loading, &callable->loading);
    ticket_open(&tenant->tickets, &callable->ticket, on_report);
    callable->ticket.crash_key = hash_key(callable->hash);
    tenant_wake(tenant);
    supervisor_look_soon(tenant->supervisor);
}

void compiles_add_waiter(struct registered *callable, struct request *request,
                         uint64_t timeout_ms) {
    const struct settings *settings = callable->registry->tenant->supervisor->settings;
    request->timeout_ms = timeout_ms ? timeout_ms : settings->deadline_ms;
    request->deadline = clock_after_ms(clock_now(), request->timeout_ms);
    list_append(&callable->waiters, &request->link);
}

static void dismiss(struct registered *callable, struct request *request, chipd_status status) {
    list_remove(&request->link);
    callable->unwanted_since = clock_now();
    callable->on_loaded(request, callable, status);
}

void compiles_cancel(struct tenant *tenant, uint32_t pipe) {
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading)
        LIST_EACH(request, &callable->waiters, struct request, link)
            if (!pipe || request->event.pipe == pipe)
                dismiss(callable, request, FAIL(CHIPD_ERR_CANCELLED, "compiling it was cancelled"));
}

void compiles_drop_unwanted(struct tenant *tenant) {
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading)
        if (list_empty(&callable->waiters) && !callable->ticket.is_sent)
            ticket_finish(&callable->ticket, NULL, CHIPD_ERR_CANCELLED);
}

/* Those that an executor has died under go one at a time, so that the next death tells which. */
void compiles_send_due(struct tenant *tenant) {
    uint64_t now = clock_now();
    bool suspect_is_out = false;
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading)
        suspect_is_out |= callable->ticket.is_sent && callable->ticket.suspicion;
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading) {
        struct ticket *ticket = &callable->ticket;
        if (ticket->is_sent || (ticket->suspicion && suspect_is_out) ||
            offences_not_before(tenant, callable->hash) > now)
            continue;
        ticket->is_sent = true;
        suspect_is_out |= ticket->suspicion;
        registry_send(callable);
    }
}

/* One compiler can hold up all others, and only the executor's death stops it. That is worth it if
 * another is waited for or nothing is lost by it, and otherwise at the worker's own deadline. */
static void stop_if_hung(struct tenant *tenant, uint64_t now) {
    const struct journal *journal = tenant->executor->journal;
    const struct registered *unwanted = NULL;
    bool is_waited_for = false, is_in_use = tenant->inventory.tensors.count;
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading) {
        is_waited_for |= callable->ticket.is_sent && !list_empty(&callable->waiters);
        if (!unwanted && list_empty(&callable->waiters) &&
            now > callable->unwanted_since + GRACE_NS)
            unwanted = callable;
    }
    uint64_t since = journal->loading_since;
    for (size_t i = unwanted ? journal_entries_used(journal) : 0; i--;) {
        is_in_use |= journal->entries[i].state != JOURNAL_FREE;
        is_waited_for |= journal->entries[i].state == JOURNAL_LOADING;
    }
    bool is_overdue = since && !is_waited_for &&
                      now > clock_after_ms(since, tenant->supervisor->settings->deadline_ms);
    if (is_overdue || (unwanted && (is_waited_for || !is_in_use)))
        tenant_kill(tenant, "to stop a compiler or a loader that hangs");
}

bool compiles_look(struct tenant *tenant, uint64_t now) {
    LIST_EACH(callable, &tenant->registry.loading, struct registered, loading)
        LIST_EACH(request, &callable->waiters, struct request, link)
            if (now >= request->deadline)
                dismiss(callable, request,
                        FAIL(CHIPD_ERR_DEADLINE, "compiling it: %s",
                             journal_name_deadline(request->timeout_ms, TEXT_ON_STACK(96))));
    compiles_drop_unwanted(tenant);
    if (tenant->executor) {
        compiles_send_due(tenant);
        stop_if_hung(tenant, now);
    }
    return !list_empty(&tenant->registry.loading);
}
