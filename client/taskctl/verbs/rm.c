/* `taskctl rm`, which removes resident tensors. */
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

static void run_rm(const struct command *command) {
    chipd_worker *worker = connection_get(command);
    json_object *removed = put(outcome_json(), "removed", json_object_new_array());
    const char *missing = "";
    for (size_t i = 0; i < command->operand_count; i++) {
        const char *name = command->operands[i];
        if (*name == '@')
            name++;
        chipd_status status = chipd_resident_remove(worker, name);
        if (status == CHIPD_ERR_NOT_FOUND) {
            missing = format("%s @%s", missing, name);
            continue;
        }
        check(status);
        append(removed, json_object_new_string(name));
    }
    if (*missing)
        fail(CHIPD_ERR_NOT_FOUND, "there is no resident tensor%s", missing);
}

const struct verb rm_verb = {
    .name = "rm",
    .operands = "@NAME...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Remove resident tensors",
    .example = "taskctl rm @x @weights",
    .options = OPTION_LIST(WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_rm,
};
