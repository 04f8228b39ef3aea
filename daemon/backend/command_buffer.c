#include "daemon/backend/command_buffer.h"

#include "core/base/error.h"

#include <assert.h>
#include <string.h>

static_assert(sizeof(struct recorded_command) == sizeof(void *) + 4 * sizeof(uint32_t),
              "shapes are compared with memcmp(), so a command has no padding");

static chipd_status grow(void **items, uint32_t *capacity, uint64_t wanted, size_t item_size) {
    if (wanted <= *capacity)
        return CHIPD_OK;
    uint64_t more = max_u64(wanted, 2 * (uint64_t)*capacity);
    void *larger = more <= UINT32_MAX ? realloc(*items, more * item_size) : NULL;
    if (!larger)
        return FAIL_NO_MEMORY();
    *items = larger;
    *capacity = (uint32_t)more;
    return CHIPD_OK;
}

/* reserve() leaves room for one more item in each array, so that none of them is NULL. */
static chipd_status reserve(struct command_buffer *buffer, uint64_t commands, uint64_t edges,
                            uint64_t values) {
    TRY(grow((void **)&buffer->commands, &buffer->capacity, commands + 1,
             sizeof *buffer->commands));
    TRY(grow((void **)&buffer->edges, &buffer->edge_capacity, edges + 1, sizeof *buffer->edges));
    return grow((void **)&buffer->values, &buffer->value_capacity, values + 1,
                sizeof *buffer->values);
}

chipd_status command_buffer_add_edge(struct command_buffer *buffer, uint32_t earlier) {
    assert(earlier < buffer->count);
    TRY(reserve(buffer, 0, buffer->edge_count + UINT64_C(1), 0));
    buffer->edges[buffer->edge_count++] = earlier;
    return CHIPD_OK;
}

chipd_status command_buffer_append(struct command_buffer *buffer, enum device_command_kind kind,
                                   void *function, const void *values, size_t size) {
    uint64_t words = (size + sizeof *buffer->values - 1) / sizeof *buffer->values;
    uint32_t start = buffer->value_count;
    TRY(reserve(buffer, buffer->count + UINT64_C(1), buffer->edge_count + UINT64_C(1),
                start + words));
    if (buffer->count > buffer->sequence_start)
        buffer->edges[buffer->edge_count++] = buffer->count - 1;
    if (words) {
        buffer->values[start + words - 1] = 0;
        memcpy(buffer->values + start, values, size);
    }
    buffer->value_count += (uint32_t)words;
    buffer->commands[buffer->count++] =
        (struct recorded_command){.function = function,
                                  .kind = kind,
                                  .edges_end = buffer->edge_count,
                                  .values_start = start,
                                  .values_end = buffer->value_count};
    return CHIPD_OK;
}

chipd_status command_buffer_end_sequence(struct command_buffer *buffer) {
    if (buffer->count > buffer->sequence_start)
        return CHIPD_OK;
    return command_buffer_append(buffer, DEVICE_JOIN, NULL, NULL, 0);
}

bool command_buffer_same_shape(const struct command_buffer *a, const struct command_buffer *b) {
    return a->count == b->count && a->edge_count == b->edge_count &&
           memcmp(a->commands, b->commands, a->count * sizeof *a->commands) == 0 &&
           memcmp(a->edges, b->edges, a->edge_count * sizeof *a->edges) == 0;
}

bool command_buffer_same_values(const struct command_buffer *a, const struct command_buffer *b) {
    assert(a->value_count == b->value_count);
    return memcmp(a->values, b->values, a->value_count * sizeof *a->values) == 0;
}

static size_t value_bytes(const struct recorded_command *command) {
    return (command->values_end - command->values_start) * sizeof(uint64_t);
}

bool command_buffer_same_values_at(const struct command_buffer *a, const struct command_buffer *b,
                                   uint32_t index) {
    return memcmp(command_buffer_values(a, index), command_buffer_values(b, index),
                  value_bytes(&a->commands[index])) == 0;
}

void command_buffer_patch(struct command_buffer *to, const struct command_buffer *from,
                          uint32_t index) {
    const struct recorded_command *command = &to->commands[index];
    assert(value_bytes(command) == value_bytes(&from->commands[index]));
    memcpy(to->values + command->values_start, command_buffer_values(from, index),
           value_bytes(command));
}

chipd_status command_buffer_copy(struct command_buffer *to, const struct command_buffer *from) {
    assert(!to->count && from->count);
    TRY(reserve(to, from->count, from->edge_count, from->value_count));
    to->count = from->count;
    to->edge_count = from->edge_count;
    to->value_count = from->value_count;
    memcpy(to->commands, from->commands, to->count * sizeof *to->commands);
    memcpy(to->edges, from->edges, to->edge_count * sizeof *to->edges);
    memcpy(to->values, from->values, to->value_count * sizeof *to->values);
    return CHIPD_OK;
}

void command_buffer_reset(struct command_buffer *buffer) {
    buffer->count = 0;
    buffer->edge_count = 0;
    buffer->value_count = 0;
    buffer->sequence_start = 0;
}

void command_buffer_release(struct command_buffer *buffer) {
    free(buffer->commands);
    free(buffer->edges);
    free(buffer->values);
    *buffer = (struct command_buffer){NULL};
}
