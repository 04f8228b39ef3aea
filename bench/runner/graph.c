/* The measures of task graphs. Their orchestrations are in bench/graphs/. */
#include "bench/runner/graph.h"

#include "bench/runner/kernels.h"
#include "bench/runner/peer.h"
#include "bench/runner/process.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/operands/callable.h"
#include "core/base/embed.h"

#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED(graph_kernels, "bench/graphs/kernels.cl");
EMBED_FILE(graphs_object, GRAPHS_OBJECT);

#define PEER_TASKS 100000
#define FEW_TASKS 1000
#define MANY_TASKS 1000000
#define SPREAD_TASKS 1024
#define SPREAD_KERNEL_NS 50e3
#define DAEMON_VARIABLE "CHIPD_DAEMON"
/* Writing this to clear_refs resets a process's VmHWM. */
#define FORGET_PEAK "5"
/* The measures of many tasks get fewer rounds, since a turn takes up to a second. */
#define MAX_LONG_ROUNDS 6

/* An orchestration with its child and its arguments, ready to run. */
struct graph {
    chipd_worker *worker;
    chipd_callable *callable;
    chipd_args *args;
    uint32_t *words;
    uint32_t queues; /* 0 for the default */
};

static struct graph graph_named(chipd_worker *worker, const char *entry, const char *kernel_name) {
    struct graph graph = {.worker = worker,
                          .args = args_create_for_command(),
                          .words = allocate(2 * SPREAD_TASKS * sizeof(uint32_t))};
    chipd_callable *kernel = bench_pair(graph_kernels, "bench", kernel_name);
    check(chipd_composite_create(
        CHIPD_COMPOSITE_SPEC(.binary = graphs_object, .binary_size = EMBEDDED_SIZE(graphs_object),
                             .name = "bench", .entry = entry,
                             .children = &(chipd_child){.kernel = kernel}, .child_count = 1),
        &graph.callable));
    callable_keep(graph.callable);
    chipd_args_tensor(graph.args, "words", CHIPD_OUT,
                      CHIPD_TENSOR(graph.words, CHIPD_U32, SPREAD_TASKS, 2));
    chipd_args_int(graph.args, "turns", 0);
    return graph;
}

static uint64_t tasks_so_far(chipd_worker *worker) {
    chipd_worker_stats stats;
    check(chipd_worker_status(worker, &stats, sizeof stats));
    return stats.tasks;
}

/* run_tasks() runs the graph with so many tasks, and returns the seconds of one. */
static double run_tasks(const struct graph *graph, uint32_t tasks) {
    chipd_args_int(graph->args, "tasks", tasks);
    uint64_t before = tasks_so_far(graph->worker);
    double started = seconds_now();
    check(chipd_run(graph->worker, graph->callable, graph->args,
                    CHIPD_RUN_CONFIG(.queues = graph->queues)));
    double seconds = seconds_now() - started;
    /* Other clients' tasks count too. */
    check_word((uint32_t)fmin((double)(tasks_so_far(graph->worker) - before), tasks), tasks);
    return seconds / tasks;
}

static chipd_worker *start_worker(const struct bench *bench) {
    return connection_open(
        CHIPD_CONNECT_OPTIONS(.device = chipd_worker_inspect(bench->over_channel)->device->selector,
                              .start_private = CHIPD_PRIVATE_ALWAYS));
}

/* null_graph() returns a graph on chipd-null, whose device drops every command. It returns NULL if
 * the measure is skipped. */
static const struct graph *null_graph(struct bench *bench) {
    static struct graph graph;
    if (graph.worker)
        return &graph;
    const char *program = program_beside("../bench/chipd-null");
    if (access(program, X_OK)) {
        bench->skipped = "it needs the chipd-null of a build folder";
        return NULL;
    }
    const char *usual = getenv(DAEMON_VARIABLE);
    usual = format("%s", usual ? usual : ""); /* The library takes an empty one for unset. */
    setenv(DAEMON_VARIABLE, program, true);
    graph = graph_named(start_worker(bench), "mesh", NULL_WORKER_KERNEL);
    setenv(DAEMON_VARIABLE, usual, true);
    return &graph;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_tree(void *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* starpu_home() returns the folder in which StarPU keeps what it has found out about the machine.
 */
static const char *starpu_home(void) {
    static const char *home;
    if (!home) {
        home = scratch_path("starpu");
        at_end(remove_tree, (void *)home);
    }
    return home;
}

/* time_starpu() returns the seconds of an empty task in the faster of StarPU's two programs that
 * time one, without its devices. It returns 0 if StarPU is missing. */
static double time_starpu(void) {
    glob_t found;
    double best = INFINITY;
    if (glob("/usr/lib/*/starpu/examples/{async_,}tasks_overhead", GLOB_BRACE, NULL, &found))
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *argv[] = {"env",
                              format("STARPU_HOME=%s", starpu_home()),
                              "STARPU_SILENT=1",
                              "STARPU_NOPENCL=0",
                              "STARPU_NCUDA=0",
                              found.gl_pathv[i],
                              "-i",
                              format("%d", PEER_TASKS),
                              "-b",
                              "3",
                              NULL};
        const char *output;
        const char *figure = program_run(argv, &output) ? strstr(output, "Per task: ") : NULL;
        if (!figure)
            fail(CHIPD_ERR_RUN, "%s failed:\n%s", found.gl_pathv[i], output);
        best = fmin(best, 1e-6 * strtod(figure + strlen("Per task: "), NULL));
    }
    globfree(&found);
    return best;
}

void measure_task(struct bench *bench) {
    const struct graph *graph = null_graph(bench);
    if (!graph)
        return;
    for (size_t round = 0; round <= bench->rounds && round <= MAX_LONG_ROUNDS; round++) {
        double theirs = time_starpu();
        if (!theirs) {
            bench->skipped = "Debian's starpu-examples is not installed";
            return;
        }
        bench_add_round(bench, round, run_tasks(graph, PEER_TASKS), theirs);
    }
}

void measure_flat(struct bench *bench) {
    const struct graph *graph = null_graph(bench);
    if (!graph)
        return;
    for (size_t round = 0; round <= bench->rounds && round <= MAX_LONG_ROUNDS; round++) {
        double few = INFINITY;
        for (int i = 0; i < 10; i++)
            few = fmin(few, run_tasks(graph, FEW_TASKS));
        bench_add_round(bench, round, run_tasks(graph, MANY_TASKS), few);
    }
}

void measure_chain(struct bench *bench) {
    struct graph graph = graph_named(bench->over_channel, "chain", "count_up");
    for (size_t round = 0; round <= bench->rounds && round <= MAX_LONG_ROUNDS; round++) {
        double theirs = *floor_measure(bench, "long-chain", 1);
        bench_add_round(bench, round, run_tasks(&graph, LONG_CHAIN), theirs);
        check_word(graph.words[0], LONG_CHAIN);
    }
}

/* measure_short_chain() leaves out the first runs of a turn. Those find the caches cold, and the
 * very first have no graphs yet. */
static void measure_short_chain(struct bench *bench, const char *work) {
    enum {
        WARMING = 3,
        TURN = 13
    };
    struct graph graph = graph_named(bench->over_channel, "chain", "count_up");
    chipd_args_int(graph.args, "tasks", SHORT_CHAIN);
    for (size_t round = 0; round < bench->rounds; round++) {
        const double *theirs = floor_measure(bench, work, TURN);
        for (size_t i = 0; i < TURN; i++) {
            double started = seconds_now();
            check(chipd_run(graph.worker, graph.callable, graph.args, NULL));
            double seconds = seconds_now() - started;
            if (i >= WARMING)
                bench_add_samples(bench, seconds / SHORT_CHAIN, theirs[i]);
            check_word(graph.words[0], SHORT_CHAIN);
        }
    }
}

void measure_replay(struct bench *bench) {
    measure_short_chain(bench, "short-chain");
}

void measure_replay_graph(struct bench *bench) {
    measure_short_chain(bench, "graph");
}

static void keep_device_time(const chipd_run_report *report, void *ns) {
    *(double *)ns = (double)report->device_ns;
}

/* size_kernel() sets the argument `turns` so that a task takes about SPREAD_KERNEL_NS. */
static void size_kernel(const struct graph *graph) {
    enum {
        TASKS = 16
    };
    double turns = 1000, ns = 0;
    chipd_args_int(graph->args, "tasks", TASKS);
    for (int i = 0; i < 6; i++) {
        chipd_args_int(graph->args, "turns", (int64_t)turns);
        check(chipd_run(graph->worker, graph->callable, graph->args,
                        CHIPD_RUN_CONFIG(.queues = 1, .profile = 1, .on_report = keep_device_time,
                                         .user_data = &ns)));
        /* The first run may include a compilation. */
        if (i > 0)
            turns = fmin(turns * SPREAD_KERNEL_NS * TASKS / fmax(ns, 1), 1e6);
    }
}

void measure_queues(struct bench *bench) {
    struct graph graph = graph_named(bench->over_channel, "spread", "spin");
    size_kernel(&graph);
    for (size_t round = 0; round <= bench->rounds; round++) {
        double seconds[2];
        for (graph.queues = 0; graph.queues < 2; graph.queues++) {
            seconds[graph.queues] = run_tasks(&graph, SPREAD_TASKS);
            for (size_t i = 0; i < SPREAD_TASKS; i++)
                check_word(graph.words[2 * i], 1);
        }
        bench_add_round(bench, round, seconds[0], seconds[1]);
    }
}

/* peak_after() runs so many tasks, and returns the executor's peak of memory in MiB. */
static double peak_after(const struct graph *graph, uint32_t tasks) {
    run_tasks(graph, tasks);
    check_word(graph->words[0], tasks / 2);
    chipd_worker_stats stats;
    check(chipd_worker_status(graph->worker, &stats, sizeof stats));
    return process_mib(stats.executor_pid, "VmHWM:");
}

double measure_graph_memory(struct bench *bench) {
    struct graph graph = graph_named(start_worker(bench), "churn", "add_amount");
    /* This run compiles, which would otherwise be the peak of both sizes. */
    run_tasks(&graph, 2);
    chipd_worker_stats stats;
    check(chipd_worker_status(graph.worker, &stats, sizeof stats));
    FILE *control = fopen(format("/proc/%" PRIu64 "/clear_refs", stats.executor_pid), "w");
    if (!control || fputs(FORGET_PEAK, control) < 0 || fclose(control))
        fail(CHIPD_ERR_FILE, "cannot reset the executor's peak of memory");
    double few = peak_after(&graph, FEW_TASKS);
    return peak_after(&graph, MANY_TASKS) - few;
}
