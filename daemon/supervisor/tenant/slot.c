/* The states of an executor slot, from the wait for an executor to the settling of its death. */
#include "daemon/supervisor/tenant/slot.h"

#include "core/base/clock.h"
#include "daemon/supervisor/process/tenant_caches.h"

#include <stdio.h>

/* ---- States ---- */

static bool may_follow(enum slot_state state, enum slot_state next) {
    switch (state) {
    case SLOT_EMPTY:
        return next == SLOT_WAITING;
    case SLOT_WAITING:
        return next == SLOT_SERVING || next == SLOT_EMPTY;
    case SLOT_SERVING:
        return next == SLOT_DYING;
    case SLOT_DYING:
        return next == SLOT_EMPTY;
    }
    return false;
}

/* Changes the state, and keeps the queue of waiting slots in step with it. */
static void set_state(struct slot *slot, enum slot_state next) {
    assert(may_follow(slot->state, next));
    assert((slot->control.executor != NULL) == (next == SLOT_SERVING || next == SLOT_DYING));
    if (slot->state == SLOT_WAITING)
        list_remove(&slot->waiting_link);
    slot->state = next;
    if (next == SLOT_WAITING) {
        slot->waiting_since = clock_now();
        list_append(&slot->pool->waiting, &slot->waiting_link);
        worker_request_tick(slot->pool->worker);
    }
}

static void on_executor_needed(struct control *control) {
    struct slot *slot = CONTAINER_OF(control, struct slot, control);
    if (slot->state == SLOT_EMPTY)
        set_state(slot, SLOT_WAITING);
}

/* Records why the executor ends. The first cause that is known is the one that clients are told. */
PRINTF_LIKE(4)
static void begin_dying(struct slot *slot, enum death_kind kind, bool is_retirement,
                        const char *format, ...) {
    set_state(slot, SLOT_DYING);
    slot->ending.kind = kind;
    slot->ending.is_retirement = is_retirement;
    va_list values;
    va_start(values, format);
    vsnprintf(slot->ending.cause, sizeof slot->ending.cause, format, values);
    va_end(values);
}

/* Kills the executor, unless it is dying already. `reason` follows "the executor was replaced". */
static void replace_executor(struct slot *slot, const char *reason) {
    if (slot->state == SLOT_DYING)
        return;
    begin_dying(slot, DEATH_INTENDED, false, "the executor was replaced %s", reason);
    process_kill(slot->control.executor);
}

chipd_status slot_pool_init(struct slot_pool *pool, struct worker *worker) {
    *pool = (struct slot_pool){.worker = worker};
    list_init(&pool->waiting);
    return standby_poller_open(&pool->poller, &worker->loop);
}

void slot_init(struct slot *slot, struct slot_pool *pool, struct account *account,
               struct store *store) {
    *slot = (struct slot){.state = SLOT_EMPTY, .pool = pool, .account = account, .store = store};
    control_init(&slot->control, on_executor_needed);
    channel_set_init(&slot->channels, account->user, &slot->control, &store->tensors,
                     &pool->poller);
    watch_init(&slot->watch, pool->worker, &slot->control, &slot->channels, store);
    recovery_init(&slot->recovery, account, &slot->control, &slot->channels, store);
    list_init(&slot->waiting_link);
    list_init(&slot->resets);
}

void slot_release(struct slot *slot) {
    assert(slot->state == SLOT_EMPTY && !control_has_pending(&slot->control));
    recovery_release(&slot->recovery);
    channel_set_release(&slot->channels);
}

uint64_t slot_requests_in_flight(const struct slot *slot) {
    uint64_t count = slot->recovery.retry_count;
    const struct journal *journal = slot_journal(slot);
    if (!journal)
        return count;
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        const struct journal_entry *entry = &journal->entries[i];
        if (entry->state != JOURNAL_FREE && !journal_is_replying(entry))
            count++;
    }
    return count;
}

/* ---- An executor's end ---- */

static void drop_tensors(struct slot *slot) {
    channel_set_close_tensors(&slot->channels);
    tensor_table_clear(&slot->store->tensors);
}

static struct death describe_death(const struct slot *slot, const struct journal *journal) {
    struct death death = {.kind = slot->ending.kind,
                          .site = SITE_UNKNOWN,
                          .key = journal->crash_key,
                          .had_commands = control_has_sent_pending(&slot->control),
                          .cause = slot->ending.cause};
    uint32_t site = journal->crash_site;
    if (death.kind == DEATH_CRASH && site <= SITE_LOADING)
        death.site = site;
    return death;
}

/* Takes the executor out of the slot, and gives back all that it was charged. */
static void detach_executor(struct slot *slot) {
    const struct process *executor = slot->control.executor;
    totals_add_journal(&slot->account->totals, executor->journal);
    if (!slot->ending.is_retirement)
        slot->account->totals.executor_restarts++;
    slot->pool->executors--;
    user_remove_executor(slot->account->user, slot->usage_slot);
    watch_reset(&slot->watch);
    tenant_caches_move_out(executor->scratch.path);
    slot->control.executor = NULL;
    set_state(slot, SLOT_EMPTY);
}

static void finish_resets(struct slot *slot) {
    if (list_empty(&slot->resets))
        return;
    drop_tensors(slot);
    while (!list_empty(&slot->resets))
        request_reply_status(LIST_POP(&slot->resets, struct request, link), CHIPD_OK);
}

/* Deals with all that a dying executor leaves. The slot is then empty, or waits for the next. */
static void settle(struct slot *slot) {
    assert(slot->state == SLOT_DYING);
    /* The journal stays mapped until the process is freed, which is after this call. */
    const struct journal *journal = slot_journal(slot);
    struct death death = describe_death(slot, journal);
    bool is_retirement = slot->ending.is_retirement;
    detach_executor(slot);
    recovery_settle(&slot->recovery, journal, &death, !is_retirement);
    store_note_executor_gone(slot->store);
    finish_resets(slot);
    channel_set_stand_by(&slot->channels);
    if (slot->recovery.retry_count || control_has_pending(&slot->control))
        control_need_executor(&slot->control);
    /* The slot had a place among the executors, and keeps it by going to the front of the queue. */
    if (slot->state == SLOT_WAITING && !is_retirement) {
        list_remove(&slot->waiting_link);
        list_prepend(&slot->pool->waiting, &slot->waiting_link);
    }
    worker_request_tick(slot->pool->worker);
}

static void on_executor_exit(struct process *executor, int signal_number, const char *how) {
    struct slot *slot = executor->owner;
    if (slot->state == SLOT_SERVING) {
        bool was_killed = signal_number == SIGKILL || signal_number == SIGTERM;
        begin_dying(slot, was_killed ? DEATH_KILLED : DEATH_CRASH, false, "the executor %s", how);
    }
    settle(slot);
}

/* Taking a context down is the longest part of a recovery on a GPU. The next executor need not wait
 * for that, unless this one may still write memory that outlives it, or has much of the
 * device's. */
static bool can_settle_before_exit(const struct slot *slot) {
    const struct journal *journal = slot_journal(slot);
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        const struct journal_entry *entry = &journal->entries[i];
        if (entry->state != JOURNAL_FREE && (entry->regions || entry->is_copy))
            return false;
    }
    return journal->device_bytes < worker_device(slot->pool->worker)->memory_bytes / 4;
}

/* Handles an executor's word that it is about to exit. After a fault, the thread's error is set. */
static void handle_exit_notice(struct slot *slot, bool has_faulted) {
    if (slot->state == SLOT_DYING)
        return;
    if (has_faulted) {
        begin_dying(slot, DEATH_FAULT, false, "%s", chipd_error());
    } else {
        /* It is believed to have been idle only if it has nothing to answer. */
        enum death_kind kind = slot_requests_in_flight(slot) ? DEATH_CRASH : DEATH_INTENDED;
        begin_dying(slot, kind, true, "the executor exited as it was idle");
    }
    process_kill(slot->control.executor);
    if (can_settle_before_exit(slot)) {
        process_disown(slot->control.executor);
        settle(slot);
    }
}

/* ---- Serving ---- */

static void on_executor_event(struct process *executor, const Chipd__Event *event,
                              struct packet_fds *fds) {
    struct slot *slot = executor->owner;
    assert(slot->control.executor == executor);
    chipd_status status = event->error ? codec_raise(event->error) : CHIPD_OK;
    struct pending_command *answered = control_find_pending(&slot->control, event->command_id);
    struct client_channel *broken = channel_set_find(&slot->channels, event->broken_channel);
    if (answered) {
        pending_command_finish(answered, event, status);
    } else if (broken) {
        log_about(&slot->account->about, LOG_NOTICE, "closed", "closing a channel of %s: %s",
                  slot->account->name, status ? chipd_error() : "");
        client_channel_disconnect(broken);
    } else if (event->change) {
        int no_fd = -1;
        channel_set_apply_change(&slot->channels, event->change, fds->count ? &fds->fd[0] : &no_fd);
    } else if (event->kind == CHIPD__EVENT__KIND__BUSY) {
        watch_start(&slot->watch);
    } else if (event->kind == CHIPD__EVENT__KIND__FAULTED) {
        if (status)
            handle_exit_notice(slot, true);
    } else if (event->kind != CHIPD__EVENT__KIND__NONE) {
        handle_exit_notice(slot, false);
    }
}

/* Sends the command ASSIGN or SET_LIMITS. `fd` may be -1. */
static void send_limits(struct slot *slot, Chipd__Command__Kind kind, int fd) {
    const struct settings *settings = slot->pool->worker->settings;
    const struct quota *quota = &slot->account->user->quota;
    Chipd__Limits limits = CHIPD__LIMITS__INIT;
    limits.slot = slot->usage_slot;
    limits.device_bytes = quota->limits[DEVICE_MEMORY];
    limits.host_bytes = quota->limits[HOST_MEMORY];
    limits.requests = quota->limits[REQUESTS];
    limits.timeout_ms = settings->deadline_ms;
    limits.idle_ms = settings->idle_exit_ms;
    limits.cache_bytes = settings->cache_mib * MIB;
    chipd_status status = worker_check_serving(slot->pool->worker);
    Chipd__Error refusal = codec_error(status);
    limits.refusal = status ? &refusal : NULL;
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    command.limits = &limits;
    control_send_with_fd(&slot->control, &command, fd);
}

void slot_send_limits(struct slot *slot) {
    send_limits(slot, CHIPD__COMMAND__KIND__SET_LIMITS, -1);
}

void slot_assign(struct slot *slot, struct process *executor) {
    static const struct process_callbacks callbacks = {on_executor_event, on_executor_exit};
    const struct account *account = slot->account;
    slot->control.executor = executor;
    set_state(slot, SLOT_SERVING);
    slot->pool->executors++;
    slot->usage_slot = user_add_executor(account->user);
    executor->owner = slot;
    executor->callbacks = &callbacks;
    output_set_tenant(&executor->output, account->name, &account->about);
    tenant_caches_move_in(executor->scratch.path, account->user->identity, account->about.label,
                          worker_device(slot->pool->worker)->name);

    recovery_hand_over(&slot->recovery, executor->journal);
    send_limits(slot, CHIPD__COMMAND__KIND__ASSIGN, account->user->counters_fd);
    store_send_all(slot->store);
    channel_set_send_all(&slot->channels);
    /* The compiles go before SERVE starts the retries. A suspect among those waits until the
     * loaders are idle, so it must find them at work. */
    compiles_send_due(&slot->store->compiles);
    control_send_kind(&slot->control, CHIPD__COMMAND__KIND__SERVE);
}

void slot_refuse(struct slot *slot, chipd_status status) {
    assert(status && slot->state == SLOT_WAITING);
    struct saved_error error = {0};
    error_save(&error, status);
    set_state(slot, SLOT_EMPTY);
    recovery_fail_retries(&slot->recovery, &error);
    control_fail_pending(&slot->control, &error);
    channel_set_fail_unread(&slot->channels, &error);
    error_clear(&error);
}

bool slot_tick(struct slot *slot, uint64_t now) {
    bool is_busy = false;
    if (slot->state == SLOT_SERVING) {
        struct text kill_reason = TEXT_ON_STACK(sizeof slot->ending.cause);
        is_busy = watch_look(&slot->watch, now, &kill_reason);
        if (kill_reason.length)
            replace_executor(slot, kill_reason.buffer);
    }
    struct compiles *compiles = &slot->store->compiles;
    compiles_expire(compiles, now);
    compiles_drop_unwanted(compiles);
    if (slot->control.executor) {
        compiles_send_due(compiles);
        if (compiles_need_kill(compiles, slot_journal(slot), store_has_tensors(slot->store), now))
            replace_executor(slot, "to stop a compiler or a loader that hangs");
    }
    return is_busy || compiles_are_pending(compiles);
}

/* ---- What clients and operators ask for ---- */

void slot_cancel_all(struct slot *slot) {
    channel_set_cancel_sent(&slot->channels);
    compiles_cancel(&slot->store->compiles, 0);
    watch_cancel_all(&slot->watch);
}

void slot_reset(struct slot *slot, struct request *request) {
    log_about(&slot->account->about, LOG_NOTICE, "reset", "%s is reset", slot->account->name);
    slot_cancel_all(slot);
    list_append(&slot->resets, &request->link);
    if (slot->control.executor)
        replace_executor(slot, "by a reset");
    else
        finish_resets(slot);
}

void slot_evict(struct slot *slot, const char *cause) {
    if (slot->state == SLOT_SERVING) {
        begin_dying(slot, DEATH_INTENDED, true, "%s", cause);
        process_kill(slot->control.executor);
    }
    slot_cancel_all(slot);
}

void slot_ask_to_retire(struct slot *slot) {
    if (!control_has_pending(&slot->control))
        control_send_kind(&slot->control, CHIPD__COMMAND__KIND__RETIRE);
}
