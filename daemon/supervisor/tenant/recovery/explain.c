/* Wording the errors of requests that a dead executor has left. */
#include "daemon/supervisor/tenant/recovery/explain.h"

#include "core/callable/callable.h"

#include <string.h>

/* Two entries get the same pointer exactly if they are to be named together. */
static const char *label_of(const struct registry *callables, const struct journal_entry *entry) {
    if (entry->is_run || entry->state == JOURNAL_LOADING)
        return registry_label(callables, entry->callable);
    return entry->is_copy ? "a copy" : "a request";
}

/* Adds the suspect at `index`, unless an earlier one has stood for it. Variants of one kernel have
 * labels that read the same, so those get the start of their hashes too. */
static void add_suspect(const struct registry *callables, const struct pending_request *requests,
                        size_t count, size_t index, struct text *names) {
    const char *label = label_of(callables, &requests[index].entry);
    size_t runs = 0;
    bool has_namesake = false;
    for (size_t i = 0; i < count; i++) {
        if (!requests[i].is_suspect)
            continue;
        const char *other = label_of(callables, &requests[i].entry);
        if (other == label && i < index)
            return;
        if (other == label)
            runs++;
        else if (strcmp(other, label) == 0)
            has_namesake = true;
    }
    text_add(names, "%s%s", names->length ? ", " : "", label);
    if (has_namesake)
        text_add(names, " [%016" PRIx64 "]", hash_prefix(requests[index].entry.callable));
    if (runs > 1)
        text_add(names, " (%zu runs)", runs);
}

void explain_suspects(const struct registry *callables, const struct pending_request *requests,
                      size_t count, struct text *names) {
    for (size_t i = 0; i < count && names->length < names->capacity; i++)
        if (requests[i].is_suspect)
            add_suspect(callables, requests, count, i, names);
}

static chipd_status explain_culprit(const struct death *death, const struct journal_entry *entry,
                                    const char *tasks) {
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

static const char *why_not_retried(const struct journal_entry *entry) {
    if (entry->regions)
        return "it had begun to write in place";
    if (entry->is_unrepeatable)
        return "it may follow addresses that are now lost";
    return "that has happened to it again and again";
}

chipd_status explain_failure(const struct death *death, const struct pending_request *request,
                             const char *suspects) {
    assert(request->outcome != OUTCOME_RETRY);
    const struct journal_entry *entry = &request->entry;
    const char *tasks = journal_name_tasks(entry, TEXT_ON_STACK(128));
    switch (request->outcome) {
    case OUTCOME_STOPPED:
        if (request->stop == CHIPD_ERR_CANCELLED)
            return FAIL(request->stop, "it was cancelled%s, and %s", tasks, death->cause);
        return FAIL(request->stop, "%s%s, and %s",
                    journal_name_deadline(entry->timeout_ms, TEXT_ON_STACK(96)), tasks,
                    death->cause);
    case OUTCOME_CULPRIT:
        return explain_culprit(death, entry, tasks);
    case OUTCOME_UNDECIDED:
        return FAIL(death->kind == DEATH_FAULT ? CHIPD_ERR_RUN : CHIPD_ERR_EXECUTOR_DIED,
                    "%s%s; it is not replayed, since %s; the suspects are %s", death->cause, tasks,
                    why_not_retried(entry), suspects);
    default:
        return FAIL(CHIPD_ERR_EXECUTOR_DIED, "%s%s%s; this one is not replayed, since %s",
                    death->cause, *suspects ? " under " : "", suspects, why_not_retried(entry));
    }
}
