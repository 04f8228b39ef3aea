/* Running one variant, once and then against the clock. */
#include "client/taskctl/submit/run.h"

#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/submit/arguments.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/cast.h"
#include "client/taskctl/submit/guards.h"
#include "client/taskctl/submit/launch.h"
#include "client/taskctl/submit/profiling.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/submit/watchdog.h"
#include "client/taskctl/values/type.h"
#include "core/base/printable.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

void variant_prepare(struct submission *submission, struct variant *variant) {
    double started = seconds_now();
    chipd_status status = chipd_register_within(submission->worker, variant->callable,
                                                watchdog_ms_left(), &variant->signature);
    if (status == CHIPD_ERR_DEADLINE)
        fail_with(status, watchdog_explain(format("%s", chipd_error())));
    check(status);
    variant->register_ms = 1e3 * (seconds_now() - started);
    variant->args = bindings_resolve(&submission->bindings, variant->signature);
}

static void keep_report(const chipd_run_report *report, void *variant) {
    ((struct variant *)variant)->report = *report;
}

static void show_printed(const chipd_run_report *report, void *variant) {
    keep_report(report, variant);
    if (report->printed_size) {
        put_text(outcome_json(), "printed", make_printable(format("%s", report->printed)));
        say_lines(report->printed);
    }
    if (report->printed_more) {
        put_flag(outcome_json(), "printed_more", true);
        note("the run printed more than %zu KiB, and the rest was dropped",
             CHIPD_MAX_PRINTED_BYTES >> 10);
    }
}

static bool cast_would_help(const struct binding *binding, const chipd_signature *signature) {
    const chipd_parameter *parameter;
    struct element_type own = binding->array.type;
    if (!option_is_tensor(binding->option) || !own.dtype ||
        chipd_signature_find(signature, binding->name, &parameter) ||
        chipd_parameter_takes(parameter, own.dtype, own.record))
        return false;
    chipd_dtype wanted = binding_cast_type(parameter, binding).dtype;
    return wanted && (dtype_is_complex(wanted) || !dtype_is_complex(own.dtype));
}

/* advice_on_types() returns an end for the message of a refused run, if --cast would help. */
static const char *advice_on_types(const struct submission *submission,
                                   const struct variant *variant, const char *message) {
    const struct bindings *bindings = &submission->bindings;
    if (bindings->cast || !verb_takes(submission->command->verb, OPTION_CAST))
        return "";
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (strstr(message, format("argument '%s'", at->name)) &&
            cast_would_help(at, variant->signature))
            return "; to convert its values, give --cast";
    return "";
}

/* advice_on_crash() returns an end for the message of a run whose executor died. */
static const char *advice_on_crash(const struct submission *submission,
                                   const struct variant *variant, const char *message) {
    if (!strstr(message, "a kernel crashed"))
        return "";
    if (variant_is_composite(variant))
        return "; it may have gone out of bounds";
    const char *grid = launch_default_grid(submission, variant);
    return format("; it may have gone out of bounds, so %shold the grid%s against the tensors' "
                  "sizes; if it has large private arrays, try a smaller --block",
                  submission->check ? "" : "try --check, and ",
                  grid ? format(" (by default %s)", grid) : "");
}

struct failed_run {
    const struct submission *submission;
    const struct variant *variant;
};

/* report_profile() shows the profile of the variant's latest run, if the options ask for one. */
static void report_profile(const struct submission *submission, const struct variant *variant) {
    if (submission->profile)
        profiling_report(submission->command, submission->worker, submission->name,
                         &variant->report);
}

static void report_failed_profile(void *data) {
    const struct failed_run *run = data;
    report_profile(run->submission, run->variant);
}

/* check_run() fails with advice if a run has failed. It first shows what there is of the run's
 * profile. */
static void check_run(const struct submission *submission, const struct variant *variant,
                      chipd_status status) {
    if (!status) {
        outcome_note_run();
        return;
    }
    const char *message = format("%s", chipd_error());
    const char *advice = "";
    if (status == CHIPD_ERR_ARGUMENT)
        advice = advice_on_types(submission, variant, message);
    else if (status == CHIPD_ERR_DEADLINE)
        message = watchdog_explain(message);
    else if (status == CHIPD_ERR_EXECUTOR_DIED)
        advice = advice_on_crash(submission, variant, message);
    if (variant->report.profile_id && !variant->is_quiet)
        outcome_try(report_failed_profile, &(struct failed_run){submission, variant});
    fail_with(status, format("%s%s", message, advice));
}

/* run_with() runs the variant with these arguments and this launch, which guards_run() replaces. */
static void run_with(const struct submission *submission, struct variant *variant,
                     const chipd_args *args, const chipd_launch *launch) {
    check_run(
        submission, variant,
        chipd_run(submission->worker, variant->callable, args,
                  CHIPD_RUN_CONFIG(.launch = *launch, .queues = submission->queues,
                                   .priority = submission->priority,
                                   .timeout_ms = watchdog_ms_left(), .profile = submission->profile,
                                   .on_report = variant->is_quiet ? keep_report : show_printed,
                                   .user_data = variant)));
}

void variant_run(struct submission *submission, struct variant *variant) {
    assert(variant->args);
    submission_restore_tensors(submission);
    double started = seconds_now();
    if (submission->check)
        guards_run(submission, variant, run_with);
    else
        run_with(submission, variant, variant->args, &variant->launch);
    variant->run_ms = 1e3 * (seconds_now() - started);
}

static int by_value(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    if (a == b)
        return 0;
    return a < b ? -1 : 1;
}

/* spread_of() sorts the samples, and returns their median and range. */
static struct spread spread_of(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, by_value);
    return (struct spread){(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[0],
                           samples[count - 1]};
}

void variant_time(struct submission *submission, struct variant *variant, size_t repeats) {
    assert(variant->args && repeats > 0);
    double *device = allocate(repeats * sizeof *device);
    double *staging = allocate(repeats * sizeof *staging);
    double *total = allocate(repeats * sizeof *total);
    /* The worker measures the time on the device only for a run that is profiled. */
    uint32_t profile = submission->profile ? submission->profile : 1;
    /* The first sample is taken twice, since timing has its own things to set up. */
    for (size_t round = 0; round <= repeats; round++) {
        size_t i = round ? round - 1 : 0;
        submission_restore_tensors(submission);
        double started = seconds_now();
        check_run(
            submission, variant,
            chipd_run(submission->worker, variant->callable, variant->args,
                      CHIPD_RUN_CONFIG(.launch = variant->launch, .queues = submission->queues,
                                       .priority = submission->priority,
                                       .timeout_ms = watchdog_ms_left(), .profile = profile,
                                       .on_report = keep_report, .user_data = variant)));
        total[i] = 1e3 * (seconds_now() - started);
        device[i] = 1e-6 * (double)variant->report.device_ns;
        staging[i] = total[i] - device[i];
    }
    variant->device = spread_of(device, repeats);
    variant->staging = spread_of(staging, repeats);
    variant->total = spread_of(total, repeats);
}

static void put_spread(json_object *json, const char *key, struct spread spread) {
    json = put(json, key, json_object_new_object());
    put_number(json, "median", spread.median);
    put_number(json, "min", spread.least);
    put_number(json, "max", spread.most);
}

void variant_put_timings(json_object *json, const struct variant *variant) {
    put_spread(json, "device_ms", variant->device);
    put_spread(json, "staging_ms", variant->staging);
    put_spread(json, "total_ms", variant->total);
}

static void show_spread(const char *name, struct spread spread) {
    say("  %-8s %10.4f ms  (%.4f to %.4f)\n", name, spread.median, spread.least, spread.most);
}

static void repeat(struct submission *submission, struct variant *variant, json_object *timings) {
    variant_time(submission, variant, submission->repeats);
    put_count(timings, "repeats", submission->repeats);
    variant_put_timings(timings, variant);
    say("the median and the range of %zu more:\n", submission->repeats);
    show_spread("device", variant->device);
    show_spread("staging", variant->staging);
    show_spread("total", variant->total);
}

void submission_run(struct submission *submission, struct variant *variant) {
    json_object *timings = json_object_object_get(outcome_json(), "timings");
    put_number(timings, "register_ms", variant->register_ms);
    variant_run(submission, variant);
    put_number(timings, "run_ms", variant->run_ms);
    const char *grid = launch_default_grid(submission, variant);
    if (grid)
        put_text(outcome_json(), "default_grid", grid);
    say("ran %s on %s in %.3f ms%s\n", submission->name, describe_device(submission->worker),
        variant->run_ms, grid ? format(", with the default --grid %s", grid) : "");
    if (submission->check)
        say_in(GREEN, "the check found no write out of bounds or to an input%s\n",
               variant_is_composite(variant) ? " of the run; it does not see each task's views"
                                             : "");
    if (submission->repeats)
        repeat(submission, variant, timings);
    report_profile(submission, variant);
}
