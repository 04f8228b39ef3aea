/* The effects of the watch: reading the journal, writing cancellations, and sending commands. */
#include "daemon/supervisor/tenant/recovery/watch.h"

#include "core/base/clock.h"

#include <string.h>

void watch_init(struct watch *watch, struct worker *worker, struct control *control,
                const struct channel_set *channels, struct store *store) {
    *watch =
        (struct watch){.worker = worker, .control = control, .channels = channels, .store = store};
}

void watch_reset(struct watch *watch) {
    free(watch->history.entries);
    watch->history = (struct watch_history){0};
}

void watch_start(struct watch *watch) {
    watch->history.busy_at = clock_now();
    worker_request_tick(watch->worker);
}

bool watch_is_cancelled(const struct channel_set *channels, const struct journal_entry *entry) {
    if (!entry->is_run && !entry->is_copy)
        return false;
    if (entry->cancelled == entry->admission)
        return true;
    const struct client_channel *channel = channel_set_find(channels, entry->channel);
    return channel && client_channel_is_cancelled(channel, entry->request, entry->cursor);
}

/* A ping has the executor look for stopped requests, which takes a turn of its loop. */
static void ping(struct watch *watch) {
    control_send_kind(watch->control, CHIPD__COMMAND__KIND__STOP);
}

static void cancel_in_journal(struct watch *watch, bool cancels_all) {
    worker_request_tick(watch->worker);
    if (!watch->control->executor)
        return;
    struct journal *journal = watch->control->executor->journal;
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        struct journal_entry *entry = &journal->entries[i];
        /* The admission is read first, so that a request that takes the entry meanwhile is safe. */
        uint64_t admission = entry->admission;
        if (entry->state != JOURNAL_FREE &&
            (cancels_all || watch_is_cancelled(watch->channels, entry)))
            entry->cancelled = admission;
    }
    watch_note_ping(&watch->history, journal->beats, clock_now());
    ping(watch);
}

void watch_cancel(struct watch *watch) {
    cancel_in_journal(watch, false);
}

void watch_cancel_all(struct watch *watch) {
    cancel_in_journal(watch, true);
}

/* Copies an entry that the executor may be changing. Returns false if the entry is free, or if
 * another request has taken it meanwhile. The next look finds that one. */
static bool copy_entry(struct journal_entry *copy, const struct journal_entry *entry) {
    uint64_t admission = entry->admission;
    if (entry->state == JOURNAL_FREE)
        return false;
    memcpy(copy, entry, sizeof *copy);
    atomic_thread_fence(memory_order_acquire);
    return copy->state != JOURNAL_FREE && copy->admission == admission &&
           entry->admission == admission;
}

/* Fills `requests` with those that the executor has, and returns their number. */
static size_t read_requests(const struct watch *watch, const struct journal *journal,
                            struct watched_request *requests) {
    size_t count = 0;
    for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
        struct watched_request *request = &requests[count];
        if (!copy_entry(&request->entry, &journal->entries[i]))
            continue;
        request->index = i;
        request->is_cancelled = watch_is_cancelled(watch->channels, &request->entry);
        request->is_orphan = !channel_set_find(watch->channels, request->entry.channel);
        count++;
    }
    return count;
}

static void answer_now(struct watch *watch, uint64_t admission) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = CHIPD__COMMAND__KIND__ABANDON;
    command.admission = admission;
    control_send(watch->control, &command, NULL);
}

/* Holds the kill against the culprit's callable, and words the reason. */
static void prepare_kill(struct watch *watch, const struct watch_decision *decision,
                         struct text *reason) {
    if (decision->kill == WATCH_KILL_STUCK) {
        text_add(reason, "as it was stuck");
        return;
    }
    const struct journal_entry *entry = &decision->culprit->entry;
    text_add(reason, "to stop %s ",
             decision->kill == WATCH_KILL_CANCELLED ? "a cancelled" : "an overdue");
    if (entry->is_run) {
        backoff_note_crash(&watch->store->backoff, entry->callable, true);
        text_add(reason, "run of %s", registry_label(&watch->store->callables, entry->callable));
    } else {
        text_add(reason, "copy");
    }
}

bool watch_look(struct watch *watch, uint64_t now, struct text *kill_reason) {
    /* All watches run on the loop, so they can share this. Only the part in use is ever touched. */
    static struct watched_request requests[JOURNAL_ENTRIES];
    struct watch_history *history = &watch->history;
    struct journal *journal = watch->control->executor->journal;
    if (!history->entries)
        history->entries = calloc(JOURNAL_ENTRIES, sizeof *history->entries);
    if (!history->entries)
        return true;

    /* This may be the last look. The flag is cleared before the entries are read, so either this
     * look finds a new request, or the executor finds the flag clear and reports that it is
     * busy. */
    if (watch_is_quiet(history, now))
        journal->is_watched = false;
    size_t count = read_requests(watch, journal, requests);
    struct watch_input input = {.now = now,
                                .beats = journal->beats,
                                .latest_expired = journal->latest_expired,
                                .is_loading = journal->loading_since != 0,
                                .has_tensors = store_has_tensors(watch->store),
                                .deadline_ms = watch->worker->settings->deadline_ms};
    struct watch_decision decision = watch_decide(history, &input, requests, count);

    for (size_t i = 0; i < count; i++)
        if (requests[i].should_cancel)
            journal->entries[requests[i].index].cancelled = requests[i].entry.admission;
    if (decision.should_ping)
        ping(watch);
    for (size_t i = 0; i < count; i++)
        if (requests[i].should_answer)
            answer_now(watch, requests[i].entry.admission);
    if (decision.kill != WATCH_KILL_NONE)
        prepare_kill(watch, &decision, kill_reason);
    if (decision.is_busy)
        journal->is_watched = true;
    return decision.is_busy;
}
