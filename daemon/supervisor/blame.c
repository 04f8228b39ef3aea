#include "daemon/supervisor/blame.h"

#include "core/callable/callable.h"

/* A crash counts as STRIKES_FOR_TRIAL, and a kill as one. */
#define MAX_STRIKES (3 * STRIKES_FOR_TRIAL)

/* From the likeliest. Only the likeliest that there are become suspects. */
enum likelihood {
    LIKELY,
    RUNNING_OWN_CODE,
    ON_THE_DEVICE,
    MERELY_THERE,
    RULED_OUT
};

static enum likelihood likelihood_of(const struct death *death, const struct journal_entry *entry) {
    bool is_loading = entry->state == JOURNAL_LOADING;
    if (death->kind == DEATH_INTENDED)
        return RULED_OUT;
    if (death->site == SITE_ORCHESTRATION)
        return entry->admission == death->key ? LIKELY : RULED_OUT;
    if (death->site == SITE_LOADING)
        return is_loading && hash_key(entry->callable) == death->key ? LIKELY : RULED_OUT;
    /* Then it was a kernel, unless something had been damaged before. */
    bool was_the_driver = death->kind == DEATH_FAULT || death->site == SITE_ELSEWHERE;
    if (is_loading)
        return was_the_driver ? MERELY_THERE : LIKELY;
    if (entry->state != JOURNAL_EXECUTING)
        return death->had_orders ? RULED_OUT : MERELY_THERE;
    if (!entry->is_run)
        return ON_THE_DEVICE;
    return was_the_driver && entry->is_composite && !journal_open_tasks(entry) ? RUNNING_OWN_CODE
                                                                               : LIKELY;
}

static bool can_be_replayed(const struct defendant *defendant) {
    const struct journal_entry *entry = &defendant->entry;
    if (defendant->is_answered)
        return false;
    return entry->is_run ? !entry->regions && !entry->is_unrepeatable
                         : !entry->regions || !entry->is_unrepeatable;
}

static enum verdict judge(const struct death *death, struct defendant *defendant, bool is_proven) {
    struct journal_entry *entry = &defendant->entry;
    struct suspicion *suspicion = &entry->suspicion;
    bool can_replay = can_be_replayed(defendant);
    if (defendant->stop)
        return VERDICT_STOPPED;
    if (!defendant->is_suspect || (death->kind == DEATH_KILLED && !can_replay))
        return can_replay ? VERDICT_REPLAY : VERDICT_INTERRUPTED;
    if (death->kind == DEATH_KILLED)
        return ++suspicion->strikes < MAX_STRIKES ? VERDICT_REPLAY : VERDICT_UNDECIDED;
    bool task_is_unknown =
        death->site != SITE_ORCHESTRATION && journal_open_tasks(entry) > 1 && !suspicion->end_task;
    if (is_proven && !(task_is_unknown && can_replay))
        return VERDICT_GUILTY;
    *suspicion =
        (struct suspicion){(uint32_t)min_u64(suspicion->strikes, MAX_STRIKES) + STRIKES_FOR_TRIAL,
                           entry->tasks_ended, entry->tasks_begun};
    return can_replay && suspicion->strikes < MAX_STRIKES ? VERDICT_REPLAY : VERDICT_UNDECIDED;
}

bool blame(const struct death *death, struct defendant *all, size_t count) {
    enum likelihood likeliest = RULED_OUT;
    for (size_t i = 0; i < count; i++)
        likeliest = (enum likelihood)min_u64(likeliest, likelihood_of(death, &all[i].entry));
    size_t suspects = 0;
    for (size_t i = 0; i < count; i++)
        suspects += all[i].is_suspect =
            likeliest != RULED_OUT && likelihood_of(death, &all[i].entry) == likeliest;
    bool may_be_an_order =
        death->had_orders && death->site == SITE_UNKNOWN && death->kind != DEATH_FAULT;
    bool is_proven = death->site == SITE_LOADING ||
                     (suspects == 1 && likeliest != MERELY_THERE && !may_be_an_order);
    for (size_t i = 0; i < count; i++)
        all[i].verdict = judge(death, &all[i], is_proven);
    return death->kind != DEATH_INTENDED && death->site < SITE_ORCHESTRATION &&
           (likeliest > RUNNING_OWN_CODE || may_be_an_order);
}
