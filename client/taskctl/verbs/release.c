/* `taskctl release`, which has a worker give its device up. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

#include <math.h>

static void run_release(const struct command *command) {
    double seconds = command_seconds(command, OPTION_DRAIN_TIME);
    chipd_worker *worker = connection_get(command);
    check(chipd_worker_release(worker, (uint64_t)ceil(seconds * 1e3)));
    say("released %s\n", describe_device(worker));
}

const struct verb release_verb = {
    .name = "release",
    .operands = "",
    .summary = "Have a worker finish its runs and give its device up",
    .example = "taskctl release --drain-time 5s",
    .options = OPTION_LIST(OPTION_DRAIN_TIME, ADDRESS_OPTIONS, OUTPUT_OPTIONS),
    .run = run_release,
};
