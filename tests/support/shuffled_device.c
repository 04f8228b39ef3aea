/* The device of chipd-shuffled. It holds commands back, and has the real device run them one at a
 * time in the most awkward order that their queues and fences allow: mostly the newest first. It
 * runs nothing that has not been flushed, and aborts if memory goes that a command still names.
 * Like CUDA's, it has graphs and reaches pinned memory. $CHIPD_TEST_SHUFFLE is the seed; with an
 * odd one, kernels take no addresses. */
#include "core/base/clock.h"
#include "core/base/error.h"
#include "tests/support/shuffled.h"

#include <pthread.h>
#include <string.h>

struct fence {
    struct held_queue *queue;
    uint64_t count;
};

struct held_queue {
    struct device_queue base;
    struct list held, timed;
    uint64_t queued, flushed, ran;
    struct list link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list queues = {&queues, &queues};
static const struct device_ops *real;
static struct device_queue *runner;
static uint64_t seed, ages;
static bool hides_addresses;

uint64_t random_below(uint64_t limit) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % limit;
}

/* ---- Running ---- */

static chipd_status issue(const struct command *c) {
    switch (c->kind) {
    case WRITE:
        return real->write(runner, c->to, c->to_offset, c->host, c->size, NULL);
    case READ:
        return real->read(runner, c->host, c->from, c->from_offset, c->size, NULL);
    case COPY:
        return real->copy(runner, c->to, c->to_offset, c->from, c->from_offset, c->size, NULL);
    case FILL:
        return real->fill(runner, c->to, c->to_offset, c->size, c->host, c->pattern_size);
    case LAUNCH:
        return real->launch(runner, c->kernel, &c->launch);
    case CONVERT:
        return real->convert(runner, c->to, c->from, c->plan);
    default:
        return real->locate(runner, c->host, c->from);
    }
}

void run_to_end(const struct command *command) {
    struct fence *done = NULL;
    chipd_status status = issue(command);
    if (!status)
        status = real->mark(runner, &done);
    real->flush(runner);
    while (done && (status = real->fence_poll(runner, done)) == CHIPD_PENDING)
        sched_yield();
    if (status)
        abort();
    real->fence_destroy(runner, done);
}

static void discard(struct command *command) {
    arena_release(&command->arena);
    free(command);
}

static void run_oldest(struct held_queue *queue) {
    struct command *command = LIST_POP(&queue->held, struct command, link);
    command->times.start = clock_now();
    if (command->kind == GRAPH)
        run_graph(command->tape);
    else if (command->kind < MARK)
        run_to_end(command);
    command->times.end = clock_now();
    queue->ran++;
    if (command->kind < MARK && queue->base.kind == QUEUE_TIMED)
        list_append(&queue->timed, &command->link);
    else
        discard(command);
}

static bool run_one(void) {
    struct held_queue *chosen = NULL;
    uint64_t best = 0, at_random = !random_below(4);
    LIST_EACH(queue, &queues, struct held_queue, link) {
        const struct command *next = LIST_HEAD_OF(&queue->held, struct command, link);
        if (queue->ran == queue->flushed || (next->awaited && next->awaited->ran < next->size))
            continue;
        uint64_t merit = at_random ? 1 + random_below(1000) : next->age;
        chosen = merit > best ? queue : chosen;
        best = max_u64(best, merit);
    }
    if (chosen)
        run_oldest(chosen);
    return chosen;
}

static chipd_status poll_fence(struct device_queue *queue, struct fence *fence) {
    (void)queue;
    pthread_mutex_lock(&lock);
    for (uint64_t steps = random_below(random_below(16) ? 4 : 64); steps && run_one(); steps--)
        continue;
    bool passed = fence->queue->ran >= fence->count;
    pthread_mutex_unlock(&lock);
    return passed ? CHIPD_OK : CHIPD_PENDING;
}

/* ---- Queueing ---- */

chipd_status hold(struct device_queue *base, const struct command *wanted, struct fence **done) {
    if (base->tape && (done || wanted->kind < COPY || wanted->kind > CONVERT))
        abort();
    if (base->tape)
        return write_down(base->tape, wanted);
    struct held_queue *queue = (struct held_queue *)base;
    struct command *command = memcpy(must(malloc(sizeof *command)), wanted, sizeof *command);
    command->times.asked = command->times.queued = clock_now();
    base->timed_commands += command->kind < MARK && base->kind == QUEUE_TIMED;
    pthread_mutex_lock(&lock);
    command->age = ++ages;
    list_append(&queue->held, &command->link);
    struct fence after = {queue, ++queue->queued};
    pthread_mutex_unlock(&lock);
    if (done)
        *done = memcpy(must(malloc(sizeof after)), &after, sizeof after);
    return CHIPD_OK;
}

static chipd_status write_memory(struct device_queue *queue, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    return hold(queue, &(struct command){WRITE, to, NULL, offset, 0, size, (void *)from}, done);
}

static chipd_status read_memory(struct device_queue *queue, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    return hold(queue, &(struct command){READ, NULL, from, 0, offset, size, to}, done);
}

static chipd_status copy_memory(struct device_queue *queue, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    return hold(queue, &(struct command){COPY, to, from, to_offset, from_offset, size}, done);
}

static chipd_status fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size) {
    struct command command = {FILL, memory, NULL, offset, 0, size, .pattern_size = pattern_size};
    command.host = keep(&command, pattern, pattern_size);
    return hold(queue, &command, NULL);
}

static chipd_status launch(struct device_queue *queue, struct device_kernel *kernel,
                           const struct device_launch *launch) {
    struct command command = {LAUNCH, .kernel = kernel};
    size_t count = kernel->signature->count;
    struct device_argument *arguments =
        keep(&command, launch->arguments, count * sizeof *arguments);
    for (size_t i = 0; i < count; i++) {
        struct argument *given = keep(&command, arguments[i].given, sizeof *given);
        given->shape = keep(&command, given->shape, given->rank * sizeof *given->shape);
        if (given->value.dtype == CHIPD_RECORD)
            given->value.borrowed.start =
                keep(&command, given->value.borrowed.start, given->value.borrowed.size);
        arguments[i].given = given;
    }
    command.launch = (struct device_launch){keep(&command, launch->shape, sizeof *launch->shape),
                                            arguments, NULL, launch->by_address};
    return hold(queue, &command, launch->done);
}

static chipd_status convert(struct device_queue *queue, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    struct command command = {CONVERT, to, from};
    command.plan = keep(&command, plan, sizeof *plan);
    return hold(queue, &command, NULL);
}

static chipd_status locate(struct device_queue *queue, void *to, struct device_memory *memory) {
    return hold(queue, &(struct command){LOCATE, .from = memory, .host = to}, NULL);
}

static chipd_status mark(struct device_queue *queue, struct fence **done) {
    return hold(queue, &(struct command){MARK}, done);
}

static chipd_status wait_for(struct device_queue *queue, struct fence *fence) {
    return hold(queue, &(struct command){WAIT, .size = fence->count, .awaited = fence->queue},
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
    struct command *command =
        must(LIST_POP(&((struct held_queue *)base)->timed, struct command, link));
    pthread_mutex_unlock(&lock);
    struct command_times times = command->times;
    discard(command);
    return times;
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

static bool names(const struct command *command, const struct device_memory *memory) {
    for (size_t i = 0; command->kernel && i < command->kernel->signature->count; i++)
        if (command->launch.arguments[i].memory == memory)
            return true;
    return command->to == memory || command->from == memory;
}

static bool any_names(const struct command *command, const struct device_memory *memory) {
    for (uint32_t i = 0; command->tape && i < command->tape->count; i++)
        if (taped_command(command->tape, i) && names(taped_command(command->tape, i), memory))
            return true;
    return names(command, memory);
}

/* PoCL runs kernels on such memory where it lies, whatever it poses as. */
static chipd_status pin_memory(struct device *device, void *host, uint64_t size,
                               struct device_memory **out) {
    TRY(real->memory_pin(device, host, size, out));
    if (device->reaches_pinned)
        (*out)->address = (uintptr_t)host;
    return CHIPD_OK;
}

static void destroy_memory(struct device *device, struct device_memory *memory) {
    pthread_mutex_lock(&lock);
    LIST_EACH(queue, &queues, struct held_queue, link)
        LIST_EACH(command, &queue->held, struct command, link)
            if (memory && any_names(command, memory))
                abort();
    pthread_mutex_unlock(&lock);
    real->memory_destroy(device, memory);
}

static chipd_status build_kernel(struct device *device, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out) {
    TRY(real->kernel_build(device, callable, arena, out));
    (*out)->takes_addresses &= !hides_addresses;
    return CHIPD_OK;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct device_ops ops;
    TRY(opencl_backend.open(info, out));
    ops = *(real = (*out)->ops);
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
    add_graph_ops(&ops);
    (*out)->ops = &ops;
    (*out)->reaches_pinned = !(*out)->uses_host_memory;
    (*out)->usual_queues = 8;
    return real->queue_create(*out, QUEUE_PRINTING, &runner);
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    (void)selector, (void)only_its_own;
    static struct backend shuffled;
    const char *given = getenv("CHIPD_TEST_SHUFFLE");
    seed = given ? strtoull(given, NULL, 10) : 0;
    hides_addresses = seed % 2;
    shuffled = (struct backend){opencl_backend.list, open_device};
    return &shuffled;
}
