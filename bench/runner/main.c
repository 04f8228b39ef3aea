/* chipd-bench takes the measures and reports them. `taskctl bench` starts this program with its own
 * command line. */
#include "bench/runner/clients.h"
#include "bench/runner/copy.h"
#include "bench/runner/graph.h"
#include "bench/runner/measures.h"
#include "bench/runner/peer.h"
#include "bench/runner/process.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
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

static const char *const unit_names[] = {[MICROSECONDS] = "us",
                                         [MILLISECONDS] = "ms",
                                         [RUNS_A_SECOND] = "runs/s",
                                         [GB_A_SECOND] = "GB/s"};

/* target_of() returns the target for the measure's ratio on the worker's device. */
static double target_of(const struct bench *bench, const struct measure *measure) {
    if (bench_is_on_cuda(bench))
        return measure->target[CUDA];
    return measure->target[bench_is_on_cpu(bench) ? OPENCL_CPU : OPENCL_GPU];
}

static int by_time(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

static double percentile(const struct samples *sorted, double share) {
    return sorted->seconds[(size_t)ceil(share * (double)sorted->count) - 1];
}

static double in_unit(const struct bench *bench, enum unit unit, double seconds) {
    const double values[] = {seconds * 1e6, seconds * 1e3, 1 / seconds,
                             2e-9 * (double)bench->bytes_each_way / seconds};
    return values[unit];
}

/* show_side() reports one side's figures, and returns its median in seconds. The 99th percentile is
 * that of the times, so it is always the slow end. */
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

static void report_verdict(json_object *json, const char *target, bool is_met) {
    put_flag(json, "met", is_met);
    say("%-10s%-7s", target, is_met ? "met" : "MISSED");
}

/* report_target() shows the measure's target and whether it is met, if it has one here. */
static void report_target(const struct bench *bench, const struct measure *measure, double median,
                          double ratio, json_object *json) {
    const char *unit = unit_names[measure->unit];
    double target = target_of(bench, measure);
    bool is_fair = !measure->max_unfairness || bench->unfairness <= measure->max_unfairness;
    if (measure->max_excess) {
        double excess = median - median / ratio;
        put_number(json, "more", excess);
        put_number(json, "more_at_most", measure->max_excess);
        report_verdict(json, format("<= +%g %s", measure->max_excess, unit),
                       excess <= measure->max_excess);
    } else if (target && measure->ratio_is_speed) {
        put_number(json, "at_least", target);
        report_verdict(json, format(">= %g", target), is_fair && ratio >= target);
    } else if (target) {
        put_number(json, "at_most", target);
        report_verdict(json, format("<= %g", target), is_fair && ratio <= target);
    } else if (measure->max_median && !bench_is_on_cpu(bench)) {
        put_number(json, "median_at_most", measure->max_median);
        report_verdict(json, format("<= %g %s", measure->max_median, unit),
                       is_fair && median <= measure->max_median);
    } else {
        say("%-17s", "");
    }
}

/* take() takes one measure of the table, and reports it as a line and in `json`. */
static void take(struct bench *bench, const struct measure *measure, json_object *json) {
    bench->ours.count = 0;
    bench->theirs.count = 0;
    bench->skipped = NULL;
    bench->unfairness = 0;
    bench->bytes_each_way = bench->large_bytes;
    if (target_of(bench, measure) == NOT_THERE)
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
    report_target(bench, measure, in_unit(bench, measure->unit, ours), ratio, json);
    if (bench->unfairness)
        put_number(json, "farthest_from_equal_share", bench->unfairness);
    say("%s%s; floor: %s\n", measure->what,
        bench->unfairness
            ? format(", each within %.0f%% of an equal share", ceil(100 * bench->unfairness))
            : "",
        measure->floor);
    fflush(stdout);
}

/* report_skipped() says whether the measure was skipped, after reporting it if so. */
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
        TARGET_MIB = 64
    };
    double mib = measure_graph_memory(bench);
    put_number(json, "more_mib", mib);
    put_number(json, "at_most", TARGET_MIB);
    put_flag(json, "met", mib <= TARGET_MIB);
    say("%-14s%.1f MiB more for a million tasks than for a thousand; <= %d %s\n", "million", mib,
        TARGET_MIB, mib <= TARGET_MIB ? "met" : "MISSED");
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

/* times_named() returns how often --only gives the name. For NULL, it counts every --only. */
static size_t times_named(const struct command *command, const char *name) {
    size_t times = 0;
    for (size_t i = 0; i < command->given_count; i++)
        if (command->given[i].option == OPTION_ONLY &&
            (!name || strcmp(command->given[i].value, name) == 0))
            times++;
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
    for (size_t i = 0; i < measure_count; i++) {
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
    bench.over_channel =
        connection_open_url(chipd_worker_inspect(worker)->url, CHIPD_TRANSPORT_CHANNEL);
    bench.over_nng = connection_open_url(chipd_worker_inspect(worker)->url, CHIPD_TRANSPORT_NNG);

    say("%s, with large transfers of %zu MiB\n\n", describe_device(worker),
        bench.large_bytes >> 20);
    say("%-21s%10s %10s%10s %10s%8s  %s\n", "measure", "median", "p99", "floor", "floor p99",
        "ratio", "reach");
    put_count(outcome_json(), "large_bytes", bench.large_bytes);
    /* First, while the worker's pools are still empty. */
    if (!known || times_named(command, "memory"))
        take_memory(&bench, put(outcome_json(), "memory", json_object_new_object()));
    json_object *results = put(outcome_json(), "measures", json_object_new_object());
    for (size_t i = 0; i < measure_count; i++)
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
