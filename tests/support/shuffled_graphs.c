/* The graphs of chipd-shuffled's device. A command stands on a tape as a digest of all that it
 * says, and is kept under that for good. */
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/callable/signature.h"
#include "tests/support/shuffled.h"

#include <pthread.h>
#include <string.h>

struct device_graph {
    struct tape tape;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map commands;

static void digest(uint64_t *sum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) // NOLINTNEXTLINE(clang-analyzer-core.*): a word has bytes
        *sum = (*sum ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
}
#define DIGEST(sum, ...) digest(sum, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t digest_of(const struct command *c) {
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    DIGEST(&sum, c->kind, (uintptr_t)c->to, (uintptr_t)c->from, c->to_offset, c->from_offset,
           c->size, (uintptr_t)c->kernel, c->launch.by_address);
    digest(&sum, c->host, c->pattern_size);
    if (c->plan) {
        const struct copy_plan *plan = c->plan;
        DIGEST(&sum, (uintptr_t)plan->to, (uintptr_t)plan->from, plan->to_type, plan->from_type,
               plan->to_swap, plan->from_swap, plan->transposed);
        digest(&sum, plan->axes, plan->rank * sizeof *plan->axes);
    }
    for (size_t i = 0; c->kernel && i < 3; i++)
        DIGEST(&sum, c->launch.shape->grid[i], c->launch.shape->block[i],
               c->launch.shape->offset[i]);
    for (size_t i = 0; c->kernel && i < c->kernel->signature->count; i++) {
        const struct device_argument *argument = &c->launch.arguments[i];
        const struct scalar *value = &argument->given->value;
        DIGEST(&sum, (uintptr_t)argument->memory, argument->offset, argument->size);
        if (!is_tensor(argument->given->tag))
            digest(&sum, scalar_bytes(value), scalar_size(value));
    }
    return sum;
}

chipd_status write_down(struct tape *tape, const struct command *command) {
    static char kinds[GRAPH];
    uint64_t key = digest_of(command);
    pthread_mutex_lock(&lock);
    struct arena unwanted = command->arena;
    if (map_get(&commands, key))
        arena_release(&unwanted);
    else if (map_put(&commands, key,
                     memcpy(must(malloc(sizeof *command)), command, sizeof *command)))
        abort();
    pthread_mutex_unlock(&lock);
    return tape_add(tape, command->kernel ? (void *)command->kernel : &kinds[command->kind], &key,
                    sizeof key);
}

const struct command *taped_command(const struct tape *tape, uint32_t index) {
    if (!tape->commands[index].kernel)
        return NULL;
    pthread_mutex_lock(&lock);
    const struct command *command = must(map_get(&commands, *tape_values(tape, index)));
    pthread_mutex_unlock(&lock);
    return command;
}

static bool is_ready(const struct tape *tape, const bool *have_run, uint32_t index) {
    size_t count;
    const uint32_t *edges = tape_edges(tape, index, &count);
    for (size_t i = 0; i < count; i++)
        if (!have_run[edges[i]])
            return false;
    return !have_run[index];
}

/* Mostly the last that can run. */
void run_graph(const struct tape *tape) {
    bool *have_run = must(calloc(tape->count, sizeof *have_run));
    for (uint32_t left = tape->count; left; left--) {
        uint32_t at = random_below(4) ? tape->count - 1 : (uint32_t)random_below(tape->count);
        while (!is_ready(tape, have_run, at))
            at = (at ? at : tape->count) - 1;
        if (taped_command(tape, at))
            run_to_end(taped_command(tape, at));
        have_run[at] = true;
    }
    free(have_run);
}

static chipd_status create(struct device *device, const struct tape *tape,
                           struct device_graph **out) {
    (void)device;
    *out = must(calloc(1, sizeof **out));
    return tape_copy(&(*out)->tape, tape);
}

static chipd_status patch(struct device *device, struct device_graph *graph,
                          const struct tape *tape, uint32_t index) {
    (void)device;
    if (!tape_same_shape(&graph->tape, tape))
        abort();
    *tape_values(&graph->tape, index) = *tape_values(tape, index);
    return CHIPD_OK;
}

static chipd_status play(struct device_queue *queue, const struct tape *tape) {
    struct command command = {GRAPH};
    struct tape copy = {keep(&command, tape->commands, tape->count * sizeof *tape->commands),
                        keep(&command, tape->edges, tape->edge_count * sizeof *tape->edges),
                        keep(&command, tape->values, tape->value_count * sizeof *tape->values),
                        tape->count};
    command.tape = keep(&command, &copy, sizeof copy);
    return hold(queue, &command, NULL);
}

static chipd_status launch(struct device_queue *queue, struct device_graph *graph) {
    return play(queue, &graph->tape);
}

static void destroy(struct device *device, struct device_graph *graph) {
    (void)device;
    if (graph)
        tape_release(&graph->tape);
    free(graph);
}

void add_graph_ops(struct device_ops *ops) {
    ops->graph_create = create;
    ops->graph_patch = patch;
    ops->graph_launch = launch;
    ops->graph_destroy = destroy;
    ops->tape_play = play;
}
