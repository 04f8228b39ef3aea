#include "core/clock.h"
#include "daemon/supervisor/supervisor.h"

#include <string.h>

/* Past its deadline, a run has had the time that it asked for. Any other may be about to end. */
#define DEADLINE_GRACE_NS (100 * NS_PER_MS)
#define GRACE_NS NS_PER_S
/* A composite whose tasks keep ending gets this long for those that the device has already. */
#define DRAIN_NS (2 * NS_PER_S)
/* An entry may change while it is read, so one look proves nothing. */
#define SECOND_LOOK_NS (25 * NS_PER_MS)
/* An executor that has had no request for this long must say when it gets one. */
#define QUIET_NS NS_PER_S

struct sighting {
    uint64_t admission;
    uint64_t first_seen, grace_from;
    uint64_t tasks_ended;
    bool was_abandoned;
};

static bool is_cancelled(const struct tenant *tenant, const struct journal_entry *entry) {
    const struct lane *lane = map_get(&tenant->lanes, entry->channel);
    return (entry->is_run || entry->is_copy) &&
           (entry->cancelled == entry->admission ||
            (lane && lane_is_cancelled(lane, entry->request, entry->cursor)));
}

chipd_status watch_why_stopped(const struct tenant *tenant, const struct journal_entry *entry,
                               uint64_t now) {
    return is_cancelled(tenant, entry) ? CHIPD_ERR_CANCELLED
           : now >= entry->deadline    ? CHIPD_ERR_DEADLINE
                                       : CHIPD_OK;
}

void watch_cancel(struct tenant *tenant, bool all) {
    struct journal *journal = tenant->executor ? tenant->executor->journal : NULL;
    for (size_t i = journal ? journal_entries_used(journal) : 0; i--;) {
        struct journal_entry *entry = &journal->entries[i];
        uint64_t admission = entry->admission;
        if (entry->state != JOURNAL_FREE && (all || is_cancelled(tenant, entry)))
            entry->cancelled = admission;
    }
    tenant_tell(tenant, CHIPD__ORDER__KIND__STOP);
    supervisor_look_soon(tenant->supervisor);
}

static void abandon(struct tenant *tenant, struct sighting *sighting) {
    Chipd__Order order = CHIPD__ORDER__INIT;
    order.kind = CHIPD__ORDER__KIND__ABANDON;
    order.admission = sighting->admission;
    if (!sighting->was_abandoned)
        tenant_order(tenant, &order, NULL);
    sighting->was_abandoned = true;
}

/* `oldest_busy` is the earliest `busy_since` of the requests that are not stopped. */
static bool is_overdue(struct tenant *tenant, const struct journal_entry *entry,
                       struct sighting *sighting, chipd_status stop, uint64_t oldest_busy,
                       uint64_t now) {
    bool is_executing = entry->state == JOURNAL_EXECUTING;
    bool has_expired = stop == CHIPD_ERR_DEADLINE && is_executing;
    if (sighting->admission != entry->admission || !sighting->first_seen)
        *sighting = (struct sighting){entry->admission, now, has_expired ? entry->deadline : now,
                                      entry->tasks_ended};
    if (now - sighting->first_seen < SECOND_LOOK_NS)
        return false;
    /* No driver says what has started. Behind older work it may only be waiting, so its client is
     * answered, and its own grace has yet to begin. */
    if (oldest_busy < (is_executing ? entry->busy_since : NEVER)) {
        abandon(tenant, sighting);
        sighting->grace_from = now;
    }
    if (sighting->tasks_ended != entry->tasks_ended && now - sighting->first_seen < DRAIN_NS)
        sighting->grace_from = now;
    sighting->tasks_ended = entry->tasks_ended;
    return now >= sighting->grace_from +
                      (has_expired && !sighting->was_abandoned ? DEADLINE_GRACE_NS : GRACE_NS);
}

static void kill_for(struct tenant *tenant, const struct journal_entry *entry, chipd_status stop) {
    if (entry->is_run)
        offences_note(tenant, entry->callable, true);
    tenant_kill(tenant, "to stop %s %s%s",
                stop == CHIPD_ERR_CANCELLED ? "a cancelled" : "an overdue",
                entry->is_run ? "run of " : "copy",
                entry->is_run ? registry_label(&tenant->registry, entry->callable) : "");
}

static void look_at_stopped(struct tenant *tenant, uint64_t oldest_busy, uint64_t now) {
    struct watch *watch = &tenant->watch;
    const struct journal *journal = tenant->executor->journal;
    if (!watch->sightings &&
        !(watch->sightings = calloc(JOURNAL_ENTRIES, sizeof *watch->sightings)))
        return;
    struct journal_entry entry, culprit = {JOURNAL_FREE};
    for (size_t i = journal_entries_used(journal); i--;) {
        memcpy(&entry, &journal->entries[i], sizeof entry);
        chipd_status stop = entry.state ? watch_why_stopped(tenant, &entry, now) : CHIPD_OK;
        if (stop && is_overdue(tenant, &entry, &watch->sightings[i], stop, oldest_busy, now) &&
            (!culprit.state || entry.admission < culprit.admission))
            memcpy(&culprit, &entry, sizeof entry);
    }
    if (culprit.state)
        kill_for(tenant, &culprit, watch_why_stopped(tenant, &culprit, now));
}

bool watch_look(struct tenant *tenant, uint64_t now) {
    struct journal *journal = tenant->executor->journal;
    if (now - tenant->watch.busy_at > QUIET_NS)
        journal->is_watched = false;
    uint64_t oldest_busy = NEVER;
    bool any_is_stopped = false;
    for (size_t i = journal_entries_used(journal); i--;) {
        const struct journal_entry *entry = &journal->entries[i];
        if (entry->state == JOURNAL_FREE)
            continue;
        tenant->watch.busy_at = now;
        uint64_t busy_since = entry->busy_since;
        if (watch_why_stopped(tenant, entry, now))
            any_is_stopped = true;
        else if (busy_since)
            oldest_busy = min_u64(oldest_busy, busy_since);
    }
    if (any_is_stopped)
        look_at_stopped(tenant, oldest_busy, now);
    if (journal->loading_since)
        tenant->watch.busy_at = now;
    bool is_busy = now - tenant->watch.busy_at <= QUIET_NS;
    if (is_busy)
        journal->is_watched = true;
    return is_busy;
}

void watch_release(struct watch *watch) {
    free(watch->sightings);
    *watch = (struct watch){NULL};
}
