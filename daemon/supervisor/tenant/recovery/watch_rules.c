/* One look of the watch: a survey of all requests, then orphans, stopped requests and the loop. */
#include "daemon/supervisor/tenant/recovery/watch_rules.h"

/* What one look has found out about all requests together. */
struct survey {
    uint64_t now;
    size_t orphans;
    bool device_is_busy;
    /* Since when the oldest work that may be in the way of later work has been on the device. */
    uint64_t oldest_blocker;
    /* The admission of the oldest orphan that has had its grace. */
    uint64_t oldest_orphan;
    /* The admission of the latest request that has waited too long or has missed its deadline. */
    uint64_t latest_delayed;
};

chipd_status watch_stop_reason(const struct journal_entry *entry, bool is_cancelled, uint64_t now) {
    if (is_cancelled)
        return CHIPD_ERR_CANCELLED;
    return now >= entry->deadline ? CHIPD_ERR_DEADLINE : CHIPD_OK;
}

static chipd_status stop_reason(const struct watched_request *request, uint64_t now) {
    return watch_stop_reason(&request->entry, request->is_cancelled, now);
}

void watch_note_ping(struct watch_history *history, uint64_t beats, uint64_t now) {
    /* A second ping does not give a loop that has ignored the first one more time. */
    if (!history->is_pinged || beats != history->beats)
        history->beat_at = now;
    history->beats = beats;
    history->is_pinged = true;
}

bool watch_is_quiet(const struct watch_history *history, uint64_t now) {
    return now - history->busy_at > WATCH_QUIET_NS;
}

static void update_entry(struct watch_entry *seen, const struct watched_request *request,
                         uint64_t now) {
    const struct journal_entry *entry = &request->entry;
    if (seen->admission != entry->admission)
        *seen =
            (struct watch_entry){.admission = entry->admission, .tasks_ended = entry->tasks_ended};
    if (seen->tasks_ended != entry->tasks_ended) {
        seen->tasks_ended = entry->tasks_ended;
        seen->moved_at = now;
    }
    if (request->is_orphan && !seen->orphaned_at)
        seen->orphaned_at = now;
}

static void survey_request(struct survey *survey, const struct watched_request *request,
                           const struct watch_entry *seen) {
    const struct journal_entry *entry = &request->entry;
    uint64_t now = survey->now, busy_since = entry->busy_since;
    bool is_stopped = stop_reason(request, now) != CHIPD_OK;
    if (busy_since && !journal_is_replying(entry)) {
        survey->device_is_busy = true;
        bool is_starved =
            !entry->is_first && now >= max_u64(busy_since, seen->moved_at) + WATCH_STARVED_NS;
        if (!is_stopped && !is_starved)
            survey->oldest_blocker = min_u64(survey->oldest_blocker, busy_since);
    }
    if (request->is_orphan) {
        survey->orphans++;
        if (!is_stopped && now - seen->orphaned_at > WATCH_GRACE_NS)
            survey->oldest_orphan = min_u64(survey->oldest_orphan, entry->admission);
    } else if (busy_since && now > busy_since + WATCH_ORPHAN_PATIENCE_NS) {
        survey->latest_delayed = max_u64(survey->latest_delayed, entry->admission);
    }
}

/* Stopping an orphan may take a kill. That is worth it if nothing would be lost, or if a later
 * request suffers from the orphan. */
static bool should_cancel_orphans(const struct survey *survey, size_t count, bool has_tensors) {
    if (survey->oldest_orphan == NEVER)
        return false;
    bool loses_nothing = survey->orphans == count && !has_tensors;
    return loses_nothing || survey->latest_delayed >= survey->oldest_orphan;
}

/* Returns the time that tasks which share a fence get, or 0 if it is not waiting for such tasks. */
static uint64_t shared_fence_grace(const struct journal_entry *entry) {
    uint64_t tasks = min_u64(entry->tasks_per_fence, journal_open_tasks(entry));
    if (!entry->busy_since || tasks < 2)
        return 0;
    return min_u64(tasks * DEADLINE_GRACE_NS, WATCH_MAX_SHARED_FENCE_GRACE_NS);
}

static void answer_once(struct watched_request *request, struct watch_entry *seen) {
    if (!seen->was_answered)
        request->should_answer = true;
    seen->was_answered = true;
}

/* Follows a stopped request, and has it answered early where a kill is not yet called for. Returns
 * whether it has outlasted its grace. */
static bool check_stopped(struct watched_request *request, struct watch_entry *seen,
                          const struct survey *survey) {
    const struct journal_entry *entry = &request->entry;
    uint64_t now = survey->now;
    bool is_executing = entry->state == JOURNAL_EXECUTING;
    bool has_expired = is_executing && stop_reason(request, now) == CHIPD_ERR_DEADLINE;
    if (!seen->stopped_at) {
        seen->stopped_at = now;
        seen->grace_from = has_expired ? entry->deadline : now;
    }
    if (now - seen->stopped_at < WATCH_SECOND_LOOK_NS)
        return false;

    /* No driver says which work has started. Behind older work the request may only be waiting. So
     * its client is answered, and its own grace has yet to begin. */
    uint64_t own_start = is_executing ? entry->busy_since : NEVER;
    if (survey->oldest_blocker < own_start) {
        answer_once(request, seen);
        seen->grace_from = now;
    }

    /* A composite of several tasks may not be hanging. It is answered now, and the device finishes
     * the tasks that it has. */
    bool awaits_its_tasks = entry->busy_since && entry->tasks_begun > 1;
    if (seen->moved_at > seen->stopped_at || awaits_its_tasks)
        answer_once(request, seen);
    if (seen->moved_at >= seen->stopped_at && seen->moved_at - seen->stopped_at < WATCH_DRAIN_NS)
        seen->grace_from = max_u64(seen->grace_from, seen->moved_at);

    /* The grace is short while a client whose deadline has passed still waits for its answer. */
    uint64_t grace = has_expired && !seen->was_answered ? DEADLINE_GRACE_NS : WATCH_GRACE_NS;
    return now >= seen->grace_from + max_u64(grace, shared_fence_grace(entry));
}

/* Checks all stopped requests. Of those that have outlasted their grace, it returns the one that
 * was stopped first, and of several such the one that was admitted first. It may return NULL. */
static const struct watched_request *find_culprit(struct watch_history *history,
                                                  const struct survey *survey,
                                                  struct watched_request *requests, size_t count) {
    const struct watched_request *culprit = NULL;
    uint64_t earliest = NEVER;
    for (size_t i = 0; i < count; i++) {
        struct watched_request *request = &requests[i];
        struct watch_entry *seen = &history->entries[request->index];
        if (!stop_reason(request, survey->now) || !check_stopped(request, seen, survey))
            continue;
        if (!culprit || seen->stopped_at < earliest ||
            (seen->stopped_at == earliest && request->entry.admission < culprit->entry.admission)) {
            culprit = request;
            earliest = seen->stopped_at;
        }
    }
    return culprit;
}

/* Pings an executor that has requests and no work on the device, and kills it if its loop does not
 * turn. A kill for a request takes precedence. */
static void check_heartbeat(struct watch_history *history, const struct watch_input *input,
                            bool has_requests, bool device_is_busy,
                            struct watch_decision *decision) {
    uint64_t now = input->now;
    if (input->beats != history->beats)
        history->is_pinged = false;
    if (device_is_busy)
        history->beat_at = now;
    if (!history->is_pinged && has_requests && now > history->beat_at + WATCH_QUIET_NS) {
        watch_note_ping(history, input->beats, now);
        decision->should_ping = true;
    }
    uint64_t stuck_ms =
        min_u64(max_u64(input->deadline_ms, WATCH_MIN_STUCK_MS), WATCH_MAX_STUCK_MS);
    bool is_stuck = history->is_pinged && now > clock_after_ms(history->beat_at, stuck_ms);
    if (is_stuck && decision->kill == WATCH_KILL_NONE)
        decision->kill = WATCH_KILL_STUCK;
}

struct watch_decision watch_decide(struct watch_history *history, const struct watch_input *input,
                                   struct watched_request *requests, size_t count) {
    uint64_t now = input->now;
    struct survey survey = {.now = now,
                            .oldest_blocker = NEVER,
                            .oldest_orphan = NEVER,
                            .latest_delayed = input->latest_expired};
    for (size_t i = 0; i < count; i++) {
        struct watch_entry *seen = &history->entries[requests[i].index];
        update_entry(seen, &requests[i], now);
        survey_request(&survey, &requests[i], seen);
    }

    struct watch_decision decision = {.kill = WATCH_KILL_NONE};
    bool cancels_orphans = should_cancel_orphans(&survey, count, input->has_tensors);
    for (size_t i = 0; i < count; i++) {
        requests[i].should_answer = false;
        requests[i].should_cancel = cancels_orphans && requests[i].is_orphan;
    }
    if (cancels_orphans) {
        watch_note_ping(history, input->beats, now);
        decision.should_ping = true;
    }

    decision.culprit = find_culprit(history, &survey, requests, count);
    if (decision.culprit)
        decision.kill = decision.culprit->is_cancelled ? WATCH_KILL_CANCELLED : WATCH_KILL_OVERDUE;
    check_heartbeat(history, input, count > 0, survey.device_is_busy, &decision);

    if (count || input->is_loading || history->is_pinged)
        history->busy_at = now;
    decision.is_busy = !watch_is_quiet(history, now);
    return decision;
}
