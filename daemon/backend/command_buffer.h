/* A command buffer holds commands that are recorded instead of run, and the edges between them.
 *
 * The backend encodes each command as a function of its own and some values, such as addresses and
 * scalars. Two buffers have the same shape if they differ at most in their values. A graph that was
 * made from one of them can then be patched to run the other. All is kept in flat arrays, so that
 * comparing two buffers takes a few calls of memcmp(). This module is pure. */
#pragma once

#include "daemon/backend/command.h"

struct recorded_command {
    void *function; /* what the backend runs; NULL for DEVICE_JOIN */
    enum device_command_kind kind;
    uint32_t edges_end;                /* its edges start where those of the one before end */
    uint32_t values_start, values_end; /* in words */
};

/* A zeroed buffer is empty. */
struct command_buffer {
    struct recorded_command *commands;
    uint32_t *edges; /* each is the index of an earlier command */
    uint64_t *values;
    uint32_t count, edge_count, value_count;
    uint32_t capacity, edge_capacity, value_capacity;
    uint32_t sequence_start; /* each command from this index on is followed by the next */
};

/* command_buffer_begin_sequence() starts a chain of commands. The first of them follows only what
 * command_buffer_add_edge() names, and each later one follows the one before it. */
static inline void command_buffer_begin_sequence(struct command_buffer *buffer) {
    buffer->sequence_start = buffer->count;
}

/* command_buffer_add_edge() makes the next command follow the one at `earlier`. Name each earlier
 * command at most once. */
chipd_status command_buffer_add_edge(struct command_buffer *buffer, uint32_t earlier);
/* command_buffer_append() adds a command as the backend has encoded it, and copies its values. Any
 * padding in the values must be zeros. */
chipd_status command_buffer_append(struct command_buffer *buffer, enum device_command_kind kind,
                                   void *function, const void *values, size_t size);
/* command_buffer_end_sequence() adds a join if the sequence is empty, so that there is a last
 * command for others to follow. */
chipd_status command_buffer_end_sequence(struct command_buffer *buffer);

/* command_buffer_edges() returns the indices of the commands that the one at `index` follows. */
static inline const uint32_t *command_buffer_edges(const struct command_buffer *buffer,
                                                   uint32_t index, size_t *count) {
    uint32_t start = index ? buffer->commands[index - 1].edges_end : 0;
    *count = buffer->commands[index].edges_end - start;
    return *count ? buffer->edges + start : NULL;
}

/* command_buffer_values() returns the values of the command at `index`. */
static inline const uint64_t *command_buffer_values(const struct command_buffer *buffer,
                                                    uint32_t index) {
    return buffer->values + buffer->commands[index].values_start;
}

/* command_buffer_same_shape() says whether the buffers differ at most in their values. */
bool command_buffer_same_shape(const struct command_buffer *a, const struct command_buffer *b);
/* command_buffer_same_values() compares all values of two buffers that have equally many. */
bool command_buffer_same_values(const struct command_buffer *a, const struct command_buffer *b);
/* command_buffer_same_values_at() compares one command's values in two buffers of one shape. */
bool command_buffer_same_values_at(const struct command_buffer *a, const struct command_buffer *b,
                                   uint32_t index);
/* command_buffer_patch() gives one command the values that it has in a buffer of the same shape. */
void command_buffer_patch(struct command_buffer *to, const struct command_buffer *from,
                          uint32_t index);

/* command_buffer_copy() fills an empty buffer with the commands of one that is not empty. The
 * caller releases `to`, after a failure too. */
chipd_status command_buffer_copy(struct command_buffer *to, const struct command_buffer *from);
/* command_buffer_reset() empties the buffer, and keeps its memory. */
void command_buffer_reset(struct command_buffer *buffer);
/* command_buffer_release() empties the buffer, and frees its memory. */
void command_buffer_release(struct command_buffer *buffer);
