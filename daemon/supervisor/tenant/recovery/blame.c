/* Ranking requests by how likely each is to have caused a death. A suspect collects strikes. With
 * enough of them it is retried in isolation, and with more it fails. */
#include "daemon/supervisor/tenant/recovery/blame.h"

#include "core/callable/callable.h"

/* A crash gives a suspect enough strikes for an isolated retry. A kill from outside gives one. */
#define STRIKES_FOR_A_CRASH STRIKES_FOR_ISOLATION
#define MAX_STRIKES (3 * STRIKES_FOR_A_CRASH)

/* The likeliest comes first. Only the requests of the likeliest rank that occurs are suspects. */
enum likelihood {
    LIKELY,
    RUNNING_OWN_CODE, /* It is a composite with no task on the device. */
    ON_THE_DEVICE,    /* It is a copy, or another request that runs no client's code. */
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
    /* A death in the driver is a kernel's doing, unless something had been damaged before. */
    bool was_in_driver = death->kind == DEATH_FAULT || death->site == SITE_ELSEWHERE;
    if (is_loading)
        return was_in_driver ? MERELY_THERE : LIKELY;
    if (entry->state != JOURNAL_EXECUTING)
        return death->had_commands ? RULED_OUT : MERELY_THERE;
    if (!entry->is_run)
        return ON_THE_DEVICE;
    if (was_in_driver && entry->is_composite && !journal_open_tasks(entry))
        return RUNNING_OWN_CODE;
    return LIKELY;
}

static bool can_be_retried(const struct pending_request *request) {
    const struct journal_entry *entry = &request->entry;
    if (request->is_answered)
        return false;
    if (entry->is_run)
        return !entry->regions && !entry->is_unrepeatable;
    /* A copy may write the same bytes again, unless it has changed its own source. */
    return !entry->regions || !entry->is_unrepeatable;
}

/* Decides on a suspect of a kill from outside, which is chance unless it keeps happening. */
static enum outcome decide_after_kill(struct pending_request *request) {
    if (!can_be_retried(request))
        return OUTCOME_INTERRUPTED;
    struct suspicion *suspicion = &request->entry.suspicion;
    suspicion->strikes++;
    return suspicion->strikes < MAX_STRIKES ? OUTCOME_RETRY : OUTCOME_UNDECIDED;
}

/* Decides on a suspect of a crash or a fault. `is_proven` says that nothing else can be at
 * fault. */
static enum outcome decide_after_crash(const struct death *death, struct pending_request *request,
                                       bool is_proven) {
    struct journal_entry *entry = &request->entry;
    struct suspicion *suspicion = &entry->suspicion;
    bool can_retry = can_be_retried(request);
    /* Even a proven culprit is retried once, task by task, if that can name the task at fault. */
    bool task_is_unknown =
        death->site != SITE_ORCHESTRATION && journal_open_tasks(entry) > 1 && !suspicion->end_task;
    if (is_proven && !(task_is_unknown && can_retry))
        return OUTCOME_CULPRIT;
    suspicion->strikes = (uint32_t)min_u64(suspicion->strikes, MAX_STRIKES) + STRIKES_FOR_A_CRASH;
    suspicion->first_task = entry->tasks_ended;
    suspicion->end_task = entry->tasks_begun;
    return can_retry && suspicion->strikes < MAX_STRIKES ? OUTCOME_RETRY : OUTCOME_UNDECIDED;
}

static enum outcome decide(const struct death *death, struct pending_request *request,
                           bool is_proven) {
    if (request->stop)
        return OUTCOME_STOPPED;
    if (!request->is_suspect)
        return can_be_retried(request) ? OUTCOME_RETRY : OUTCOME_INTERRUPTED;
    if (death->kind == DEATH_KILLED)
        return decide_after_kill(request);
    return decide_after_crash(death, request, is_proven);
}

bool blame_assign(const struct death *death, struct pending_request *requests, size_t count) {
    enum likelihood likeliest = RULED_OUT;
    for (size_t i = 0; i < count; i++) {
        enum likelihood likelihood = likelihood_of(death, &requests[i].entry);
        if (likelihood < likeliest)
            likeliest = likelihood;
    }
    size_t suspects = 0;
    for (size_t i = 0; i < count; i++) {
        requests[i].is_suspect =
            likeliest != RULED_OUT && likelihood_of(death, &requests[i].entry) == likeliest;
        if (requests[i].is_suspect)
            suspects++;
    }
    bool may_be_a_command =
        death->had_commands && death->site == SITE_UNKNOWN && death->kind != DEATH_FAULT;
    bool is_proven = death->site == SITE_LOADING ||
                     (suspects == 1 && likeliest != MERELY_THERE && !may_be_a_command);
    for (size_t i = 0; i < count; i++)
        requests[i].outcome = decide(death, &requests[i], is_proven);
    if (death->kind == DEATH_INTENDED || death->site == SITE_ORCHESTRATION ||
        death->site == SITE_LOADING)
        return false;
    return likeliest > RUNNING_OWN_CODE || may_be_a_command;
}
