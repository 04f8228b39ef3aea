/* Running one callable with one launch shape, once and then against the clock. */
#include "connection.h"
#include "outcome.h"
#include "submission.h"
#include "watchdog.h"

#include <stdlib.h>
#include <string.h>

void trial_prepare(struct submission *submission, struct trial *trial) {
    double started = seconds_now();
    chipd_status status = chipd_register_within(submission->worker, trial->callable,
                                                watchdog_ms_left(), &trial->signature);
    if (status == CHIPD_ERR_DEADLINE)
        fail_with(status, watchdog_explain(format("%s", chipd_error())));
    check(status);
    trial->register_ms = 1e3 * (seconds_now() - started);
    trial->args = bindings_resolve(&submission->bindings, trial->signature);
}

void submission_rewind(struct submission *submission) {
    const struct bindings *bindings = &submission->bindings;
    for (struct binding *at = bindings->all;
         submission->runs_again && at < bindings->all + bindings->count; at++) {
        /* An output that was resident already may be an input too. */
        if (!binding_is_result(at) || !at->array.count ||
            (at->option == OPTION_OUT && (!at->array.resident || at->is_new)))
            continue;
        if (at->original.count) {
            array_copy(&at->array, &at->original, at->label);
            continue;
        }
        struct array copy = at->array;
        if (copy.resident)
            copy = resident_like(submission->worker, &copy, false);
        else
            array_allocate(&copy, at->label);
        array_copy(&copy, &at->array, at->label);
        at->original = copy;
    }
}

static void keep_report(const chipd_run_report *report, void *trial) {
    ((struct trial *)trial)->report = *report;
}

static void show_printed(const chipd_run_report *report, void *trial) {
    keep_report(report, trial);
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
    if (binding->option > OPTION_OUT || !own.dtype ||
        chipd_signature_find(signature, binding->name, &parameter) ||
        chipd_parameter_takes(parameter, own.dtype, own.record))
        return false;
    chipd_dtype wanted = type_to_cast_to(parameter, binding).dtype;
    return wanted && (dtype_is_complex(wanted) || !dtype_is_complex(own.dtype));
}

/* For the end of a refused run's message. */
static const char *advice_on_types(const struct submission *submission, const struct trial *trial,
                                   const char *message) {
    const struct bindings *bindings = &submission->bindings;
    bool can_cast = !bindings->cast && submission->command->verb->options >> OPTION_CAST & 1;
    for (const struct binding *at = bindings->all; can_cast && at < bindings->all + bindings->count;
         at++)
        if (strstr(message, format("argument '%s'", at->name)) &&
            cast_would_help(at, trial->signature))
            return "; to convert its values, give --cast";
    return "";
}

static const char *advice_on_crash(const struct submission *submission, const struct trial *trial,
                                   const char *message) {
    if (!strstr(message, "a kernel crashed"))
        return "";
    if (trial_is_composite(trial))
        return "; it may have gone out of bounds";
    const char *grid = launch_default_grid(submission, trial);
    return format("; it may have gone out of bounds, so %shold the grid%s against the tensors' "
                  "sizes; if it has large private arrays, try a smaller --block",
                  submission->check ? "" : "try --check, and ",
                  grid ? format(" (by default %s)", grid) : "");
}

struct failed_run {
    const struct submission *submission;
    const struct trial *trial;
};

static void report_profile(void *run) {
    profiling_report(((struct failed_run *)run)->submission, ((struct failed_run *)run)->trial);
}

static void check_run(const struct submission *submission, const struct trial *trial,
                      chipd_status status) {
    if (!status) {
        outcome_note_run();
        return;
    }
    const char *message = format("%s", chipd_error());
    const char *advice = "";
    if (status == CHIPD_ERR_ARGUMENT)
        advice = advice_on_types(submission, trial, message);
    else if (status == CHIPD_ERR_DEADLINE)
        message = watchdog_explain(message);
    else if (status == CHIPD_ERR_EXECUTOR_DIED)
        advice = advice_on_crash(submission, trial, message);
    if (trial->report.profile_id && !trial->is_quiet)
        attempt(report_profile, &(struct failed_run){submission, trial});
    fail_with(status, format("%s%s", message, advice));
}

static void run_with(const struct submission *submission, struct trial *trial,
                     const chipd_args *args, const chipd_launch *launch) {
    check_run(
        submission, trial,
        chipd_run(submission->worker, trial->callable, args,
                  CHIPD_RUN_CONFIG(.launch = *launch, .queues = submission->queues,
                                   .priority = submission->priority,
                                   .timeout_ms = watchdog_ms_left(), .profile = submission->profile,
                                   .on_report = trial->is_quiet ? keep_report : show_printed,
                                   .user_data = trial)));
}

void trial_run(struct submission *submission, struct trial *trial) {
    submission_rewind(submission);
    double started = seconds_now();
    if (submission->check)
        run_guarded(submission, trial, run_with);
    else
        run_with(submission, trial, trial->args, &trial->launch);
    trial->run_ms = 1e3 * (seconds_now() - started);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct spread spread_of(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, by_value);
    return (struct spread){(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[0],
                           samples[count - 1]};
}

void trial_time(struct submission *submission, struct trial *trial, size_t repeats) {
    double *device = allocate(3 * repeats * sizeof *device), *staging = device + repeats,
           *total = staging + repeats;
    /* The first sample is taken twice, since timing has its own things to set up. */
    for (size_t round = 0; round <= repeats; round++) {
        size_t i = round ? round - 1 : 0;
        submission_rewind(submission);
        double started = seconds_now();
        check_run(
            submission, trial,
            chipd_run(submission->worker, trial->callable, trial->args,
                      CHIPD_RUN_CONFIG(.launch = trial->launch, .queues = submission->queues,
                                       .priority = submission->priority,
                                       .timeout_ms = watchdog_ms_left(),
                                       .profile = submission->profile ? submission->profile : 1,
                                       .on_report = keep_report, .user_data = trial)));
        total[i] = 1e3 * (seconds_now() - started);
        device[i] = 1e-6 * (double)trial->report.device_ns;
        staging[i] = total[i] - device[i];
    }
    trial->device = spread_of(device, repeats);
    trial->staging = spread_of(staging, repeats);
    trial->total = spread_of(total, repeats);
}

static void put_spread(json_object *json, const char *key, struct spread spread) {
    json = put(json, key, json_object_new_object());
    put_number(json, "median", spread.median);
    put_number(json, "min", spread.least);
    put_number(json, "max", spread.most);
}

void trial_put_timings(json_object *json, const struct trial *trial) {
    put_spread(json, "device_ms", trial->device);
    put_spread(json, "staging_ms", trial->staging);
    put_spread(json, "total_ms", trial->total);
}
