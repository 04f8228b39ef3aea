/* The file of --graph: the tasks and their edges, for Graphviz. */
#include "client/taskctl/profile/graph.h"

#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <inttypes.h>

/* put_label() writes a text for use inside quotes, where Graphviz still reads backslashes and
 * entities. */
static void put_label(FILE *file, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', file);
        fputc(*text, file);
        if (*text == '&')
            fputs("amp;", file);
    }
}

void profile_write_graph(const struct profile *profile, FILE *file) {
    static const char critical[] = "color=\"#c0392b\", penwidth=2";
    const chipd_profile_info *info = profile->info;
    fputs("digraph tasks {\n  label=\"", file);
    put_label(file, profile->title);
    fputs("\";\n  labelloc=t;\n  node [shape=box];\n", file);
    for (size_t i = 0; i < profile->task_count; i++) {
        const struct task_summary *task = &profile->tasks[i];
        if (!task->main)
            continue;
        fprintf(file, "  %zu [label=\"%zu ", i, i);
        put_label(file, task->main->name);
        fprintf(file, "\\nqueue %d, ", task->main->queue);
        profile_write_duration(file, (double)task->ns);
        fprintf(file, "\"%s%s];\n", task->is_critical ? ", " : "",
                task->is_critical ? critical : "");
    }
    /* The edges and the critical path are both in the order of their tasks, so one pass finds the
     * edges that lie on the path. */
    for (size_t i = 0, step = 1; i < info->edge_count; i++) {
        const chipd_edge *edge = &info->edges[i];
        while (step < info->critical_count && info->critical_path[step] < edge->to)
            step++;
        fprintf(file, "  %" PRId64 " -> %" PRId64, edge->from, edge->to);
        if (step < info->critical_count && info->critical_path[step] == edge->to &&
            info->critical_path[step - 1] == edge->from)
            fprintf(file, " [%s]", critical);
        fputs(";\n", file);
    }
    fputs("}\n", file);
}
