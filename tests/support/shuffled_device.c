/* The device of chipd-shuffled. It holds commands back, and has the real device run them one at a
 * time in the most awkward order that their queues and fences allow: mostly the newest first. It
 * runs nothing that has not been flushed, and aborts if memory goes that a command still names.
 * Like CUDA's, it has graphs and reaches pinned memory. $CHIPD_TEST_SHUFFLE is the seed; with an
 * odd one, kernels take no addresses. */
#include "core/base/clock.h"
#include "core/base/error.h"
#include "tests/support/shuffled_graphs.h"

#include <pthread.h>
#include <string.h>

struct fence {
    struct held_queue *queue;
    uint64_t count; /* it has passed once the queue has run this many commands */
};

struct device_graph {
    struct command_buffer commands;
};

struct held_queue {
    struct device_queue base;
    struct list held;              /* the commands that have yet to run */
    struct list timed;             /* those that have run, until their times are taken */
    uint64_t queued, flushed, ran; /* counts of commands */
    struct list link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list queues = {&queues, &queues};
static struct runner runner;
static uint64_t ages;
static bool hides_addresses;

/* ---- Running. The caller holds the lock. ---- */

static bool is_timed(const struct device_queue *queue, const struct held_command *command) {
    return queue->kind == QUEUE_TIMED && command->kind != HELD_MARK && command->kind != HELD_WAIT;
}

static void discard(struct held_command *command) {
    arena_release(&command->arena);
    free(command);
}

static void run_oldest(struct held_queue *queue) {
    struct held_command *command = LIST_POP(&queue->held, struct held_command, link);
    command->times.start = clock_now();
    if (command->kind == HELD_GRAPH)
        shuffled_graph_run(&runner, command->graph);
    else if (command->kind != HELD_MARK && command->kind != HELD_WAIT)
        runner_run(&runner, command);
    command->times.end = clock_now();
    queue->ran++;
    if (is_timed(&queue->base, command))
        list_append(&queue->timed, &command->link);
    else
        discard(command);
}

/* run_one() returns false if no queue has a command that can run. */
static bool run_one(void) {
    struct held_queue *chosen = NULL;
    uint64_t best = 0;
    bool at_random = runner_random_below(&runner, 4) == 0;
    LIST_EACH(queue, &queues, struct held_queue, link) {
        const struct held_command *next = LIST_HEAD_OF(&queue->held, struct held_command, link);
        if (queue->ran == queue->flushed ||
            (next->awaited && next->awaited->ran < next->awaited_count))
            continue;
        uint64_t merit = at_random ? 1 + runner_random_below(&runner, 1000) : next->age;
        if (merit > best) {
            chosen = queue;
            best = merit;
        }
    }
    if (chosen)
        run_oldest(chosen);
    return chosen;
}

/* poll_fence() runs a few commands, and now and then many. It takes the lock itself. */
static chipd_status poll_fence(struct device_queue *queue, struct fence *fence) {
    (void)queue;
    pthread_mutex_lock(&lock);
    uint64_t most = runner_random_below(&runner, 16) ? 4 : 64;
    uint64_t steps = runner_random_below(&runner, most);
    while (steps && run_one())
        steps--;
    bool passed = fence->queue->ran >= fence->count;
    pthread_mutex_unlock(&lock);
    return passed ? CHIPD_OK : CHIPD_PENDING;
}

/* ---- Queueing ---- */

/* hold() queues a copy of the command, and takes its arena. */
static chipd_status hold(struct device_queue *base, const struct held_command *wanted,
                         struct fence **done) {
    struct held_queue *queue = (struct held_queue *)base;
    struct held_command *command = memcpy(must(malloc(sizeof *command)), wanted, sizeof *command);
    command->times.asked = command->times.queued = clock_now();
    if (is_timed(base, command))
        base->timed_commands++;
    pthread_mutex_lock(&lock);
    command->age = ++ages;
    list_append(&queue->held, &command->link);
    struct fence after = {queue, ++queue->queued};
    pthread_mutex_unlock(&lock);
    if (done)
        *done = memcpy(must(malloc(sizeof after)), &after, sizeof after);
    return CHIPD_OK;
}

static chipd_status hold_typed(struct device_queue *queue, struct device_command typed,
                               struct fence **done) {
    struct held_command command = held_command_from_typed(&typed);
    return hold(queue, &command, done);
}

static chipd_status write_memory(struct device_queue *queue, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    struct held_command command = {HELD_WRITE, .memory = to, .offset = offset, .size = size,
                                   .host = (void *)from};
    return hold(queue, &command, done);
}

static chipd_status read_memory(struct device_queue *queue, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    struct held_command command = {HELD_READ, .memory = from, .offset = offset, .size = size,
                                   .host = to};
    return hold(queue, &command, done);
}

static chipd_status copy_memory(struct device_queue *queue, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    struct copy_command copy = {to, from, to_offset, from_offset, size};
    return hold_typed(queue, (struct device_command){DEVICE_COPY, .copy = copy}, done);
}

static chipd_status fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size) {
    struct fill_command fill = {memory, offset, size, pattern, pattern_size};
    return hold_typed(queue, (struct device_command){DEVICE_FILL, .fill = fill}, NULL);
}

static chipd_status launch(struct device_queue *queue, struct device_kernel *kernel,
                           const struct device_launch *launch) {
    struct launch_command typed = {kernel, launch->shape, launch->arguments, launch->by_address};
    return hold_typed(queue, (struct device_command){DEVICE_LAUNCH, .launch = typed}, launch->done);
}

static chipd_status convert(struct device_queue *queue, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    return hold_typed(queue, (struct device_command){DEVICE_CONVERT, .convert = {to, from, plan}},
                      NULL);
}

static chipd_status locate(struct device_queue *queue, void *to, struct device_memory *memory) {
    return hold(queue, &(struct held_command){HELD_LOCATE, .memory = memory, .host = to}, NULL);
}

static chipd_status mark(struct device_queue *queue, struct fence **done) {
    return hold(queue, &(struct held_command){HELD_MARK}, done);
}

static chipd_status wait_for(struct device_queue *queue, struct fence *fence) {
    return hold(
        queue,
        &(struct held_command){HELD_WAIT, .awaited_count = fence->count, .awaited = fence->queue},
        NULL);
}

static void flush(struct device_queue *base) {
    struct held_queue *queue = (struct held_queue *)base;
    pthread_mutex_lock(&lock);
    queue->flushed = queue->queued;
    pthread_mutex_unlock(&lock);
}

static void destroy_fence(struct device_queue *queue, struct fence *fence) {
    (void)queue;
    free(fence);
}

static struct command_times take_times(struct device_queue *base) {
    pthread_mutex_lock(&lock);
    struct held_command *command =
        must(LIST_POP(&((struct held_queue *)base)->timed, struct held_command, link));
    pthread_mutex_unlock(&lock);
    struct command_times times = command->times;
    discard(command);
    return times;
}

/* ---- Graphs ---- */

static chipd_status play(struct device_queue *queue, const struct command_buffer *buffer) {
    if (queue->kind != QUEUE_PLAIN)
        abort();
    struct held_command command = {HELD_GRAPH};
    struct command_buffer copy = {
        .commands =
            held_command_keep(&command, buffer->commands, buffer->count * sizeof *buffer->commands),
        .edges =
            held_command_keep(&command, buffer->edges, buffer->edge_count * sizeof *buffer->edges),
        .values = held_command_keep(&command, buffer->values,
                                    buffer->value_count * sizeof *buffer->values),
        .count = buffer->count};
    command.graph = held_command_keep(&command, &copy, sizeof copy);
    return hold(queue, &command, NULL);
}

static chipd_status create_graph(struct device *device, const struct command_buffer *buffer,
                                 struct device_graph **out) {
    (void)device;
    *out = must(calloc(1, sizeof **out));
    return command_buffer_copy(&(*out)->commands, buffer);
}

static chipd_status patch_graph(struct device *device, struct device_graph *graph,
                                const struct command_buffer *buffer, uint32_t index) {
    (void)device;
    if (!command_buffer_same_shape(&graph->commands, buffer))
        abort();
    command_buffer_patch(&graph->commands, buffer, index);
    return CHIPD_OK;
}

static chipd_status launch_graph(struct device_queue *queue, struct device_graph *graph) {
    return play(queue, &graph->commands);
}

static void destroy_graph(struct device *device, struct device_graph *graph) {
    (void)device;
    if (graph)
        command_buffer_release(&graph->commands);
    free(graph);
}

/* ---- The device ---- */

static chipd_status create_queue(struct device *device, enum queue_kind kind,
                                 struct device_queue **out) {
    struct held_queue *queue = must(calloc(1, sizeof *queue));
    queue->base = (struct device_queue){device, kind};
    list_init(&queue->held);
    list_init(&queue->timed);
    pthread_mutex_lock(&lock);
    list_append(&queues, &queue->link);
    pthread_mutex_unlock(&lock);
    *out = &queue->base;
    return CHIPD_OK;
}

static bool names(const struct held_command *command, const struct device_memory *memory) {
    if (command->kind == HELD_GRAPH)
        return shuffled_graph_names(command->graph, memory);
    return held_command_names(command, memory);
}

/* pin_memory() gives the memory its host address. PoCL runs kernels on such memory where it lies,
 * whatever it poses as. */
static chipd_status pin_memory(struct device *device, void *host, uint64_t size,
                               struct device_memory **out) {
    TRY(runner.real->memory_pin(device, host, size, out));
    if (device->reaches_pinned)
        (*out)->address = (uintptr_t)host;
    return CHIPD_OK;
}

static void destroy_memory(struct device *device, struct device_memory *memory) {
    pthread_mutex_lock(&lock);
    LIST_EACH(queue, &queues, struct held_queue, link)
        LIST_EACH(command, &queue->held, struct held_command, link)
            if (memory && names(command, memory))
                abort();
    pthread_mutex_unlock(&lock);
    runner.real->memory_destroy(device, memory);
}

static chipd_status build_kernel(struct device *device, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out) {
    TRY(runner.real->kernel_build(device, callable, arena, out));
    if (hides_addresses)
        (*out)->takes_addresses = false;
    return CHIPD_OK;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct device_ops ops;
    TRY(opencl_backend.open(info, out));
    runner.real = (*out)->ops;
    ops = *runner.real;
    ops.memory_destroy = destroy_memory;
    ops.kernel_build = build_kernel;
    ops.queue_create = create_queue;
    ops.write = write_memory;
    ops.read = read_memory;
    ops.copy = copy_memory;
    ops.fill = fill;
    ops.launch = launch;
    ops.convert = convert;
    ops.locate = locate;
    ops.mark = mark;
    ops.wait = wait_for;
    ops.flush = flush;
    ops.fence_poll = poll_fence;
    ops.fence_destroy = destroy_fence;
    ops.times_take = take_times;
    ops.memory_pin = pin_memory;
    ops.record = shuffled_record;
    ops.play = play;
    ops.graph_create = create_graph;
    ops.graph_patch = patch_graph;
    ops.graph_launch = launch_graph;
    ops.graph_destroy = destroy_graph;
    (*out)->ops = &ops;
    (*out)->reaches_pinned = !(*out)->uses_host_memory;
    (*out)->usual_queues = 8;
    return runner.real->queue_create(*out, QUEUE_PRINTING, &runner.queue);
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    (void)selector;
    (void)only_its_own;
    static struct backend shuffled;
    const char *given = getenv("CHIPD_TEST_SHUFFLE");
    runner.seed = given ? strtoull(given, NULL, 10) : 0;
    hides_addresses = runner.seed % 2;
    shuffled = (struct backend){opencl_backend.list, open_device};
    return &shuffled;
}
