/* Showing a run's profile: as a table, a trace, a picture and a graph. */
#pragma once

#include "../files.h"
#include "../outcome.h"

/* What the spans say of one task. */
struct task_summary {
    const chipd_span *first, *last; /* NULL if it has none */
    const chipd_span *main;         /* the one that is not for its views */
    uint64_t ns;
    bool is_critical;
};

struct profile {
    const chipd_profile_info *info;
    const char *title;
    struct task_summary *tasks;
    size_t task_count;
};

struct profile profile_from(const chipd_profile_info *info, const char *title);
/* An empty one for a task that it does not know. */
const struct task_summary *profile_task(const struct profile *profile, int64_t task);
/* Such as "kernel". */
const char *span_kind_name(chipd_span_kind kind);
/* Such as "1.25 ms". */
void put_duration(FILE *file, double ns);

/* Spans are shown in rows: one for each queue, and then these. */
enum {
    ROW_OF_CLIENT = CHIPD_MAX_QUEUES + 1,
    ROW_OF_THREAD,
    ROW_COUNT
};
unsigned row_of(const chipd_span *span);
/* NULL for each row that has no span. */
void name_rows(const struct profile *profile, const char *names[ROW_COUNT]);

/* Spans of one kind and name. */
struct group {
    const chipd_span *model;
    uint64_t count, ns, least_ns, most_ns, critical_ns, bytes;
};
/* By kind, and then the longest first. */
struct group *profile_groups(const struct profile *profile, size_t *count);

void profile_show_table(const struct profile *profile);
void profile_write_trace(const struct profile *profile, FILE *file);
void profile_write_timeline(const struct profile *profile, FILE *file);
void profile_write_graph(const struct profile *profile, FILE *file);
