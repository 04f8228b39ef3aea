/* Resident tensors by their names, and taskctl ls, rm and unmark. */
#include "connection.h"
#include "named.h"
#include "outcome.h"

#include <inttypes.h>
#include <string.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/"

void fail_no_resident(const char *text) {
    fail(CHIPD_ERR_NOT_FOUND, "there is no resident tensor %s; taskctl ls lists them", text);
}

bool resident_find(chipd_worker *worker, const char *text, struct array *out) {
    char *base = format("%s", text);
    do {
        chipd_resident *resident;
        chipd_status status = strchr(base, '[') ? CHIPD_ERR_NOT_FOUND
                                                : chipd_resident_open(worker, base + 1, &resident);
        if (!status) {
            *out = array_view(array_from_tensor(chipd_resident_inspect(resident)->tensor),
                              text + strlen(base), text);
            return true;
        }
        if (status != CHIPD_ERR_NOT_FOUND)
            check(status);
    } while (strip_suffix(base));
    if (strcmp(base, text) != 0)
        fail_no_resident(base);
    return false;
}

void resident_check_new(chipd_worker *worker, const char *text) {
    if (text[1 + strspn(text + 1, NAME_BYTES)])
        fail_usage("'%s' cannot name a resident tensor; use letters, digits and _ . - /", text);
    if (chipd_worker_inspect(worker)->is_private)
        fail(CHIPD_ERR_UNREACHABLE,
             "%s would go with the private worker when this command ends; start chipd to keep it",
             text);
}

struct array resident_like(chipd_worker *worker, const struct array *model, bool is_durable) {
    chipd_tensor like = array_as_tensor(model);
    like.flags |= is_durable ? CHIPD_DURABLE : 0;
    chipd_resident *resident;
    check(chipd_resident_create(worker, &like, &resident));
    return array_from_tensor(chipd_resident_inspect(resident)->tensor);
}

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

void verb_ls(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    check(chipd_resident_list(worker, show_listed,
                              put(outcome_json(), "tensors", json_object_new_array())));
}

void verb_rm(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    json_object *removed = put(outcome_json(), "removed", json_object_new_array());
    const char *missing = "";
    for (size_t i = 0; i < command->operand_count; i++) {
        const char *name = command->operands[i] + (*command->operands[i] == '@');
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

void verb_unmark(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    for (size_t i = 0; i < command->operand_count; i++) {
        const char *text = format("@%s", command->operands[i] + (*command->operands[i] == '@'));
        struct array array;
        if (!resident_find(worker, text, &array))
            fail_no_resident(text);
        chipd_tensor tensor = array_as_tensor(&array);
        check(chipd_clear_mark(worker, &tensor));
    }
}
