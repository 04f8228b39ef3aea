/* The commands that chipd-shuffled's device holds back, and how the real device runs them. */
#pragma once

#include "core/base/list.h"
#include "daemon/backend/backend.h"

enum held_kind {
    /* The real device runs these four as one command each. */
    HELD_TYPED,
    HELD_WRITE,
    HELD_READ,
    HELD_LOCATE,
    HELD_GRAPH,
    HELD_MARK,
    HELD_WAIT
};

/* A command, with a copy in its arena of all that it has borrowed. */
struct held_command {
    enum held_kind kind;
    struct device_command typed; /* of HELD_TYPED */
    /* These describe a write, a read or a locate. */
    struct device_memory *memory;
    uint64_t offset, size;
    void *host;
    const struct command_buffer *graph; /* of HELD_GRAPH */
    /* A wait lasts until this queue has run that many commands. */
    const struct held_queue *awaited;
    uint64_t awaited_count;

    uint64_t age; /* rises from one command to the next, over all queues */
    struct command_times times;
    struct arena arena;
    struct list link;
};

/* must() aborts if the pointer is NULL, and otherwise returns it. */
static inline void *must(void *pointer) {
    if (!pointer)
        abort();
    return pointer;
}

/* held_command_keep() copies bytes into the command's arena. */
static inline void *held_command_keep(struct held_command *command, const void *bytes,
                                      size_t size) {
    return must(arena_copy(&command->arena, bytes, size));
}

/* held_command_from_typed() copies a typed command. The caller releases the result's arena. */
struct held_command held_command_from_typed(const struct device_command *typed);
/* held_command_names() says whether the command uses the memory. It does not look into a graph. */
bool held_command_names(const struct held_command *command, const struct device_memory *memory);

/* A runner runs commands on the real device, one at a time. One thread at a time uses it. */
struct runner {
    const struct device_ops *real;
    struct device_queue *queue;
    uint64_t seed;
};

/* runner_random_below() returns the next random number that the seed gives. */
uint64_t runner_random_below(struct runner *runner, uint64_t limit);
/* runner_run() blocks until the real device has run the command, and aborts if that fails. */
void runner_run(struct runner *runner, const struct held_command *command);
