/* chipd-bench: the table of measures, and their report. `taskctl bench` starts this program with
 * its own command line. */
#include "bench/runner/bench.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/command/parser.h"
#include "client/taskctl/verb_table.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum unit {
    MICROSECONDS,
    MILLISECONDS,
    RUNS_A_SECOND,
    GB_A_SECOND
};

static const char *const unit_names[] = {"us", "ms", "runs/s", "GB/s"};

#define FRESH "a fresh process with a warm cache"

enum platform {
    OPENCL_GPU,
    OPENCL_CPU,
    CUDA,
    PLATFORMS
};

/* In place of a reach. */
#define NOT_THERE (-1)
#define SMALL_RUN "local run, 1 KiB in and out"
#define SHORT_CHAIN_TASK "one of a repeated chain of 1,000 tiny tasks"
#define ATTENTION_TASK "one of the 16,640 tasks of paged attention"

static const struct measure {
    const char *name;
    const char *what, *floor;
    enum unit unit;
    bool ratio_is_speed;     /* else it is of times */
    double reach[PLATFORMS]; /* 0 for none */
    void (*take)(struct bench *);
    double most; /* in its unit: the reach where there is none for the ratio, except on a CPU */
    double unfairness; /* at most */
    double most_more;  /* than the other side, in its unit: the reach where there is no other */
} measures[] = {
    {"local",
     SMALL_RUN,
     "write, launch, read in process",
     MICROSECONDS,
     false,
     {1.3, 2, 1},
     measure_local},
    {"local-mapped",
     SMALL_RUN,
     "a launch on mapped memory in process",
     MICROSECONDS,
     false,
     {NOT_THERE, NOT_THERE, 0},
     measure_local_mapped},
    {"local-cupy", SMALL_RUN, "CuPy", MICROSECONDS, true, {0, 0, 1.6}, measure_local_cupy},
    {"local-torch", SMALL_RUN, "PyTorch", MICROSECONDS, true, {0}, measure_local_torch},
    {"python",
     "the same from Python",
     "from C",
     MICROSECONDS,
     false,
     {0},
     measure_python,
     .most_more = 3},
    {"python-cupy",
     "the same from Python",
     "CuPy",
     MICROSECONDS,
     true,
     {0, 0, 1},
     measure_python_cupy},
    {"dask",
     "one of 500 blocks of 1 KiB, mapped on a Dask cluster",
     "the same with NumPy",
     MICROSECONDS,
     false,
     {1.05, 1.05, 1.05},
     measure_dask},
    {"nng",
     "the small run over nng",
     "a bare nng round trip plus write, launch, read",
     MICROSECONDS,
     false,
     {1.5, 1.5, 1.5},
     measure_over_nng},
    {"pipelined",
     "small runs, pipelined",
     "the same enqueued in process",
     RUNS_A_SECOND,
     true,
     {0.7, 0.7, 0.7},
     measure_pipelined},
    {"shared",
     "a large shared buffer, there and back",
     "pinned transfers",
     GB_A_SECOND,
     true,
     {0.95, 0.95, 0.95},
     measure_shared},
    {"duplex",
     "a stream of runs on large shared buffers",
     "pinned transfers both ways at once",
     GB_A_SECOND,
     true,
     {0, 0, 0.9},
     measure_duplex},
    {"stream",
     "a large tensor over nng, there and back",
     "a bare nng stream of 1 MiB messages",
     GB_A_SECOND,
     true,
     {0.7, 0.7, 0.7},
     measure_stream},
    {"tls",
     "the same over TLS on loopback",
     "a bare nng TLS stream of 1 MiB messages",
     GB_A_SECOND,
     true,
     {0.8, 0.8, 0.8},
     measure_tls},
    {"submit",
     "a whole taskctl submit",
     "Python with pyopencl",
     MILLISECONDS,
     true,
     {20, 20, NOT_THERE},
     measure_submit},
    {"cast",
     "a large f32 square transposed and cast to f16",
     "NumPy",
     MILLISECONDS,
     true,
     {5, 5, 5},
     measure_cast},
    {"copy",
     "a large contiguous copy on the host",
     "memcpy",
     MILLISECONDS,
     true,
     {0.95, 0.95, 0.95},
     measure_copy},
    {"upload",
     "a large tensor up from ordinary memory",
     "CuPy",
     MILLISECONDS,
     true,
     {2.5, 2.5, 2.5},
     measure_upload},
    {"turn",
     "the square up, transposed and as f16",
     "PyTorch",
     MILLISECONDS,
     true,
     {8, 8, 8},
     measure_turn},
    {"turn-shared",
     "the same from a shared buffer",
     "PyTorch",
     MILLISECONDS,
     true,
     {20, 20, 20},
     measure_turn_shared},
    {"turn-staged",
     "the same from ordinary memory",
     "PyTorch, uploading it first and turning it there",
     MILLISECONDS,
     true,
     {1, 1, 1},
     measure_turn_staged},
    {"task",
     "a task of three tensors, on a device that does nothing",
     "StarPU",
     MICROSECONDS,
     true,
     {5, 5, NOT_THERE},
     measure_task},
    {"flat",
     "the same as one of a million",
     "as one of a thousand",
     MICROSECONDS,
     false,
     {1.1, 1.1, NOT_THERE},
     measure_flat},
    {"chain",
     "one of a chain of 65,536 tiny tasks",
     "the same enqueued in process",
     MICROSECONDS,
     false,
     {1.15, 1.15, 1.15},
     measure_chain},
    {"replay",
     SHORT_CHAIN_TASK,
     "the same enqueued in process",
     MICROSECONDS,
     true,
     {0, 0, 3},
     measure_replay},
    {"replay-graph",
     SHORT_CHAIN_TASK,
     "a hand-built CUDA graph",
     MICROSECONDS,
     false,
     {NOT_THERE, NOT_THERE, 1.5},
     measure_replay_graph},
    {"attention",
     ATTENTION_TASK,
     "the same launches from CuPy",
     MICROSECONDS,
     true,
     {0, 0, 5},
     measure_attention},
    {"attention-new",
     "the same with another block table each time",
     "the same launches from CuPy",
     MICROSECONDS,
     true,
     {0},
     measure_attention_moved},
    {"queues",
     "one of many independent tasks of 50 us",
     "the same on one queue",
     MICROSECONDS,
     true,
     {3, 1, 3},
     measure_queues},
    {"fault",
     "from a kernel that faults to the next good result",
     FRESH,
     MILLISECONDS,
     false,
     {0, 0.5, 0},
     measure_fault,
     100},
    {"fault-again",
     "the same right after another",
     FRESH,
     MILLISECONDS,
     false,
     {0},
     measure_second_fault},
    {"hang",
     "from a hung kernel's deadline to the next good result",
     FRESH,
     MILLISECONDS,
     false,
     {0},
     measure_hang,
     350},
    {"clients",
     "small runs of 16 clients of one tenant",
     "one of them alone",
     RUNS_A_SECOND,
     true,
     {0.9, 0.9, 0.9},
     measure_clients,
     0,
     0.2},
    {"tenants",
     "the same as four tenants",
     "one of them alone",
     RUNS_A_SECOND,
     true,
     {0},
     measure_tenants},
    {"processes",
     "small synchronous runs of 16 processes",
     "16 processes with their own contexts",
     RUNS_A_SECOND,
     true,
     {0, 0, 10},
     measure_processes},
};

void samples_add(struct samples *samples, double seconds) {
    if (samples->count == samples->capacity) {
        samples->capacity = 2 * samples->capacity + 256;
        double *larger = allocate(samples->capacity * sizeof *larger);
        for (size_t i = 0; i < samples->count; i++)
            larger[i] = samples->seconds[i];
        samples->seconds = larger;
    }
    samples->seconds[samples->count++] = seconds;
}

void add_round(struct bench *bench, size_t round, double ours, double theirs) {
    if (!round)
        return;
    samples_add(&bench->ours, ours);
    samples_add(&bench->theirs, theirs);
}

void check_word(uint32_t got, uint32_t wanted) {
    if (got != wanted)
        fail(CHIPD_ERR_RUN, "timed work gave %u instead of %u", got, wanted);
}

const char *find_python(struct bench *bench, const char *module) {
    const char *candidates[] = {getenv("PYTHON"), "/usr/bin/python3", "python3"}, *output;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] &&
            program_run((const char *[]){candidates[i], "-c", format("import %s", module), NULL},
                        &output))
            return candidates[i];
    bench->skipped = format("no Python with %s was found; $PYTHON can name one", module);
    return NULL;
}

bool bench_is_on_cpu(const struct bench *bench) {
    return strstr(chipd_worker_inspect(bench->local)->device->selector, ":cpu:");
}

bool bench_is_on_cuda(const struct bench *bench) {
    return strncmp(chipd_worker_inspect(bench->local)->device->selector, "cuda", 4) == 0;
}

static double reach_of(const struct bench *bench, const struct measure *measure) {
    return measure->reach[bench_is_on_cuda(bench)  ? CUDA
                          : bench_is_on_cpu(bench) ? OPENCL_CPU
                                                   : OPENCL_GPU];
}

static int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double percentile(const struct samples *sorted, double share) {
    return sorted->seconds[(size_t)ceil(share * (double)sorted->count) - 1];
}

static double in_unit(const struct bench *bench, enum unit unit, double seconds) {
    const double values[] = {seconds * 1e6, seconds * 1e3, 1 / seconds,
                             2e-9 * (double)bench->bytes_each_way / seconds};
    return values[unit];
}

/* Returns the median in seconds. The 99th percentile is that of the times, so the slow end. */
static double show_side(const struct bench *bench, enum unit unit, struct samples *samples,
                        json_object *json) {
    qsort(samples->seconds, samples->count, sizeof *samples->seconds, by_time);
    double median = in_unit(bench, unit, percentile(samples, 0.5));
    double slow = in_unit(bench, unit, percentile(samples, 0.99));
    put_number(json, "median", median);
    put_number(json, "p99", slow);
    put_count(json, "samples", samples->count);
    int digits = median < 100 ? 2 : 0;
    say("%10.*f %10.*f", digits, median, digits, slow);
    return percentile(samples, 0.5);
}

/* Says the reach and whether it is met, if there is one. */
static void judge(const struct bench *bench, const struct measure *measure, double median,
                  double ratio, json_object *json) {
    if (measure->most_more) {
        double more = median - median / ratio;
        put_number(json, "more", more);
        put_number(json, "more_at_most", measure->most_more);
        put_flag(json, "met", more <= measure->most_more);
        say("%-10s%-7s", format("<= +%g %s", measure->most_more, unit_names[measure->unit]),
            more <= measure->most_more ? "met" : "MISSED");
        return;
    }
    double reach = reach_of(bench, measure);
    double most = bench_is_on_cpu(bench) ? 0 : measure->most;
    bool met = !reach ? median <= most : measure->ratio_is_speed ? ratio >= reach : ratio <= reach;
    met &= !measure->unfairness || bench->unfairness <= measure->unfairness;
    if (!reach && !most) {
        say("%-17s", "");
        return;
    }
    put_number(json,
               !reach                    ? "median_at_most"
               : measure->ratio_is_speed ? "at_least"
                                         : "at_most",
               reach ? reach : most);
    put_flag(json, "met", met);
    say("%-10s%-7s",
        reach ? format("%s %g", measure->ratio_is_speed ? ">=" : "<=", reach)
              : format("<= %g %s", most, unit_names[measure->unit]),
        met ? "met" : "MISSED");
}

static void take(struct bench *bench, const struct measure *measure, json_object *json) {
    bench->ours.count = bench->theirs.count = 0;
    bench->skipped = NULL;
    bench->unfairness = 0;
    bench->bytes_each_way = bench->large_bytes;
    if (reach_of(bench, measure) == NOT_THERE)
        bench->skipped =
            format("it needs --device %s", bench_is_on_cuda(bench) ? "opencl" : "cuda");
    else
        measure->take(bench);
    put_text(json, "what", measure->what);
    say("%-14s", measure->name);
    if (bench->skipped) {
        put_text(json, "skipped", bench->skipped);
        say("skipped: %s\n", bench->skipped);
        return;
    }
    put_text(json, "unit", unit_names[measure->unit]);
    say("%-7s", unit_names[measure->unit]);
    double ours =
        show_side(bench, measure->unit, &bench->ours, put(json, "chipd", json_object_new_object()));
    json_object *floor_json = put(json, "floor", json_object_new_object());
    put_text(floor_json, "what", measure->floor);
    double theirs = show_side(bench, measure->unit, &bench->theirs, floor_json);

    double ratio = measure->ratio_is_speed ? theirs / ours : ours / theirs;
    put_number(json, "ratio", ratio);
    put_number(json, "speedup", theirs / ours);
    say("%8.2f  ", ratio);
    judge(bench, measure, in_unit(bench, measure->unit, ours), ratio, json);
    if (bench->unfairness)
        put_number(json, "farthest_from_equal_share", bench->unfairness);
    say("%s%s; floor: %s\n", measure->what,
        bench->unfairness
            ? format(", each within %.0f%% of an equal share", ceil(100 * bench->unfairness))
            : "",
        measure->floor);
    fflush(stdout);
}

static bool report_skipped(const struct bench *bench, const char *name, json_object *json) {
    if (bench->skipped) {
        put_text(json, "skipped", bench->skipped);
        say("%-14sskipped: %s\n", name, bench->skipped);
    }
    return bench->skipped;
}

static void take_memory(struct bench *bench, json_object *json) {
    bench->skipped = NULL;
    struct memory_cost cost = measure_memory(bench);
    if (report_skipped(bench, "memory", json))
        return;
    put_number(json, "tensor_mib", cost.tensor_mib);
    put_number(json, "client_mib", cost.client_mib);
    put_number(json, "worker_mib", cost.worker_mib);
    say("%-14s%.0f MiB more in the client and %.0f in the worker, for %.0f MiB up transposed and "
        "back\n",
        "memory", cost.client_mib, cost.worker_mib, cost.tensor_mib);
}

static void take_graph_memory(struct bench *bench, json_object *json) {
    enum {
        REACH_MIB = 64
    };
    double mib = measure_graph_memory(bench);
    put_number(json, "more_mib", mib);
    put_number(json, "at_most", REACH_MIB);
    put_flag(json, "met", mib <= REACH_MIB);
    say("%-14s%.1f MiB more for a million tasks than for a thousand; <= %d %s\n", "million", mib,
        REACH_MIB, mib <= REACH_MIB ? "met" : "MISSED");
}

static void take_idle(struct bench *bench, json_object *json) {
    bench->skipped = NULL;
    struct idle_cost cost = measure_idle(bench);
    if (report_skipped(bench, "idle", json))
        return;
    put_number(json, "cpu_percent", cost.cpu_percent);
    put_number(json, "supervisor_mib", cost.supervisor_mib);
    say("%-14s%.3f%% of a core; the supervisor holds %.1f MiB\n", "idle", cost.cpu_percent,
        cost.supervisor_mib);
}

static size_t times_named(const struct command *command, const char *name) {
    size_t times = 0;
    for (size_t i = 0; i < command->given_count; i++)
        times += command->given[i].option == OPTION_ONLY &&
                 (!name || strcmp(command->given[i].value, name) == 0);
    return times;
}

static size_t read_setting(const struct command *command, enum option_id option, size_t usual) {
    return command->values[option] ? option_parse_count(option, command->values[option], 1, 4096)
                                   : usual;
}

static void run_benchmark(const struct command *command) {
    if (strcmp(program_invocation_name, CLIENT_PROGRAM_NAME) == 0 &&
        command->values[OPTION_WORKER]) {
        bench_serve_as_client(command->values[OPTION_WORKER]);
        return;
    }
    size_t known = times_named(command, "idle") + times_named(command, "memory") +
                   times_named(command, "million");
    const char *names = "";
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        known += times_named(command, measures[i].name);
        names = format("%s%s, ", names, measures[i].name);
    }
    if (known != times_named(command, NULL))
        fail_usage("--only takes %smemory, million or idle", names);
    struct bench bench = {.rounds = read_setting(command, OPTION_ROUNDS, 30),
                          .large_bytes = read_setting(command, OPTION_MEBIBYTES, 256) << 20};
    chipd_worker *worker = connection_get(command);
    if (chipd_worker_inspect(worker)->is_remote)
        fail_usage("the floors need the worker's device, so run bench on the worker's host");
    bench.local = connection_open_url(chipd_worker_inspect(worker)->url, CHIPD_TRANSPORT_CHANNEL);
    bench.remote = connection_open_url(chipd_worker_inspect(worker)->url, CHIPD_TRANSPORT_NNG);

    say("%s, with large transfers of %zu MiB\n\n", describe_device(worker),
        bench.large_bytes >> 20);
    say("%-21s%10s %10s%10s %10s%8s  %s\n", "measure", "median", "p99", "floor", "floor p99",
        "ratio", "reach");
    put_count(outcome_json(), "large_bytes", bench.large_bytes);
    /* First, while the worker's pools are still empty. */
    if (!known || times_named(command, "memory"))
        take_memory(&bench, put(outcome_json(), "memory", json_object_new_object()));
    json_object *results = put(outcome_json(), "measures", json_object_new_object());
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        if (!known || times_named(command, measures[i].name))
            take(&bench, &measures[i], put(results, measures[i].name, json_object_new_object()));
    if (!known || times_named(command, "million"))
        take_graph_memory(&bench, put(outcome_json(), "million", json_object_new_object()));
    if (!known || times_named(command, "idle"))
        take_idle(&bench, put(outcome_json(), "idle", json_object_new_object()));
}

int main(int argc, char **argv) {
    /* The verb gives only its options here. Its own run() would start this program again. */
    static const struct verb *const verbs[] = {&bench_verb, NULL};
    struct command command = command_parse(argc, argv, verbs);
    connection_set_identity(&command);
    run_benchmark(&command);
    outcome_succeed();
}
