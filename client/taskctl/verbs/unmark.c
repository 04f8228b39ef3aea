/* `taskctl unmark`, which lets a tensor be read that a failed run was writing. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/resident.h"
#include "client/taskctl/values/array.h"

static void run_unmark(const struct command *command) {
    chipd_worker *worker = connection_get(command);
    for (size_t i = 0; i < command->operand_count; i++) {
        const char *operand = command->operands[i];
        const char *text = *operand == '@' ? operand : format("@%s", operand);
        struct array array;
        if (!resident_find(worker, text, &array))
            resident_fail_missing(text);
        chipd_tensor tensor = array_as_tensor(&array);
        check(chipd_clear_mark(worker, &tensor));
    }
}

const struct verb unmark_verb = {
    .name = "unmark",
    .operands = "@NAME...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Let resident tensors that are marked or lost be read as they are",
    .example = "taskctl unmark @x",
    .options = OPTION_LIST(WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_unmark,
};
