/* The table of --profile: where the time went, by name. */
#include "client/taskctl/profile/table.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/profile/profile.h"

#include <inttypes.h>

static double in_ms(uint64_t ns) {
    return (double)ns / 1e6;
}

static void show_group(const struct span_group *group, json_object *json) {
    double mean_ms = in_ms(group->ns) / (double)group->count;
    put_text(json, "name", group->model->name);
    put_text(json, "kind", span_kind_name(group->model->kind));
    put_count(json, "count", group->count);
    put_number(json, "total_ms", in_ms(group->ns));
    put_number(json, "mean_ms", mean_ms);
    put_number(json, "min_ms", in_ms(group->least_ns));
    put_number(json, "max_ms", in_ms(group->most_ns));
    put_number(json, "critical_ms", in_ms(group->critical_ns));
    put_count(json, "bytes", group->bytes);
    say("%-9s %8" PRIu64 " %10.3f %10.1f %10.1f %10.1f %12.3f  %s\n",
        span_kind_name(group->model->kind), group->count, in_ms(group->ns), 1e3 * mean_ms,
        1e3 * in_ms(group->least_ns), 1e3 * in_ms(group->most_ns), in_ms(group->critical_ns),
        group->model->name);
}

/* How well the tasks kept the device busy. */
struct occupancy {
    uint64_t stretch_ns; /* From the first task's start to the last one's end. */
    uint64_t busy_ns;    /* The part of that in which any task ran. */
    uint64_t work_ns;    /* The sum of the tasks' times, which may overlap. */
    uint64_t tasks;
};

static struct occupancy measure_occupancy(const struct profile *profile) {
    struct occupancy sum = {0};
    uint64_t start = UINT64_MAX, reached = 0;
    for (size_t i = 0; i < profile->info->span_count; i++) {
        const chipd_span *span = &profile->info->spans[i];
        if (span->task < 0)
            continue;
        if (span->start_ns < start)
            start = span->start_ns;
        if (span->end_ns > reached) {
            sum.busy_ns += span->end_ns - (span->start_ns > reached ? span->start_ns : reached);
            reached = span->end_ns;
        }
        sum.work_ns += span->end_ns - span->start_ns;
        if (profile_task(profile, span->task)->first == span)
            sum.tasks++;
    }
    sum.stretch_ns = reached > start ? reached - start : 0;
    return sum;
}

void profile_show_table(const struct profile *profile) {
    const chipd_profile_info *info = profile->info;
    json_object *json = put(outcome_json(), "profile", json_object_new_object());
    json_object *rows = put(json, "rows", json_object_new_array());
    size_t count;
    const struct span_group *groups = profile_groups(profile, &count);
    say("%-9s %8s %10s %10s %10s %10s %12s  %s\n", "kind", "count", "total ms", "mean us", "min us",
        "max us", "critical ms", "name");
    for (size_t i = 0; i < count; i++)
        show_group(&groups[i], append(rows, json_object_new_object()));

    struct occupancy sum = measure_occupancy(profile);
    double idle = sum.stretch_ns ? 1 - (double)sum.busy_ns / (double)sum.stretch_ns : 0;
    put_count(json, "level", info->level);
    put_flag(json, "cut", info->is_cut);
    put_count(json, "tasks", sum.tasks);
    put_number(json, "total_ms", in_ms(info->total_ns));
    put_number(json, "work_ms", in_ms(sum.work_ns));
    put_number(json, "stretch_ms", in_ms(sum.stretch_ns));
    put_number(json, "idle_share", idle);
    put_number(json, "critical_ms", in_ms(info->critical_ns));
    put_count(json, "critical_tasks", info->critical_count);
    if (info->level >= 2)
        put_count(json, "edges", info->edge_count);
    say("%" PRIu64
        " task%s did %.3f ms of work in %.3f ms, of which the device was idle for %.1f%%\n",
        sum.tasks, sum.tasks == 1 ? "" : "s", in_ms(sum.work_ns), in_ms(sum.stretch_ns),
        100 * idle);
    say("the critical path takes %.3f ms, through %zu task%s\n", in_ms(info->critical_ns),
        info->critical_count, info->critical_count == 1 ? "" : "s");
}
