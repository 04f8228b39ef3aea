/* A run's profile, with the sums that all views of it share. */
#pragma once

#include "client/taskctl/base/text.h"

#include <chipd/chipd.h>
#include <stdio.h>

/* What the spans say of one task. The pointers are NULL if it has no span. */
struct task_summary {
    const chipd_span *first, *last;
    const chipd_span *main; /* The task's own work, rather than a copy for one of its views. */
    uint64_t ns;            /* The sum of its spans. */
    bool is_critical;       /* It is on the critical path. */
};

struct profile {
    const chipd_profile_info *info;
    const char *title;
    struct task_summary *tasks; /* Indexed by the task's number. */
    size_t task_count;
};

/* Spans are shown in rows: one for each queue, and then these. */
enum {
    ROW_OF_CLIENT = CHIPD_MAX_QUEUES + 1,
    ROW_OF_THREAD,
    ROW_COUNT
};

/* The sums of all spans that have one kind and name. */
struct span_group {
    const chipd_span *model; /* Any one of them. */
    uint64_t count, ns, least_ns, most_ns, critical_ns, bytes;
};

/* profile_from() sums up the spans of each task. The result points into `info`. */
struct profile profile_from(const chipd_profile_info *info, const char *title);
/* profile_task() returns a task's summary. That of an unknown task is empty. */
const struct task_summary *profile_task(const struct profile *profile, int64_t task);
/* profile_groups() returns the groups of spans, sorted by kind and then with the longest first. */
struct span_group *profile_groups(const struct profile *profile, size_t *count);
/* profile_name_rows() names each row that has a span. `names` must start as all NULL. */
void profile_name_rows(const struct profile *profile, const char *names[ROW_COUNT]);
/* profile_write_duration() writes a time with a fitting unit, such as "1.25 ms". */
void profile_write_duration(FILE *file, double ns);

/* span_kind_name() returns a word such as "kernel". */
const char *span_kind_name(chipd_span_kind kind);
/* span_row() returns the row in which a span is shown. */
unsigned span_row(const chipd_span *span);
