/* What the two files of chipd-shuffled's device share. */
#pragma once

#include "core/base/list.h"
#include "daemon/backend/backend.h"

struct command {
    enum {
        WRITE,
        READ,
        COPY,
        FILL,
        LAUNCH,
        CONVERT,
        LOCATE,
        GRAPH,
        MARK,
        WAIT
    } kind;
    struct device_memory *to, *from;
    uint64_t to_offset, from_offset, size;
    void *host;
    size_t pattern_size;
    struct device_kernel *kernel;
    struct device_launch launch;
    const struct copy_plan *plan;
    const struct tape *tape;          /* of a graph */
    const struct held_queue *awaited; /* until it has run `size` commands */

    uint64_t age;
    struct command_times times;
    struct arena arena;
    struct list link;
};

static inline void *must(void *pointer) {
    if (!pointer)
        abort();
    return pointer;
}

static inline void *keep(struct command *command, const void *bytes, size_t size) {
    return must(arena_copy(&command->arena, bytes, size));
}

/* shuffled_device.c. The last two only while commands are being run. */
chipd_status hold(struct device_queue *base, const struct command *wanted, struct fence **done);
uint64_t random_below(uint64_t limit);
void run_to_end(const struct command *command);

/* shuffled_graphs.c */
void add_graph_ops(struct device_ops *ops);
/* Takes its arena. */
chipd_status write_down(struct tape *tape, const struct command *command);
/* NULL for one that only joins edges. */
const struct command *taped_command(const struct tape *tape, uint32_t index);
void run_graph(const struct tape *tape);
