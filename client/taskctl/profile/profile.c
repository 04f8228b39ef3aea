/* The sums that all views of a profile share. */
#include "client/taskctl/profile/profile.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"

#include <stdlib.h>
#include <string.h>

/* This is far above what a worker records. It bounds the memory that a wrong task number can
 * cost. */
#define MAX_TASKS (INT64_C(1) << 24)

struct profile profile_from(const chipd_profile_info *info, const char *title) {
    struct profile profile = {info, title};
    const chipd_span *end = info->spans + info->span_count;
    for (const chipd_span *span = info->spans; span < end; span++)
        if (span->task >= (int64_t)profile.task_count && span->task < MAX_TASKS)
            profile.task_count = (size_t)span->task + 1;
    profile.tasks = allocate(profile.task_count * sizeof *profile.tasks);
    for (const chipd_span *span = info->spans; span < end; span++) {
        if ((uint64_t)span->task >= profile.task_count)
            continue;
        struct task_summary *task = &profile.tasks[span->task];
        if (!task->first)
            task->first = span;
        if (!task->main || span->kind != CHIPD_SPAN_VIEW)
            task->main = span;
        task->last = span;
        task->ns += span->end_ns - span->start_ns;
    }
    for (size_t i = 0; i < info->critical_count; i++)
        if ((uint64_t)info->critical_path[i] < profile.task_count)
            profile.tasks[info->critical_path[i]].is_critical = true;
    return profile;
}

const struct task_summary *profile_task(const struct profile *profile, int64_t task) {
    static const struct task_summary none;
    return (uint64_t)task < profile->task_count ? &profile->tasks[task] : &none;
}

const char *span_kind_name(chipd_span_kind kind) {
    static const char *const names[] = {"other", "kernel", "copy", "view", "transfer", "phase"};
    return names[(size_t)kind < COUNT_OF(names) ? kind : 0];
}

void profile_write_duration(FILE *file, double ns) {
    if (ns < 999.5e3)
        fprintf(file, "%.3g \u00b5s", ns / 1e3);
    else if (ns < 999.5e6)
        fprintf(file, "%.3g ms", ns / 1e6);
    else
        fprintf(file, "%.4g s", ns / 1e9);
}

unsigned span_row(const chipd_span *span) {
    if (span->queue >= 0)
        return (unsigned)span->queue;
    return span->kind == CHIPD_SPAN_PHASE ? ROW_OF_THREAD : ROW_OF_CLIENT;
}

void profile_name_rows(const struct profile *profile, const char *names[ROW_COUNT]) {
    for (size_t i = 0; i < profile->info->span_count; i++) {
        unsigned row = span_row(&profile->info->spans[i]);
        if (row == ROW_OF_THREAD)
            names[row] = "orchestration";
        else if (row == ROW_OF_CLIENT)
            names[row] = "client";
        else if (!names[row])
            names[row] = format("queue %u", row);
    }
}

static int by_name(const void *first, const void *second) {
    const chipd_span *a = *(const chipd_span *const *)first,
                     *b = *(const chipd_span *const *)second;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

static int by_weight(const void *first, const void *second) {
    const struct span_group *a = first, *b = second;
    if (a->model->kind != b->model->kind || a->ns == b->ns)
        return by_name(&a->model, &b->model);
    return a->ns > b->ns ? -1 : 1;
}

static bool starts_group(const chipd_span **sorted, size_t index) {
    return index == 0 || by_name(&sorted[index - 1], &sorted[index]) != 0;
}

struct span_group *profile_groups(const struct profile *profile, size_t *count) {
    size_t spans = profile->info->span_count, room = 0;
    const chipd_span **sorted = allocate(spans * sizeof(void *));
    for (size_t i = 0; i < spans; i++)
        sorted[i] = &profile->info->spans[i];
    qsort(sorted, spans, sizeof(void *), by_name);
    for (size_t i = 0; i < spans; i++)
        if (starts_group(sorted, i))
            room++;
    struct span_group *groups = allocate(room * sizeof *groups);
    *count = 0;
    for (size_t i = 0; i < spans; i++) {
        if (starts_group(sorted, i))
            groups[(*count)++] = (struct span_group){sorted[i], .least_ns = UINT64_MAX};
        struct span_group *group = &groups[*count - 1];
        uint64_t ns = sorted[i]->end_ns - sorted[i]->start_ns;
        group->count++;
        group->ns += ns;
        if (ns < group->least_ns)
            group->least_ns = ns;
        if (ns > group->most_ns)
            group->most_ns = ns;
        if (profile_task(profile, sorted[i]->task)->is_critical)
            group->critical_ns += ns;
        group->bytes += sorted[i]->bytes;
    }
    memory_release(sorted);
    qsort(groups, *count, sizeof *groups, by_weight);
    return groups;
}
