/* `taskctl reset`, which replaces the tenant's executor. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

static void run_reset(const struct command *command) {
    check(chipd_worker_reset(connection_get(command)));
}

const struct verb reset_verb = {
    .name = "reset",
    .operands = "",
    .summary = "Replace the tenant's executor, and drop its resident tensors",
    .example = "taskctl reset",
    .options = OPTION_LIST(OPTION_USER, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_reset,
};
