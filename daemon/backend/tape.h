/* Commands that are written down instead of run. Each is a kernel of the backend's, the earlier
 * commands that it follows, and bytes that the backend gives a meaning. Tapes with the same kernels
 * and edges have one shape, and a graph that was made of one can be patched into another. Pure. */
#pragma once

#include <chipd/types.h>

#include <stdbool.h>

struct tape_command {
    void *kernel; /* NULL if it only joins its edges */
    uint32_t edges_end, values_end;
};

/* Zeroed, it is empty. */
struct tape {
    struct tape_command *commands;
    uint32_t *edges;
    uint64_t *values;
    uint32_t count, edge_count, value_count;
    uint32_t room, edge_room, value_room;
    uint32_t sequence_start; /* each command from here on is followed by the next */
};

/* The next command follows only what tape_follow() says; those after it follow each other. */
static inline void tape_begin_sequence(struct tape *tape) {
    tape->sequence_start = tape->count;
}
/* At most once for each earlier command. */
chipd_status tape_follow(struct tape *tape, uint32_t command);
/* Padding in the bytes must be zeros. */
chipd_status tape_add(struct tape *tape, void *kernel, const void *bytes, size_t size);

static inline const uint32_t *tape_edges(const struct tape *tape, uint32_t index, size_t *count) {
    uint32_t start = index ? tape->commands[index - 1].edges_end : 0;
    *count = tape->commands[index].edges_end - start;
    return *count ? tape->edges + start : NULL;
}

static inline uint64_t *tape_values(const struct tape *tape, uint32_t index) {
    return tape->values + (index ? tape->commands[index - 1].values_end : 0);
}

bool tape_same_shape(const struct tape *a, const struct tape *b);
/* These two are for tapes of one shape. */
bool tape_same_values(const struct tape *a, const struct tape *b);
bool tape_same_values_at(const struct tape *a, const struct tape *b, uint32_t index);

/* The copy has no room to spare. */
chipd_status tape_copy(struct tape *to, const struct tape *from);
/* Keeps its memory. */
void tape_rewind(struct tape *tape);
void tape_release(struct tape *tape);
