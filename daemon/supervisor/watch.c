#include "core/base/clock.h"
#include "daemon/supervisor/supervisor.h"

#include <string.h>

/* A run that was cancelled, or has been answered already, gets this long for a kernel to end. */
#define GRACE_NS NS_PER_S
/* A composite whose tasks keep ending gets this long for those that the device has already. */
#define DRAIN_NS (10 * NS_PER_S)
/* Tasks that share a fence get the grace of a deadline each, up to this much together. */
#define MAX_SHARED_FENCE_GRACE_NS (5 * NS_PER_S)
/* An entry may change while it is read, so one look proves nothing. */
#define SECOND_LOOK_NS (25 * NS_PER_MS)
/* An executor that has had no request for this long must say when it gets one. */
#define QUIET_NS NS_PER_S

/* Work that has made no progress for this long may be kept from the device by what came after it.
 */
#define STARVED_NS (3 * NS_PER_S)
/* The run of a client that has gone is let be, unless a later one takes this long. */
#define ORPHAN_PATIENCE_NS (10 * NS_PER_S)
/* For its loop, when no kernel can be what the driver is waiting for. */
#define STUCK_MS 20000
#define LEAST_STUCK_MS 2000

struct sighting {
    uint64_t admission;
    uint64_t tasks_ended, moved_at;
    uint64_t stopped_at, grace_from; /* the first is 0 until it is seen to be stopped */
    uint64_t orphaned_at;
    bool was_abandoned;
};

/* Of all requests, at one look. Times are NEVER where there is none. */
struct survey {
    uint64_t now;
    size_t count, stopped, orphans;
    uint64_t oldest_shield; /* the earliest `busy_since` of work that later work may be behind */
    bool device_is_busy;
    uint64_t oldest_orphan, latest_sufferer; /* admissions */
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

/* Has it look for stops, which takes a turn of its loop. */
static void ping(struct tenant *tenant) {
    struct watch *watch = &tenant->watch;
    uint64_t beats = tenant->executor->journal->beats;
    if (!watch->is_pinged || beats != watch->beats)
        watch->beat_at = clock_now();
    watch->beats = beats;
    watch->is_pinged = true;
    tenant_tell(tenant, CHIPD__COMMAND__KIND__STOP);
}

void watch_cancel(struct tenant *tenant, bool all) {
    struct journal *journal = tenant->executor ? tenant->executor->journal : NULL;
    for (size_t i = journal ? journal_entries_used(journal) : 0; i--;) {
        struct journal_entry *entry = &journal->entries[i];
        uint64_t admission = entry->admission;
        if (entry->state != JOURNAL_FREE && (all || is_cancelled(tenant, entry)))
            entry->cancelled = admission;
    }
    if (journal)
        ping(tenant);
    supervisor_look_soon(tenant->supervisor);
}

static void abandon(struct tenant *tenant, struct sighting *sighting) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = CHIPD__COMMAND__KIND__ABANDON;
    order.admission = sighting->admission;
    if (!sighting->was_abandoned)
        tenant_order(tenant, &order, NULL);
    sighting->was_abandoned = true;
}

/* Tasks that share a fence show no progress until the last of them has ended. This returns the time
 * that they get for it, or 0 if the composite is not waiting for such tasks. */
static uint64_t shared_fence_grace(const struct journal_entry *entry) {
    uint64_t tasks = min_u64(entry->tasks_per_fence, journal_open_tasks(entry));
    if (!entry->busy_since || tasks < 2)
        return 0;
    return min_u64(tasks * DEADLINE_GRACE_NS, MAX_SHARED_FENCE_GRACE_NS);
}

static bool is_overdue(struct tenant *tenant, const struct journal_entry *entry,
                       struct sighting *sighting, chipd_status stop, const struct survey *survey) {
    uint64_t now = survey->now;
    bool is_executing = entry->state == JOURNAL_EXECUTING;
    bool has_expired = stop == CHIPD_ERR_DEADLINE && is_executing;
    if (!sighting->stopped_at) {
        sighting->stopped_at = now;
        sighting->grace_from = has_expired ? entry->deadline : now;
    }
    if (now - sighting->stopped_at < SECOND_LOOK_NS)
        return false;
    /* No driver says what has started. Behind older work it may only be waiting, so its client is
     * answered, and its own grace has yet to begin. */
    if (survey->oldest_shield < (is_executing ? entry->busy_since : NEVER)) {
        abandon(tenant, sighting);
        sighting->grace_from = now;
    }
    /* A composite that does not hang is answered now, and the device finishes its tasks. */
    bool has_moved = sighting->moved_at > sighting->stopped_at;
    if (has_moved || shared_fence_grace(entry))
        abandon(tenant, sighting);
    if (sighting->moved_at - sighting->stopped_at < DRAIN_NS)
        sighting->grace_from = max_u64(sighting->grace_from, sighting->moved_at);
    uint64_t grace = has_expired && !sighting->was_abandoned ? DEADLINE_GRACE_NS : GRACE_NS;
    return now >= sighting->grace_from + max_u64(grace, shared_fence_grace(entry));
}

static void kill_for(struct tenant *tenant, const struct journal_entry *entry, chipd_status stop) {
    if (entry->is_run)
        offences_note(tenant, entry->callable, true);
    tenant_kill(tenant, "to stop %s %s%s",
                stop == CHIPD_ERR_CANCELLED ? "a cancelled" : "an overdue",
                entry->is_run ? "run of " : "copy",
                entry->is_run ? registry_label(&tenant->registry, entry->callable) : "");
}

/* Of those that are overdue, the one that was stopped first is to blame. */
static void look_at_stopped(struct tenant *tenant, const struct survey *survey) {
    const struct journal *journal = tenant->executor->journal;
    struct journal_entry entry, culprit = {JOURNAL_FREE};
    uint64_t earliest = NEVER;
    for (size_t i = journal_entries_used(journal); i--;) {
        struct sighting *sighting = &tenant->watch.sightings[i];
        memcpy(&entry, &journal->entries[i], sizeof entry);
        bool is_known = entry.state && entry.admission == sighting->admission;
        chipd_status stop = is_known ? watch_why_stopped(tenant, &entry, survey->now) : CHIPD_OK;
        if (!stop || !is_overdue(tenant, &entry, sighting, stop, survey))
            continue;
        if (sighting->stopped_at < earliest ||
            (sighting->stopped_at == earliest && entry.admission < culprit.admission)) {
            memcpy(&culprit, &entry, sizeof entry);
            earliest = sighting->stopped_at;
        }
    }
    if (culprit.state)
        kill_for(tenant, &culprit, watch_why_stopped(tenant, &culprit, survey->now));
}

static void survey_entry(struct tenant *tenant, const struct journal_entry *entry,
                         struct sighting *sighting, struct survey *survey) {
    uint64_t now = survey->now, admission = entry->admission, busy_since = entry->busy_since;
    if (sighting->admission != admission)
        *sighting = (struct sighting){admission, entry->tasks_ended};
    if (sighting->tasks_ended != entry->tasks_ended)
        sighting->moved_at = now;
    sighting->tasks_ended = entry->tasks_ended;
    bool is_stopped = watch_why_stopped(tenant, entry, now);
    bool is_on_device = busy_since && !journal_is_replying(entry);
    survey->count++;
    survey->stopped += is_stopped;
    survey->device_is_busy |= is_on_device;
    if (is_on_device && !is_stopped &&
        (entry->is_first || now < max_u64(busy_since, sighting->moved_at) + STARVED_NS))
        survey->oldest_shield = min_u64(survey->oldest_shield, busy_since);
    if (map_get(&tenant->lanes, entry->channel)) {
        if (busy_since && now > busy_since + ORPHAN_PATIENCE_NS)
            survey->latest_sufferer = max_u64(survey->latest_sufferer, admission);
        return;
    }
    sighting->orphaned_at = sighting->orphaned_at ? sighting->orphaned_at : now;
    survey->orphans++;
    if (!is_stopped && now - sighting->orphaned_at > GRACE_NS)
        survey->oldest_orphan = min_u64(survey->oldest_orphan, admission);
}

/* Stopping one may take a kill. That is worth it if nothing is lost, or if a later run suffers. */
static void look_at_orphans(struct tenant *tenant, const struct survey *survey) {
    struct journal *journal = tenant->executor->journal;
    bool is_harmless = survey->orphans == survey->count && !tenant->inventory.tensors.count;
    if (!is_harmless && survey->latest_sufferer < survey->oldest_orphan)
        return;
    for (size_t i = journal_entries_used(journal); i--;)
        if (tenant->watch.sightings[i].orphaned_at)
            journal->entries[i].cancelled = tenant->watch.sightings[i].admission;
    ping(tenant);
}

static void feel_pulse(struct tenant *tenant, const struct survey *survey) {
    struct watch *watch = &tenant->watch;
    uint64_t now = survey->now;
    uint64_t patience =
        min_u64(STUCK_MS, max_u64(tenant->supervisor->settings->deadline_ms, LEAST_STUCK_MS));
    watch->is_pinged &= tenant->executor->journal->beats == watch->beats;
    if (survey->device_is_busy)
        watch->beat_at = now;
    if (!watch->is_pinged && survey->count && now > watch->beat_at + QUIET_NS)
        ping(tenant);
    if (watch->is_pinged && now > clock_after_ms(watch->beat_at, patience))
        tenant_kill(tenant, "as it was stuck");
}

bool watch_look(struct tenant *tenant, uint64_t now) {
    struct watch *watch = &tenant->watch;
    struct journal *journal = tenant->executor->journal;
    /* It has been killed already, and that takes time. */
    if (*tenant->cause)
        return false;
    if (!watch->sightings &&
        !(watch->sightings = calloc(JOURNAL_ENTRIES, sizeof *watch->sightings)))
        return true;
    if (now - watch->busy_at > QUIET_NS)
        journal->is_watched = false;
    struct survey survey = {now, .oldest_shield = NEVER, .oldest_orphan = NEVER,
                            .latest_sufferer = journal->latest_expired};
    for (size_t i = journal_entries_used(journal); i--;)
        if (journal->entries[i].state != JOURNAL_FREE)
            survey_entry(tenant, &journal->entries[i], &watch->sightings[i], &survey);
    if (survey.oldest_orphan != NEVER)
        look_at_orphans(tenant, &survey);
    if (survey.stopped)
        look_at_stopped(tenant, &survey);
    feel_pulse(tenant, &survey);
    if (survey.count || journal->loading_since || watch->is_pinged)
        watch->busy_at = now;
    bool is_busy = now - watch->busy_at <= QUIET_NS;
    if (is_busy)
        journal->is_watched = true;
    return is_busy;
}

void watch_release(struct watch *watch) {
    free(watch->sightings);
    *watch = (struct watch){NULL};
}
