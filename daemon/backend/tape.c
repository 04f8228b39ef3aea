#include "daemon/backend/tape.h"

#include "core/base/error.h"

#include <string.h>

static chipd_status grow(void **items, uint32_t *room, uint64_t wanted, size_t size) {
    if (wanted <= *room)
        return CHIPD_OK;
    uint64_t more = max_u64(wanted, 2 * (uint64_t)*room);
    void *larger = more <= UINT32_MAX ? realloc(*items, more * size) : NULL;
    if (!larger)
        return FAIL_NO_MEMORY();
    *items = larger;
    *room = (uint32_t)more;
    return CHIPD_OK;
}

/* With one to spare, so that none is NULL. */
static chipd_status make_room(struct tape *tape, uint64_t commands, uint64_t edges,
                              uint64_t values) {
    TRY(grow((void **)&tape->commands, &tape->room, commands + 1, sizeof *tape->commands));
    TRY(grow((void **)&tape->edges, &tape->edge_room, edges + 1, sizeof *tape->edges));
    return grow((void **)&tape->values, &tape->value_room, values + 1, sizeof *tape->values);
}

chipd_status tape_follow(struct tape *tape, uint32_t command) {
    TRY(make_room(tape, 0, tape->edge_count + UINT64_C(1), 0));
    tape->edges[tape->edge_count++] = command;
    return CHIPD_OK;
}

chipd_status tape_add(struct tape *tape, void *kernel, const void *bytes, size_t size) {
    uint64_t words = (size + sizeof *tape->values - 1) / sizeof *tape->values;
    TRY(make_room(tape, tape->count + UINT64_C(1), tape->edge_count + UINT64_C(1),
                  tape->value_count + words));
    if (tape->count > tape->sequence_start)
        tape->edges[tape->edge_count++] = tape->count - 1;
    if (words) {
        tape->values[tape->value_count + words - 1] = 0;
        memcpy(tape->values + tape->value_count, bytes, size);
    }
    tape->value_count += (uint32_t)words;
    tape->commands[tape->count++] =
        (struct tape_command){kernel, tape->edge_count, tape->value_count};
    return CHIPD_OK;
}

bool tape_same_shape(const struct tape *a, const struct tape *b) {
    return a->count == b->count && a->edge_count == b->edge_count &&
           memcmp(a->commands, b->commands, a->count * sizeof *a->commands) == 0 &&
           memcmp(a->edges, b->edges, a->edge_count * sizeof *a->edges) == 0;
}

bool tape_same_values(const struct tape *a, const struct tape *b) {
    return memcmp(a->values, b->values, a->value_count * sizeof *a->values) == 0;
}

bool tape_same_values_at(const struct tape *a, const struct tape *b, uint32_t index) {
    size_t words = (size_t)(tape_values(a, index + 1) - tape_values(a, index));
    return memcmp(tape_values(a, index), tape_values(b, index), words * sizeof *a->values) == 0;
}

chipd_status tape_copy(struct tape *to, const struct tape *from) {
    TRY(make_room(to, from->count, from->edge_count, from->value_count));
    memcpy(to->commands, from->commands, (to->count = from->count) * sizeof *to->commands);
    memcpy(to->edges, from->edges, (to->edge_count = from->edge_count) * sizeof *to->edges);
    memcpy(to->values, from->values, (to->value_count = from->value_count) * sizeof *to->values);
    return CHIPD_OK;
}

void tape_rewind(struct tape *tape) {
    tape->count = tape->edge_count = tape->value_count = tape->sequence_start = 0;
}

void tape_release(struct tape *tape) {
    free(tape->commands);
    free(tape->edges);
    free(tape->values);
    *tape = (struct tape){NULL};
}
