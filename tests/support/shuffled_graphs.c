#include "tests/support/shuffled_graphs.h"

#include "core/base/map.h"
#include "core/callable/signature.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map commands; /* by their hashes */

/* hash_bytes() is FNV-1a. */
static void hash_bytes(uint64_t *sum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) // NOLINTNEXTLINE(clang-analyzer-core.*): a word has bytes
        *sum = (*sum ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
}
#define HASH_WORDS(sum, ...) \
    hash_bytes(sum, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void hash_launch(uint64_t *sum, const struct launch_command *launch) {
    HASH_WORDS(sum, (uintptr_t)launch->kernel, launch->by_address);
    for (size_t i = 0; i < 3; i++)
        HASH_WORDS(sum, launch->shape->grid[i], launch->shape->block[i], launch->shape->offset[i]);
    for (size_t i = 0; i < launch->kernel->signature->count; i++) {
        const struct device_argument *argument = &launch->arguments[i];
        const struct scalar *value = &argument->given->value;
        HASH_WORDS(sum, (uintptr_t)argument->memory, argument->offset, argument->size);
        if (!is_tensor(argument->given->tag))
            hash_bytes(sum, scalar_bytes(value), scalar_size(value));
    }
}

static void hash_convert(uint64_t *sum, const struct convert_command *convert) {
    const struct copy_plan *plan = convert->plan;
    HASH_WORDS(sum, (uintptr_t)convert->to, (uintptr_t)convert->from, (uintptr_t)plan->to,
               (uintptr_t)plan->from, plan->to_type, plan->from_type, plan->to_swap,
               plan->from_swap, plan->transposed);
    hash_bytes(sum, plan->axes, plan->rank * sizeof *plan->axes);
}

static uint64_t hash_of(const struct device_command *typed) {
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    HASH_WORDS(&sum, typed->kind);
    switch (typed->kind) {
    case DEVICE_LAUNCH:
        hash_launch(&sum, &typed->launch);
        break;
    case DEVICE_COPY:
        HASH_WORDS(&sum, (uintptr_t)typed->copy.to, (uintptr_t)typed->copy.from,
                   typed->copy.to_offset, typed->copy.from_offset, typed->copy.size);
        break;
    case DEVICE_FILL:
        HASH_WORDS(&sum, (uintptr_t)typed->fill.memory, typed->fill.offset, typed->fill.size);
        hash_bytes(&sum, typed->fill.pattern, typed->fill.pattern_size);
        break;
    case DEVICE_CONVERT:
        hash_convert(&sum, &typed->convert);
        break;
    case DEVICE_JOIN:
        abort();
    }
    return sum;
}

chipd_status shuffled_record(struct device *device, const struct device_command *typed,
                             struct command_buffer *buffer) {
    (void)device;
    uint64_t key = hash_of(typed);
    pthread_mutex_lock(&lock);
    if (!map_get(&commands, key)) {
        struct held_command *kept = must(malloc(sizeof *kept));
        *kept = held_command_from_typed(typed);
        if (map_put(&commands, key, kept))
            abort();
    }
    pthread_mutex_unlock(&lock);
    void *function = typed->kind == DEVICE_LAUNCH ? typed->launch.kernel : NULL;
    return command_buffer_append(buffer, typed->kind, function, &key, sizeof key);
}

/* command_at() returns NULL for a join. */
static const struct held_command *command_at(const struct command_buffer *buffer, uint32_t index) {
    if (buffer->commands[index].kind == DEVICE_JOIN)
        return NULL;
    pthread_mutex_lock(&lock);
    const struct held_command *command =
        must(map_get(&commands, *command_buffer_values(buffer, index)));
    pthread_mutex_unlock(&lock);
    return command;
}

bool shuffled_graph_names(const struct command_buffer *buffer, const struct device_memory *memory) {
    for (uint32_t i = 0; i < buffer->count; i++) {
        const struct held_command *command = command_at(buffer, i);
        if (command && held_command_names(command, memory))
            return true;
    }
    return false;
}

static bool is_ready(const struct command_buffer *buffer, const bool *have_run, uint32_t index) {
    size_t count;
    const uint32_t *edges = command_buffer_edges(buffer, index, &count);
    for (size_t i = 0; i < count; i++)
        if (!have_run[edges[i]])
            return false;
    return !have_run[index];
}

void shuffled_graph_run(struct runner *runner, const struct command_buffer *buffer) {
    bool *have_run = must(calloc(buffer->count, sizeof *have_run));
    for (uint32_t left = buffer->count; left; left--) {
        uint32_t at = buffer->count - 1;
        if (runner_random_below(runner, 4) == 0)
            at = (uint32_t)runner_random_below(runner, buffer->count);
        while (!is_ready(buffer, have_run, at))
            at = (at ? at : buffer->count) - 1;
        const struct held_command *command = command_at(buffer, at);
        if (command)
            runner_run(runner, command);
        have_run[at] = true;
    }
    free(have_run);
}
