#include "tests/support/shuffled_commands.h"

#include <sched.h>

static void keep_launch(struct held_command *command, struct launch_command *launch) {
    size_t count = launch->kernel->signature->count;
    struct device_argument *arguments =
        held_command_keep(command, launch->arguments, count * sizeof *arguments);
    for (size_t i = 0; i < count; i++) {
        struct argument *given = held_command_keep(command, arguments[i].given, sizeof *given);
        given->shape = held_command_keep(command, given->shape, given->rank * sizeof *given->shape);
        if (given->value.dtype == CHIPD_RECORD)
            given->value.borrowed.start =
                held_command_keep(command, given->value.borrowed.start, given->value.borrowed.size);
        arguments[i].given = given;
    }
    launch->arguments = arguments;
    launch->shape = held_command_keep(command, launch->shape, sizeof *launch->shape);
}

struct held_command held_command_from_typed(const struct device_command *typed) {
    struct held_command command = {.kind = HELD_TYPED, .typed = *typed};
    if (typed->kind == DEVICE_LAUNCH)
        keep_launch(&command, &command.typed.launch);
    else if (typed->kind == DEVICE_FILL)
        command.typed.fill.pattern =
            held_command_keep(&command, typed->fill.pattern, typed->fill.pattern_size);
    else if (typed->kind == DEVICE_CONVERT)
        command.typed.convert.plan =
            held_command_keep(&command, typed->convert.plan, sizeof *typed->convert.plan);
    return command;
}

bool held_command_names(const struct held_command *command, const struct device_memory *memory) {
    if (command->kind != HELD_TYPED)
        return command->memory == memory;
    const struct device_command *typed = &command->typed;
    switch (typed->kind) {
    case DEVICE_LAUNCH:
        for (size_t i = 0; i < typed->launch.kernel->signature->count; i++)
            if (typed->launch.arguments[i].memory == memory)
                return true;
        return false;
    case DEVICE_COPY:
        return typed->copy.to == memory || typed->copy.from == memory;
    case DEVICE_FILL:
        return typed->fill.memory == memory;
    case DEVICE_CONVERT:
        return typed->convert.to == memory || typed->convert.from == memory;
    case DEVICE_JOIN:
        break;
    }
    return false;
}

uint64_t runner_random_below(struct runner *runner, uint64_t limit) {
    runner->seed = runner->seed * 6364136223846793005U + 1442695040888963407U;
    return (runner->seed >> 33) % limit;
}

static chipd_status issue(const struct runner *runner, const struct held_command *command) {
    switch (command->kind) {
    case HELD_TYPED:
        return device_issue(runner->real, runner->queue, &command->typed, NULL);
    case HELD_WRITE:
        return runner->real->write(runner->queue, command->memory, command->offset, command->host,
                                   command->size, NULL);
    case HELD_READ:
        return runner->real->read(runner->queue, command->host, command->memory, command->offset,
                                  command->size, NULL);
    case HELD_LOCATE:
        return runner->real->locate(runner->queue, command->host, command->memory);
    default:
        abort();
    }
}

void runner_run(struct runner *runner, const struct held_command *command) {
    struct fence *done = NULL;
    if (issue(runner, command) || runner->real->mark(runner->queue, &done))
        abort();
    runner->real->flush(runner->queue);
    for (;;) {
        chipd_status status = runner->real->fence_poll(runner->queue, done);
        if (status == CHIPD_OK)
            break;
        if (status != CHIPD_PENDING)
            abort();
        sched_yield();
    }
    runner->real->fence_destroy(runner->queue, done);
}
