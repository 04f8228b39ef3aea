/* `taskctl bind`, which gives a worker a device. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

static void run_bind(const struct command *command) {
    chipd_worker *worker = connection_get(command);
    check(chipd_worker_bind(worker, command->operand_count ? command->operands[0] : NULL));
    connection_put_worker(outcome_json(), worker);
    say("bound %s\n", describe_device(worker));
}

const struct verb bind_verb = {
    .name = "bind",
    .operands = "[SELECTOR]",
    .max_operands = 1,
    .summary = "Give a worker its device back, or another",
    .example = "taskctl bind gpu:1",
    .options = OPTION_LIST(ADDRESS_OPTIONS, OUTPUT_OPTIONS),
    .run = run_bind,
};
