#include "daemon/executor/scheduler/input_check.h"

#include "core/callable/argument.h"
#include "daemon/executor/scheduler/writes.h"

#include <string.h>

chipd_status op_add_input_check(struct op *op, struct input_check check) {
    check.next = op->input_checks;
    struct input_check *kept = arena_copy(&op->arena, &check, sizeof check);
    if (!kept)
        return FAIL_NO_MEMORY();
    op->input_checks = kept;
    return CHIPD_OK;
}

void op_check_inputs(struct op *op) {
    /* The client of an abandoned op may have put another request where the originals were. */
    if (!op->input_checks || op->reply.error.code || op->entry->is_abandoned)
        return;
    struct text names = TEXT_ON_STACK(512);
    for (const struct input_check *check = op->input_checks; check; check = check->next)
        if (memcmp(check->found, check->expected, check->size) != 0)
            text_add(&names, "%s%s", names.length ? " and " : "",
                     ARGUMENT_LABEL(check->name, check->index));
    if (!names.length)
        return;
    chipd_status status =
        FAIL(CHIPD_ERR_RUN,
             "the kernel wrote to its copy of the input %s, and the write would be lost; tag the "
             "argument as inout or out to keep what is written, or as in to drop it",
             names.buffer);
    error_save(&op->reply.error, op_conclude_writes(op, status));
}
