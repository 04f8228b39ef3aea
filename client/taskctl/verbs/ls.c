/* `taskctl ls`, which lists the resident tensors. */
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/array_json.h"

#include <inttypes.h>

static void show_listed(const chipd_resident_info *info, void *list) {
    struct array array = array_from_tensor(info->tensor);
    json_object *json = append(list, json_object_new_object());
    put_text(json, "name", info->name);
    array_put_layout(json, &array);
    put_count(json, "bytes", info->bytes);
    static const char *const conditions[] = {"sound", "marked", "lost"};
    put_flag(json, "durable", info->is_durable);
    put_text(json, "condition", conditions[info->condition]);
    say("@%-31s %13" PRIu64 "  %s%s%s%s\n", info->name, info->bytes, array_describe(&array),
        info->is_durable ? "  durable" : "", info->condition ? "  " : "",
        info->condition ? conditions[info->condition] : "");
}

static void run_ls(const struct command *command) {
    chipd_worker *worker = connection_get(command);
    check(chipd_resident_list(worker, show_listed,
                              put(outcome_json(), "tensors", json_object_new_array())));
}

const struct verb ls_verb = {
    .name = "ls",
    .operands = "",
    .summary = "List the resident tensors",
    .example = "taskctl ls --json",
    .options = OPTION_LIST(OPTION_USER, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_ls,
};
