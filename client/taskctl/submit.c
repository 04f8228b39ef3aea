/* taskctl submit */
#include "claims.h"
#include "connection.h"
#include "outcome.h"
#include "submission.h"
#include "watchdog.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_REPEATS 10000000

static double read_tolerance(const struct command *command, enum option option, double usual) {
    const char *text = command->values[option];
    if (!text)
        return usual;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0)
        fail_usage("%s: '%s' is not a number from 0 up", option_name(option), text);
    return value;
}

static int32_t read_priority(const struct command *command) {
    const char *text = command->values[OPTION_PRIORITY];
    char *end = NULL;
    long long value = text ? strtoll(text, &end, 10) : 0;
    if (text && (end == text || *end || value != (int32_t)value))
        fail_usage("--priority: '%s' is not a whole number of 32 bits", text);
    return (int32_t)value;
}

struct submission submission_from(const struct command *command, const char *name) {
    const char *repeats = command->values[OPTION_REPEAT], *queues = command->values[OPTION_QUEUES];
    return (struct submission){
        .command = command,
        .name = name,
        .rtol = read_tolerance(command, OPTION_RTOL, 1e-5),
        .atol = read_tolerance(command, OPTION_ATOL, 1e-8),
        .check = command->values[OPTION_CHECK],
        .repeats = repeats ? parse_count(OPTION_REPEAT, repeats, 1, MAX_REPEATS) : 0,
        .queues = queues ? (uint32_t)parse_count(OPTION_QUEUES, queues, 1, CHIPD_MAX_QUEUES) : 0,
        .profile = profiling_level(command),
        .priority = read_priority(command),
        .runs_again = repeats || command->values[OPTION_SWEEP]};
}

void submission_connect(struct submission *submission) {
    double timeout = parse_seconds(submission->command, OPTION_TIMEOUT);
    profiling_check_files(submission);
    double started = seconds_now();
    submission->worker = connect_to_worker(submission->command);
    double connected = seconds_now();
    put_number(put(outcome_json(), "timings", json_object_new_object()), "connect_ms",
               1e3 * (connected - started));
    watchdog_start(submission->worker, timeout ? connected + timeout : 0,
                   submission->command->values[OPTION_TIMEOUT]);
}

static void show_spread(const char *name, struct spread spread) {
    say("  %-8s %10.4f ms  (%.4f to %.4f)\n", name, spread.median, spread.least, spread.most);
}

static void repeat(struct submission *submission, struct trial *trial, json_object *timings) {
    trial_time(submission, trial, submission->repeats);
    put_count(timings, "repeats", submission->repeats);
    trial_put_timings(timings, trial);
    say("the median and the range of %zu more:\n", submission->repeats);
    show_spread("device", trial->device);
    show_spread("staging", trial->staging);
    show_spread("total", trial->total);
}

void submission_run(struct submission *submission, struct trial *trial) {
    json_object *timings = json_object_object_get(outcome_json(), "timings");
    put_number(timings, "register_ms", trial->register_ms);
    trial_run(submission, trial);
    put_number(timings, "run_ms", trial->run_ms);
    const char *grid = launch_default_grid(submission, trial);
    if (grid)
        put_text(outcome_json(), "default_grid", grid);
    say("ran %s on %s in %.3f ms%s\n", submission->name, describe_device(submission->worker),
        trial->run_ms, grid ? format(", with the default --grid %s", grid) : "");
    if (submission->check)
        say_in(GREEN, "the check found no write out of bounds or to an input%s\n",
               trial_is_composite(trial) ? " of the run; it does not see each task's views" : "");
    if (submission->repeats)
        repeat(submission, trial, timings);
    profiling_report(submission, trial);
}

static void check_record(const struct submission *submission, const char *path) {
    if (submission->command->values[OPTION_SWEEP])
        fail_usage("--record takes one run, not a --sweep");
    claim_output(option_name(OPTION_RECORD), path, CONTENT_RECORDING);
    file_check_writable(path);
    struct stat facts;
    if (is_stdout(path) || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        fail_usage("--record needs a regular file, and %s is not one", path);
}

void verb_submit(const struct command *command) {
    command = with_kernel_option(command);
    const char *path = command->operands[0], *record = command->values[OPTION_RECORD],
               *differs = NULL;
    struct submission submission = submission_from(command, base_name(path));
    struct bytes content = file_read(path);
    struct trial trial = {NULL};
    if (!command->values[OPTION_SWEEP])
        trial = (struct trial){only_callable_from(command, path, content, NULL),
                               launch_from(command, NULL)};
    else
        only_callable_from(command, path, content, NULL); /* which says what backend it is for */
    submission.bindings = bindings_read(command, NULL);
    if (record)
        check_record(&submission, record);

    submission_connect(&submission);
    if (trial.callable)
        trial_prepare(&submission, &trial);
    else
        differs = sweep(&submission, path, content, &trial);
    if (record)
        recording_begin(&submission, &trial, record);
    submission_run(&submission, &trial);
    watchdog_stop();
    if (record)
        recording_add_results(&submission, record);
    results_report(&submission, differs);
}
