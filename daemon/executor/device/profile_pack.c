#include "daemon/executor/device/profile_pack.h"

#include "core/base/error.h"
#include "proto/codec.h"

static int by_start(const void *first, const void *second) {
    const struct span_record *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->dispatched > b->dispatched) - (a->dispatched < b->dispatched);
}

static int by_ends(const void *first, const void *second) {
    const struct edge_record *a = first, *b = second;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return (a->from > b->from) - (a->from < b->from);
}

static uint64_t since_beginning(const struct profile *profile, uint64_t host_time) {
    return host_time > profile->began ? host_time - profile->began : 0;
}

/* This moves all times to the host's clock, counts them from the run's start, and sorts the spans.
 */
static void tidy_spans(struct profile *profile) {
    struct span_record *spans = profile->spans.all;
    for (size_t i = 0; i < profile->spans.count; i++) {
        struct span_record *span = &spans[i];
        uint64_t length = span->end - span->start;
        if (span_kind_of(span->name) != CHIPD_SPAN_PHASE)
            span->start += (uint64_t)profile->device_to_host;
        span->start = since_beginning(profile, span->start);
        span->end = span->start + length;
        span->dispatched = min_u64(since_beginning(profile, span->dispatched), span->start);
    }
    if (spans)
        qsort(spans, profile->spans.count, sizeof *spans, by_start);
}

/* This sorts the edges, and drops those that occur twice. */
static void tidy_edges(struct profile *profile) {
    struct edge_record *edges = profile->edges.all;
    if (!edges)
        return;
    qsort(edges, profile->edges.count, sizeof *edges, by_ends);
    size_t kept = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        if (!kept || by_ends(&edges[kept - 1], &edges[i]))
            edges[kept++] = edges[i];
    profile->edges.count = kept;
}

/* The longest path along the edges to one task's end. */
struct path {
    uint64_t ns;
    uint64_t previous; /* the task before it on that path, or NO_TASK */
};

static size_t count_tasks(const struct profile *profile) {
    const struct span_record *spans = profile->spans.all;
    size_t tasks = 0;
    for (size_t i = 0; i < profile->spans.count; i++)
        if (spans[i].task < MAX_EDGES)
            tasks = max_u64(tasks, spans[i].task + 1);
    return tasks;
}

/* This fills in the path of each task, and returns the task whose path is the longest. An edge
 * always comes from an earlier task, and the edges are sorted by the task that they go to. */
static size_t measure_paths(const struct profile *profile, struct path *paths, size_t tasks) {
    const struct span_record *spans = profile->spans.all;
    const struct edge_record *edges = profile->edges.all;
    for (size_t i = 0; i < profile->spans.count; i++)
        if (spans[i].task < tasks)
            paths[spans[i].task].ns += spans[i].end - spans[i].start;
    size_t next_edge = 0, longest = 0;
    for (size_t task = 0; task < tasks; task++) {
        struct path *path = &paths[task];
        path->previous = NO_TASK;
        for (; next_edge < profile->edges.count && edges[next_edge].to == task; next_edge++) {
            uint32_t from = edges[next_edge].from;
            if (path->previous == NO_TASK || paths[from].ns > paths[path->previous].ns)
                path->previous = from;
        }
        if (path->previous != NO_TASK)
            path->ns += paths[path->previous].ns;
        if (path->ns >= paths[longest].ns)
            longest = task;
    }
    return longest;
}

static chipd_status find_critical_path(const struct profile *profile, struct arena *arena,
                                       Chipd__Profile *message) {
    size_t tasks = count_tasks(profile);
    if (!tasks)
        return CHIPD_OK;
    struct path *paths = arena_array(arena, tasks, sizeof *paths);
    uint64_t *steps = arena_array(arena, tasks, sizeof *steps);
    if (!paths || !steps)
        return FAIL_NO_MEMORY();
    size_t last = measure_paths(profile, paths, tasks), first_step = tasks;
    for (uint64_t task = last; task != NO_TASK; task = paths[task].previous)
        steps[--first_step] = task;
    message->critical_ns = paths[last].ns;
    message->critical_path = steps + first_step;
    message->n_critical_path = tasks - first_step;
    return CHIPD_OK;
}

/* This gives a repeated field `count` zeros, and is false if memory has run out. */
#define ADD_COLUMN(message, field, count) \
    ((message)->n_##field = (count),      \
     (message)->field = arena_array(arena, count, sizeof *(message)->field))

static chipd_status add_columns(const struct profile *profile, struct arena *arena,
                                Chipd__Profile *out) {
    size_t count = profile->spans.count, detailed = profile->level >= 2 ? count : 0;
    size_t edges = profile->level >= 2 ? profile->edges.count : 0;
    if (!ADD_COLUMN(out, kind, count) || !ADD_COLUMN(out, name, count) ||
        !ADD_COLUMN(out, queue, count) || !ADD_COLUMN(out, task, count) ||
        !ADD_COLUMN(out, start_ns, count) || !ADD_COLUMN(out, length_ns, count) ||
        !ADD_COLUMN(out, bytes, count) || !ADD_COLUMN(out, waited_ns, detailed) ||
        !ADD_COLUMN(out, edge_from, edges) || !ADD_COLUMN(out, edge_to, edges))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        const struct span_record *span = (const struct span_record *)profile->spans.all + i;
        out->kind[i] = span_kind_of(span->name);
        out->name[i] = span->name;
        out->queue[i] = span->stream;
        out->task[i] = (int64_t)span->task;
        out->start_ns[i] = span->start;
        out->length_ns[i] = span->end - span->start;
        out->bytes[i] = span->bytes;
        if (detailed)
            out->waited_ns[i] = span->start - span->dispatched;
    }
    for (size_t i = 0; i < edges; i++) {
        out->edge_from[i] = ((const struct edge_record *)profile->edges.all)[i].from;
        out->edge_to[i] = ((const struct edge_record *)profile->edges.all)[i].to;
    }
    return CHIPD_OK;
}

chipd_status profile_pack(struct profile *profile) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Profile message = CHIPD__PROFILE__INIT;
    tidy_spans(profile);
    tidy_edges(profile);
    TRY(find_critical_path(profile, &scratch, &message));
    TRY(add_columns(profile, &scratch, &message));
    message.level = profile->level;
    message.total_ns = profile->ended - profile->began;
    message.is_cut = profile->spans_are_cut || profile->edges_are_cut;
    message.n_names = profile->name_count;
    message.names = (char **)profile->names;
    profile->packed_size = chipd__profile__get_packed_size(&message);
    profile->packed = malloc(profile->packed_size);
    if (!profile->packed)
        return FAIL_NO_MEMORY();
    chipd__profile__pack(&message, profile->packed);
    free(profile->spans.all);
    free(profile->edges.all);
    profile->spans = (struct records){NULL};
    profile->edges = (struct records){NULL};
    return CHIPD_OK;
}
