#include "core/base/clock.h"
#include "core/callable/callable.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/tenant.h"

#include <string.h>

#define NAMES_BYTES 1024

static int by_admission(const void *a, const void *b) {
    uint64_t x = ((const struct defendant *)a)->entry.admission;
    uint64_t y = ((const struct defendant *)b)->entry.admission;
    return (x > y) - (x < y);
}

static size_t summon(struct tenant *tenant, const struct journal *journal, struct defendant *all,
                     size_t room) {
    size_t count = 0;
    uint64_t now = clock_now();
    for (size_t i = 0; i < room; i++) {
        struct defendant *next = &all[count];
        const struct journal_entry *entry =
            memcpy(&next->entry, &journal->entries[i], sizeof *entry);
        struct lane *lane = map_get(&tenant->lanes, entry->channel);
        bool has_reply = entry->reply_end && (!lane || lane_has_replied(lane, entry->reply_end));
        if (entry->state == JOURNAL_FREE || (has_reply && !entry->is_abandoned))
            continue;
        if (lane)
            lane_take_off_ring(lane, entry->request);
        next->index = i;
        next->is_answered = has_reply || !lane;
        next->stop = watch_why_stopped(tenant, entry, now);
        count++;
    }
    qsort(all, count, sizeof *all, by_admission);
    return count;
}

static void mark_regions(struct tenant *tenant, const struct journal *journal,
                         const struct defendant *defendant) {
    struct lane *lane = map_get(&tenant->lanes, defendant->entry.channel);
    for (size_t i = min_u64(defendant->entry.regions, CHIPD_MAX_TENSORS); i--;) {
        struct journal_region region = journal->regions[i][defendant->index];
        struct buffer_metadata *metadata =
            inventory_find(tenant, region.serial, lane, region.buffer);
        if (metadata)
            ranges_add(&metadata->marks, region.start, region.end);
    }
}

/* What a copy that is to be replayed was writing, if anything. */
static struct ranges *marks_under(struct tenant *tenant, const struct journal *journal,
                                  const struct defendant *copy, struct journal_region *region) {
    *region = journal->regions[0][copy->index];
    struct buffer_metadata *metadata = inventory_find(
        tenant, region->serial, map_get(&tenant->lanes, copy->entry.channel), region->buffer);
    return copy->verdict == VERDICT_REPLAY && copy->entry.regions && metadata ? &metadata->marks
                                                                              : NULL;
}

/* A copy that is replayed clears its marks again. Older ones may go with them, but not those of a
 * later writer that fails. */
static void mark_all(struct tenant *tenant, const struct journal *journal, struct defendant *all,
                     size_t count) {
    struct journal_region region;
    struct ranges *marks;
    for (size_t i = 0; i < count; i++)
        if ((marks = marks_under(tenant, journal, &all[i], &region)))
            ranges_remove(marks, region.start, region.end);
    for (size_t i = count; i--;) {
        marks = marks_under(tenant, journal, &all[i], &region);
        if (marks && ranges_touch(marks, region.start, region.end))
            all[i].verdict = VERDICT_INTERRUPTED;
        if (all[i].verdict != VERDICT_REPLAY)
            mark_regions(tenant, journal, &all[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].verdict == VERDICT_REPLAY)
            mark_regions(tenant, journal, &all[i]);
}

static const char *label_of(const struct tenant *tenant, const struct journal_entry *entry) {
    return entry->is_run || entry->state == JOURNAL_LOADING
               ? registry_label(&tenant->registry, entry->callable)
           : entry->is_copy ? "a copy"
                            : "a request";
}

/* Each callable is named once, with the number of its runs. Variants of one kernel have one label,
 * so those get the start of their hashes too. */
static void name_suspects(const struct tenant *tenant, const struct defendant *all, size_t count,
                          struct text *names) {
    for (size_t i = 0; i < count && names->length < names->capacity; i++) {
        if (!all[i].is_suspect)
            continue;
        const char *label = label_of(tenant, &all[i].entry);
        size_t runs = 0;
        bool is_first = true, has_namesake = false;
        for (size_t j = 0; j < count && is_first; j++) {
            const char *other = all[j].is_suspect ? label_of(tenant, &all[j].entry) : "";
            runs += other == label;
            is_first = other != label || j >= i;
            has_namesake |= other != label && strcmp(other, label) == 0;
        }
        if (!is_first)
            continue;
        text_add(names, "%s%s", names->length ? ", " : "", label);
        if (has_namesake)
            text_add(names, " [%016" PRIx64 "]", hash_prefix(all[i].entry.callable));
        if (runs > 1)
            text_add(names, " (%zu runs)", runs);
    }
}

static chipd_status explain_guilt(const struct death *death, const struct journal_entry *entry) {
    const char *tasks = journal_name_tasks(entry, TEXT_ON_STACK(128));
    if (entry->state == JOURNAL_LOADING)
        return FAIL(CHIPD_ERR_BUILD, "compiling or loading it crashed: %s", death->cause);
    if (death->kind == DEATH_FAULT)
        return FAIL(CHIPD_ERR_RUN, "%s%s", death->cause, tasks);
    if (entry->is_composite && (death->site == SITE_ORCHESTRATION || !*tasks))
        return FAIL(CHIPD_ERR_EXECUTOR_DIED,
                    "its orchestration crashed before task %" PRIu64 ": %s",
                    (uint64_t)entry->tasks_begun, death->cause);
    return FAIL(CHIPD_ERR_EXECUTOR_DIED, "%s%s%s", entry->is_run ? "a kernel crashed: " : "",
                death->cause, tasks);
}

static chipd_status explain(const struct death *death, const struct defendant *defendant,
                            const char *suspects) {
    const struct journal_entry *entry = &defendant->entry;
    const char *tasks = journal_name_tasks(entry, TEXT_ON_STACK(128));
    const char *obstacle = entry->regions           ? "it had begun to write in place"
                           : entry->is_unrepeatable ? "it may follow addresses that are now lost"
                                                    : "that has happened to it again and again";
    switch (defendant->verdict) {
    case VERDICT_STOPPED:
        return FAIL(defendant->stop, "%s%s, and %s",
                    defendant->stop == CHIPD_ERR_CANCELLED
                        ? "it was cancelled"
                        : journal_name_deadline(entry->timeout_ms, TEXT_ON_STACK(96)),
                    tasks, death->cause);
    case VERDICT_GUILTY:
        return explain_guilt(death, entry);
    case VERDICT_UNDECIDED:
        return FAIL(death->kind == DEATH_FAULT ? CHIPD_ERR_RUN : CHIPD_ERR_EXECUTOR_DIED,
                    "%s%s; it is not replayed, since %s; the suspects are %s", death->cause, tasks,
                    obstacle, suspects);
    default:
        return FAIL(CHIPD_ERR_EXECUTOR_DIED, "%s%s%s; this one is not replayed, since %s",
                    death->cause, *suspects ? " under " : "", suspects, obstacle);
    }
}

/* With the thread's error. */
static void answer(struct tenant *tenant, const struct journal_entry *entry, chipd_status status) {
    struct lane *lane = map_get(&tenant->lanes, entry->channel);
    if (entry->regions)
        error_set("%s" MARKED_SUFFIX, chipd_error());
    if (entry->is_run)
        error_prepend("run of %s", label_of(tenant, entry));
    tenant->past.runs_failed += entry->is_run != 0;
    if (entry->is_run)
        measures_count_outcome(&tenant->past.measures, status);
    if (lane)
        lane_fail_request(lane, entry->request, status, entry->regions);
}

static void pass_sentence(struct tenant *tenant, const struct death *death,
                          const struct defendant *defendant, const char *suspects) {
    /* A kill from outside is held against nobody, unless it keeps happening to the same run. */
    bool was_killed = death->kind == DEATH_KILLED;
    bool is_chance = was_killed && defendant->verdict != VERDICT_UNDECIDED;
    if (defendant->entry.is_run && defendant->is_suspect && !is_chance)
        offences_note(tenant, defendant->entry.callable,
                      was_killed || defendant->verdict == VERDICT_GUILTY);
    if (!defendant->is_answered)
        answer(tenant, &defendant->entry, explain(death, defendant, is_chance ? "" : suspects));
}

bool recovery_settle(struct tenant *tenant, const struct journal *journal,
                     const struct death *death) {
    size_t room = journal_entries_used(journal);
    struct defendant *all = calloc(room + 1, sizeof *all);
    if (!all) {
        /* Then nobody would answer their requests. */
        struct lane *lane;
        MAP_EACH(lane, &tenant->lanes)
            lane_cut_off(lane);
        return true;
    }
    size_t count = summon(tenant, journal, all, room), kept = 0;
    bool is_unexplained = blame(death, all, count);
    struct text suspects = TEXT_ON_STACK(NAMES_BYTES);
    name_suspects(tenant, all, count, &suspects);
    if (!tenant->is_retiring)
        log_about(&tenant->about, LOG_WARNING, "executor_died", "%s: %s%s%s", tenant->name,
                  death->cause, suspects.length ? " under " : "", suspects.buffer);
    mark_all(tenant, journal, all, count);
    for (const struct defendant *at = all; at < all + count; at++) {
        if (at->verdict == VERDICT_REPLAY)
            memmove(&all[kept++], at, sizeof *at);
        else
            pass_sentence(tenant, death, at, suspects.buffer);
    }
    tenant->replays = (struct replays){all, kept};
    return is_unexplained;
}

static void forget(struct replays *replays) {
    free(replays->all);
    *replays = (struct replays){NULL};
}

void recovery_hand_over(struct tenant *tenant, struct journal *journal) {
    for (size_t i = 0; i < tenant->replays.count; i++) {
        const struct journal_entry *old = &tenant->replays.all[i].entry;
        struct journal_entry entry = {JOURNAL_ADMITTED,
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
        tenant->past.runs_replayed += old->is_run != 0;
    }
    journal->entries_used = (uint32_t)tenant->replays.count;
    forget(&tenant->replays);
}

void recovery_give_up(struct tenant *tenant, const struct saved_error *error) {
    for (size_t i = 0; i < tenant->replays.count; i++)
        answer(tenant, &tenant->replays.all[i].entry, error_restore(error));
    forget(&tenant->replays);
}
