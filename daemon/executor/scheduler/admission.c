#include "daemon/executor/scheduler/admission.h"

void admission_init(struct admission *admission, size_t max_composites) {
    *admission = (struct admission){.max_composites = max_composites};
    list_init(&admission->held);
}

void admission_note_arrival(struct admission_client *client, bool is_idle, uint64_t now) {
    bool has_paused = is_idle && now - client->window_at > WINDOW_RESETS_AFTER_NS;
    if (!client->window || has_paused)
        client->window = 1;
}

static bool goes_before(const struct admission_run *a, const struct admission_run *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    uint64_t turn = a->round / RUNS_PER_TURN, other_turn = b->round / RUNS_PER_TURN;
    if (turn != other_turn)
        return turn < other_turn;
    return a->client->id < b->client->id;
}

/* A run that is held already keeps its place. */
static void hold(struct admission *admission, struct admission_run *run) {
    if (!list_empty(&run->held))
        return;
    run->client->round = max_u64(run->client->round, admission->round) + 1;
    run->round = run->client->round;
    struct list *before = admission->held.prev;
    while (before != &admission->held &&
           goes_before(run, CONTAINER_OF(before, struct admission_run, held)))
        before = before->prev;
    list_prepend(before, &run->held);
}

static bool isolation_allows(struct admission *admission, const struct admission_run *run,
                             const struct admission_request *request, uint64_t *alarm) {
    bool is_isolated = admission->isolated == run;
    bool time_is_up = request->now >= admission->isolated_until;
    if (request->isolation == ISOLATION_NONE && !is_isolated)
        return !admission->isolated || time_is_up;
    if (admission->isolated && !is_isolated)
        return false;
    bool has_company = admission->runs || request->is_compiling;
    bool must_wait = has_company && !(is_isolated && time_is_up);
    /* The time starts once for its wait for the others, and again for their wait for it. */
    if (!is_isolated || !must_wait)
        admission->isolated_until =
            request->now +
            (request->isolation == ISOLATION_RETRY ? RETRY_ISOLATION_NS : QUARANTINE_ISOLATION_NS);
    admission->isolated = run;
    *alarm = min_u64(*alarm, admission->isolated_until);
    return !must_wait;
}

static bool may_go(struct admission *admission, struct admission_run *run,
                   const struct admission_request *request, uint64_t *alarm) {
    if (request->now < request->not_before) {
        *alarm = min_u64(*alarm, request->not_before);
        return false;
    }
    if (!isolation_allows(admission, run, request, alarm))
        return false;
    if (run->is_composite && admission->composites == admission->max_composites)
        return false;
    struct admission_queue *queue = request->queue;
    if (queue && queue->runs >= queue->window)
        queue->is_full = true;
    if (!queue || !queue->is_full)
        return true;
    run->waits_for = request->any_queue_would_do ? NULL : queue;
    run->waits_for_any_queue = request->any_queue_would_do;
    return false;
}

bool admission_ask(struct admission *admission, struct admission_run *run,
                   const struct admission_request *request, uint64_t *alarm) {
    assert(!run->is_admitted);
    run->waits_for = NULL;
    run->waits_for_any_queue = false;
    if (may_go(admission, run, request, alarm))
        return true;
    hold(admission, run);
    return false;
}

void admission_enter(struct admission *admission, struct admission_run *run,
                     struct admission_queue *queue) {
    assert(!run->is_admitted);
    list_remove(&run->held);
    run->is_admitted = true;
    queue->runs++;
    admission->round = max_u64(admission->round, run->round);
    admission->runs++;
    if (run->is_composite)
        admission->composites++;
}

void admission_adapt(struct admission_queue *queue, struct admission_client *client,
                     uint64_t took_ns, uint64_t now) {
    if (took_ns > WINDOW_HALVES_ABOVE_NS)
        queue->window = (queue->window + 1) / 2;
    else if (took_ns < WINDOW_GROWS_BELOW_NS && queue->is_full && queue->window < MAX_WINDOW_RUNS)
        queue->window++;
    client->window = queue->window;
    client->window_at = now;
}

void admission_leave(struct admission *admission, struct admission_run *run,
                     struct admission_queue *queue) {
    list_remove(&run->held);
    if (admission->isolated)
        admission->may_release = true;
    if (admission->isolated == run)
        admission->isolated = NULL;
    if (!run->is_admitted)
        return;
    assert(admission->runs && queue->runs);
    admission->runs--;
    if (run->is_composite)
        admission->composites--;
    queue->runs--;
    if (queue->is_full && queue->runs <= queue->window / 2) {
        queue->is_full = false;
        admission->may_release = true;
    }
}
