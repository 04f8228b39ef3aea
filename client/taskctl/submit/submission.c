/* The settings of a submission, its connection, and restoring its tensors between runs. */
#include "client/taskctl/submit/submission.h"

#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/profiling.h"
#include "client/taskctl/submit/watchdog.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"

#include <math.h>
#include <stdlib.h>

#define MAX_REPEATS 10000000

static double read_tolerance(const struct command *command, enum option_id option, double usual) {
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
    if (!text)
        return 0;
    char *end;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || value != (int32_t)value)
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
        .repeats = repeats ? option_parse_count(OPTION_REPEAT, repeats, 1, MAX_REPEATS) : 0,
        .queues =
            queues ? (uint32_t)option_parse_count(OPTION_QUEUES, queues, 1, CHIPD_MAX_QUEUES) : 0,
        .profile = profiling_level(command),
        .priority = read_priority(command),
        .runs_again = repeats || command->values[OPTION_SWEEP]};
}

void submission_connect(struct submission *submission) {
    double timeout = command_seconds(submission->command, OPTION_TIMEOUT);
    profiling_check_files(submission->command);
    double started = seconds_now();
    submission->worker = connection_get(submission->command);
    double connected = seconds_now();
    put_number(put(outcome_json(), "timings", json_object_new_object()), "connect_ms",
               1e3 * (connected - started));
    watchdog_start(submission->worker, timeout ? connected + timeout : 0,
                   submission->command->values[OPTION_TIMEOUT]);
}

/* needs_restoring() says whether one run may read what an earlier one has left in the tensor. */
static bool needs_restoring(const struct binding *binding) {
    if (!binding_is_result(binding) || !binding->array.count)
        return false;
    /* An output that was resident already may be an input too. */
    return binding->option == OPTION_INOUT || (binding->array.resident && !binding->is_new);
}

void submission_restore_tensors(struct submission *submission) {
    if (!submission->runs_again)
        return;
    const struct bindings *bindings = &submission->bindings;
    for (struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (!needs_restoring(at))
            continue;
        if (at->original.count) {
            array_copy(&at->array, &at->original, at->label);
            continue;
        }
        struct array copy = at->array;
        if (copy.resident)
            copy = resident_create_like(submission->worker, &copy, false);
        else
            array_allocate(&copy, at->label);
        array_copy(&copy, &at->array, at->label);
        at->original = copy;
    }
}
