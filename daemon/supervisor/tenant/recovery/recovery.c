/* The steps of a recovery: collect the requests, assign blame, mark, then fail or keep each one. */
#include "daemon/supervisor/tenant/recovery/recovery.h"

#include "core/base/clock.h"
#include "daemon/supervisor/tenant/recovery/explain.h"
#include "daemon/supervisor/tenant/recovery/watch.h"

#include <string.h>

#define SUSPECTS_TEXT_BYTES 1024

/* A pending command fails when its suspicion reaches the first of these. So it survives one crash
 * that nothing else explains, or seven kills from outside. */
#define MAX_COMMAND_SUSPICION 8
#define SUSPICION_FOR_A_CRASH 4
#define SUSPICION_FOR_A_KILL 1

void recovery_init(struct recovery *recovery, struct account *account, struct control *control,
                   struct channel_set *channels, struct store *store) {
    *recovery = (struct recovery){
        .account = account, .control = control, .channels = channels, .store = store};
}

static void forget_retries(struct recovery *recovery) {
    free(recovery->retries);
    recovery->retries = NULL;
    recovery->retry_count = 0;
}

void recovery_release(struct recovery *recovery) {
    assert(!recovery->retry_count);
    forget_retries(recovery);
}

/* ---- Collecting ---- */

static int by_admission(const void *a, const void *b) {
    uint64_t first = ((const struct pending_request *)a)->entry.admission;
    uint64_t second = ((const struct pending_request *)b)->entry.admission;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

/* Copies the unfinished requests among the journal's first `used` entries, sorted by admission.
 * Returns their number. */
static size_t collect_requests(struct recovery *recovery, const struct journal *journal,
                               size_t used, struct pending_request *requests) {
    size_t count = 0;
    uint64_t now = clock_now();
    for (size_t i = 0; i < used; i++) {
        struct pending_request *request = &requests[count];
        const struct journal_entry *entry = &request->entry;
        memcpy(&request->entry, &journal->entries[i], sizeof *entry);
        struct client_channel *channel = channel_set_find(recovery->channels, entry->channel);
        bool has_reply = entry->reply_end &&
                         (!channel || standby_has_replied(&channel->standby, entry->reply_end));
        if (entry->state == JOURNAL_FREE || (has_reply && !entry->is_abandoned))
            continue;
        if (channel)
            standby_consume_request(&channel->standby, entry->request);
        request->index = i;
        request->is_answered = has_reply || !channel;
        request->stop =
            watch_stop_reason(entry, watch_is_cancelled(recovery->channels, entry), now);
        count++;
    }
    qsort(requests, count, sizeof *requests, by_admission);
    return count;
}

/* ---- Marking ---- */

/* A range that a request had begun to write in place. */
struct written_range {
    struct ranges *marks; /* These are its buffer's, or NULL if there is no such buffer. */
    uint64_t start, end;
};

static struct written_range read_region(const struct recovery *recovery,
                                        const struct journal *journal,
                                        const struct pending_request *request, size_t number) {
    struct journal_region region = journal->regions[number][request->index];
    struct buffer_metadata *metadata = channel_set_find_buffer(
        recovery->channels, region.serial, request->entry.channel, region.buffer);
    return (struct written_range){
        .marks = metadata ? &metadata->marks : NULL, .start = region.start, .end = region.end};
}

static void mark_regions(const struct recovery *recovery, const struct journal *journal,
                         const struct pending_request *request) {
    /* A buffer's marks merge when there are too many, so the order of adding them shows. */
    for (size_t i = min_u64(request->entry.regions, CHIPD_MAX_TENSORS); i > 0; i--) {
        struct written_range range = read_region(recovery, journal, request, i - 1);
        if (range.marks)
            ranges_add(range.marks, range.start, range.end);
    }
}

/* Returns what a request that is to be retried was writing. Only a copy can be such a request, and
 * a copy has one region. For any other request, `marks` is NULL. */
static struct written_range range_to_rewrite(const struct recovery *recovery,
                                             const struct journal *journal,
                                             const struct pending_request *request) {
    if (request->outcome != OUTCOME_RETRY || !request->entry.regions)
        return (struct written_range){.marks = NULL};
    return read_region(recovery, journal, request, 0);
}

/* Marks all that the requests were writing in place. A copy that is retried clears the marks in its
 * range when it ends. Older marks may go with that, but those of a later request that fails must
 * stay, so a copy under such marks is not retried after all. */
static void mark_written(const struct recovery *recovery, const struct journal *journal,
                         struct pending_request *requests, size_t count) {
    /* The older marks go first, so that any mark found below is that of a later request. */
    for (size_t i = 0; i < count; i++) {
        struct written_range range = range_to_rewrite(recovery, journal, &requests[i]);
        if (range.marks)
            ranges_remove(range.marks, range.start, range.end);
    }
    /* The requests that fail are marked from the latest to the earliest. */
    for (size_t i = count; i > 0; i--) {
        struct pending_request *request = &requests[i - 1];
        struct written_range range = range_to_rewrite(recovery, journal, request);
        if (range.marks && ranges_touch(range.marks, range.start, range.end))
            request->outcome = OUTCOME_INTERRUPTED;
        if (request->outcome != OUTCOME_RETRY)
            mark_regions(recovery, journal, request);
    }
    for (size_t i = 0; i < count; i++)
        if (requests[i].outcome == OUTCOME_RETRY)
            mark_regions(recovery, journal, &requests[i]);
}

/* ---- Answering ---- */

/* Answers a request with the thread's error, and counts it if it is a run. */
static void reply_with_error(struct recovery *recovery, const struct journal_entry *entry,
                             chipd_status status) {
    bool has_marked = entry->regions != 0;
    if (has_marked)
        error_set("%s" MARKED_SUFFIX, chipd_error());
    if (entry->is_run) {
        error_prepend("run of %s", registry_label(&recovery->store->callables, entry->callable));
        recovery->account->totals.runs_failed++;
        measures_count_outcome(&recovery->account->totals.measures, status);
    }
    struct client_channel *channel = channel_set_find(recovery->channels, entry->channel);
    if (channel)
        standby_fail_request(&channel->standby, entry->request, status, has_marked);
}

static void fail_request(struct recovery *recovery, const struct death *death,
                         const struct pending_request *request, const char *suspects) {
    /* A kill from outside is held against nobody, unless it keeps happening to the same run. */
    bool was_killed = death->kind == DEATH_KILLED;
    bool is_chance = was_killed && request->outcome != OUTCOME_UNDECIDED;
    if (request->entry.is_run && request->is_suspect && !is_chance) {
        bool is_proven = was_killed || request->outcome == OUTCOME_CULPRIT;
        backoff_note_crash(&recovery->store->backoff, request->entry.callable, is_proven);
    }
    if (request->is_answered)
        return;
    chipd_status status = explain_failure(death, request, is_chance ? "" : suspects);
    reply_with_error(recovery, &request->entry, status);
}

/* Returns whether the requests leave the death unexplained. */
static bool settle_requests(struct recovery *recovery, const struct journal *journal,
                            const struct death *death, bool should_log) {
    size_t used = journal_entries_used(journal);
    struct pending_request *requests = calloc(used + 1, sizeof *requests);
    if (!requests) {
        /* Nobody would ever answer the requests, so their clients must learn of it this way. */
        struct client_channel *channel;
        MAP_EACH(channel, &recovery->channels->by_id)
            client_channel_disconnect(channel);
        return true;
    }
    size_t count = collect_requests(recovery, journal, used, requests);
    bool is_unexplained = blame_assign(death, requests, count);
    struct text suspects = TEXT_ON_STACK(SUSPECTS_TEXT_BYTES);
    explain_suspects(&recovery->store->callables, requests, count, &suspects);
    if (should_log)
        log_about(&recovery->account->about, LOG_WARNING, "executor_died", "%s: %s%s%s",
                  recovery->account->name, death->cause, suspects.length ? " under " : "",
                  suspects.buffer);
    mark_written(recovery, journal, requests, count);
    size_t retry_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (requests[i].outcome == OUTCOME_RETRY)
            memmove(&requests[retry_count++], &requests[i], sizeof *requests);
        else
            fail_request(recovery, death, &requests[i], suspects.buffer);
    }
    recovery->retries = requests;
    recovery->retry_count = retry_count;
    return is_unexplained;
}

static struct pending_command *find_culprit_command(const struct control *control) {
    LIST_EACH(command, &control->pending, struct pending_command, link)
        if (command->suspicion >= MAX_COMMAND_SUSPICION)
            return command;
    return NULL;
}

/* A pending command goes to the next executor, unless too many have died under it. */
static void settle_commands(struct control *control, const struct death *death,
                            bool is_unexplained) {
    unsigned weight = death->kind == DEATH_KILLED ? SUSPICION_FOR_A_KILL : SUSPICION_FOR_A_CRASH;
    LIST_EACH(command, &control->pending, struct pending_command, link) {
        if (!command->is_sent)
            continue;
        command->is_sent = false;
        if (death->site == SITE_LOADING && command->crash_key == death->key)
            command->suspicion = MAX_COMMAND_SUSPICION;
        else if (is_unexplained)
            command->suspicion += weight;
    }
    /* Finishing one command may cancel any other, so each search starts anew. */
    for (struct pending_command *culprit = find_culprit_command(control); culprit;
         culprit = find_culprit_command(control))
        pending_command_finish(culprit, NULL, FAIL(CHIPD_ERR_EXECUTOR_DIED, "%s", death->cause));
}

void recovery_settle(struct recovery *recovery, const struct journal *journal,
                     const struct death *death, bool should_log) {
    assert(!recovery->control->executor && !recovery->retries);
    bool is_unexplained = settle_requests(recovery, journal, death, should_log);
    settle_commands(recovery->control, death, is_unexplained);
}

/* ---- Retrying ---- */

void recovery_hand_over(struct recovery *recovery, struct journal *journal) {
    for (size_t i = 0; i < recovery->retry_count; i++) {
        const struct journal_entry *old = &recovery->retries[i].entry;
        struct journal_entry entry = {.state = JOURNAL_ADMITTED,
                                      .channel = old->channel,
                                      .request = old->request,
                                      .cursor = old->cursor,
                                      .admission = i + 1,
                                      .admitted_at = old->admitted_at,
                                      .timeout_ms = old->timeout_ms,
                                      .deadline = old->is_run ? old->deadline : NEVER,
                                      .is_run = old->is_run,
                                      .is_copy = old->is_copy,
                                      .suspicion = old->suspicion};
        memcpy(entry.callable, old->callable, sizeof entry.callable);
        memcpy(&journal->entries[i], &entry, sizeof entry);
        if (old->is_run)
            recovery->account->totals.runs_replayed++;
    }
    journal->entries_used = (uint32_t)recovery->retry_count;
    forget_retries(recovery);
}

void recovery_fail_retries(struct recovery *recovery, const struct saved_error *error) {
    for (size_t i = 0; i < recovery->retry_count; i++)
        reply_with_error(recovery, &recovery->retries[i].entry, error_restore(error));
    forget_retries(recovery);
}
