/* The floors that need a driver. There are several plain ways to write, launch and read, and which
 * is fastest depends on the driver, so each is tried and the best is kept. */
#include "bench/floor/device.h"

#include "bench/floor/cuda.h"
#include "bench/floor/opencl.h"

#include <stdlib.h>
#include <string.h>

/* One way to do a small run. */
struct way {
    bool pinned; /* whether the host's memory is */
    enum wait wait;
};

static const struct way ways[] = {
    {false, BLOCKING_READ}, {true, BLOCKING_READ},  {true, FINISH},
    {true, POLL},           {true, POLL_AND_YIELD},
};

static const struct driver *driver;
static struct {
    void *in, *out;
    struct small *pageable, *pinned; /* each has room for PIPELINED_RUNS */
} gpu;

static void bind_twice(void *in, void *out) {
    driver->bind(TWICE, 0, in);
    driver->bind(TWICE, 1, out);
}

static void open_device(void) {
    if (driver)
        return;
    driver = &opencl_driver;
#if CHIPD_CUDA
    if (strcmp(settings.backend, "cuda") == 0)
        driver = &cuda_driver;
#endif
    driver->open();
    gpu.in = driver->create_buffer(SMALL_BYTES);
    gpu.out = driver->create_buffer(SMALL_BYTES);
    bind_twice(gpu.in, gpu.out);
    driver->bind(COUNT_UP, 0, gpu.out);
    gpu.pageable = allocate(PIPELINED_RUNS * sizeof(struct small));
    gpu.pinned = driver->allocate_pinned(PIPELINED_RUNS * sizeof(struct small));
}

static void open_cuda(void) {
    open_device();
    if (!driver->await_flag)
        give_up("that takes CUDA");
}

/* ---- Small runs ---- */

static void fill_smalls(struct small *smalls, size_t count) {
    static uint32_t next;
    for (size_t i = 0; i < count * SMALL_WORDS; i++)
        smalls[i / SMALL_WORDS].in[i % SMALL_WORDS] = next++;
}

static void check_smalls(const struct small *smalls, size_t count) {
    for (size_t i = 0; i < count * SMALL_WORDS; i++)
        if (smalls[i / SMALL_WORDS].out[i % SMALL_WORDS] !=
            2 * smalls[i / SMALL_WORDS].in[i % SMALL_WORDS] + 1)
            give_up("a small run gave a wrong result");
}

/* time_runs() enqueues all the runs, and waits for the last. It returns the seconds of one. */
static double time_runs(const struct way *way, size_t count) {
    struct small *smalls = way->pinned ? gpu.pinned : gpu.pageable;
    fill_smalls(smalls, count);
    double started = seconds_now();
    for (size_t i = 0; i < count; i++) {
        driver->write(gpu.in, smalls[i].in, SMALL_BYTES);
        driver->launch(TWICE, SMALL_WORDS);
        driver->read(smalls[i].out, gpu.out, SMALL_BYTES, i + 1 < count ? NO_WAIT : way->wait);
    }
    double seconds = seconds_now() - started;
    check_smalls(smalls, count);
    return seconds / (double)count;
}

static int by_time(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

/* best_way() has the ways take turns, and returns the one with the lowest median. */
static const struct way *best_way(size_t runs, size_t turns, size_t samples_per_turn) {
    open_device();
    size_t count = turns * samples_per_turn, best = 0;
    double *seconds = allocate(COUNT_OF(ways) * count * sizeof *seconds);
    for (size_t turn = 0; turn < turns; turn++)
        for (size_t way = 0; way < COUNT_OF(ways); way++)
            for (size_t i = 0; i < samples_per_turn; i++)
                seconds[way * count + turn * samples_per_turn + i] = time_runs(&ways[way], runs);
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        qsort(&seconds[way * count], count, sizeof *seconds, by_time);
        if (seconds[way * count + count / 2] < seconds[best * count + count / 2])
            best = way;
    }
    free(seconds);
    return &ways[best];
}

double device_small(void) {
    static const struct way *way;
    if (!way)
        way = best_way(1, 10, 100);
    return time_runs(way, 1);
}

double device_pipelined(void) {
    static const struct way *way;
    if (!way)
        way = best_way(PIPELINED_RUNS, 5, 1);
    return time_runs(way, PIPELINED_RUNS);
}

double device_mapped(void) {
    open_cuda();
    struct small *small = gpu.pinned;
    bind_twice(small->in, small->out);
    fill_smalls(small, 1);
    double started = seconds_now();
    driver->launch(TWICE, SMALL_WORDS);
    driver->await_flag();
    double seconds = seconds_now() - started;
    check_smalls(small, 1);
    bind_twice(gpu.in, gpu.out);
    return seconds;
}

/* device_crowd() tries no other ways, because the other processes leave no quiet in which to
 * compare them. */
double device_crowd(void) {
    open_device();
    double started = seconds_now(), seconds = 0, runs = 0;
    while (seconds < CROWD_SECONDS) {
        time_runs(&(struct way){.pinned = true, .wait = BLOCKING_READ}, 1);
        runs++;
        seconds = seconds_now() - started;
    }
    return seconds / runs;
}

void device_first_result(void) {
    open_device();
    time_runs(&ways[0], 1);
}

/* ---- Large transfers ---- */

double device_pinned(void) {
    static uint32_t *words, passes;
    static void *buffer;
    size_t size = settings.large_bytes, items = size / sizeof *words / WORDS_PER_TOUCH;
    if (!words) {
        open_device();
        words = memset(driver->allocate_pinned(size), 0, size);
        buffer = driver->create_buffer(size);
        driver->bind(TOUCH, 0, buffer);
    }
    double started = seconds_now();
    driver->write(buffer, words, size);
    driver->launch(TOUCH, items);
    driver->read(words, buffer, size, BLOCKING_READ);
    double seconds = seconds_now() - started;
    passes++;
    for (size_t i = 0; i < items; i++)
        if (words[i * WORDS_PER_TOUCH] != passes)
            give_up("a pinned transfer gave a wrong result");
    return seconds;
}

/* device_duplex() runs no kernel, so nothing holds either direction up. What went up in the last
 * call comes down in this one. */
double device_duplex(void) {
    static uint8_t *up, *down, passes;
    static void *buffers[2];
    size_t size = duplex_bytes(settings.large_bytes);
    if (!up) {
        open_device();
        up = driver->allocate_pinned(size);
        down = driver->allocate_pinned(size);
        for (size_t i = 0; i < 2; i++) {
            buffers[i] = driver->create_buffer(size);
            driver->zero(buffers[i], size);
        }
        driver->finish();
    }
    passes++;
    memset(up, passes, size);
    double started = seconds_now();
    for (size_t i = 0; i < DUPLEX_RUNS; i++) {
        driver->write(buffers[passes % 2], up, size);
        driver->read_aside(down, buffers[1 - passes % 2], size);
    }
    driver->finish();
    double seconds = seconds_now() - started;
    if (down[0] != (uint8_t)(passes - 1) || down[size - 1] != down[0])
        give_up("a transfer gave a wrong result");
    return seconds / DUPLEX_RUNS;
}

/* ---- Chains ---- */

#define AS_GRAPH 0

/* time_chain() returns the seconds of one launch. It waits after each `launches_per_finish`, or
 * launches one graph if that is AS_GRAPH. */
static double time_chain(size_t launches, size_t launches_per_finish) {
    uint32_t *count = gpu.pinned->out;
    *count = 0;
    double started = seconds_now();
    driver->zero(gpu.out, sizeof *count);
    if (launches_per_finish == AS_GRAPH)
        driver->launch_chain_as_graph(COUNT_UP, launches);
    for (size_t i = 1; launches_per_finish != AS_GRAPH && i <= launches; i++) {
        driver->launch(COUNT_UP, 1);
        if (i % launches_per_finish == 0)
            driver->finish();
    }
    driver->read(count, gpu.out, sizeof *count, BLOCKING_READ);
    double seconds = seconds_now() - started;
    if (*count != launches)
        give_up("a chain gave a wrong result");
    return seconds / (double)launches;
}

/* device_long_chain() also tries waiting now and then, since some drivers slow down as their queue
 * grows. */
double device_long_chain(void) {
    static size_t launches_per_finish;
    if (!launches_per_finish) {
        open_device();
        time_chain(LONG_CHAIN, 1024);
        launches_per_finish =
            time_chain(LONG_CHAIN, 1024) < time_chain(LONG_CHAIN, SIZE_MAX) ? 1024 : SIZE_MAX;
    }
    return time_chain(LONG_CHAIN, launches_per_finish);
}

double device_short_chain(void) {
    open_device();
    return time_chain(SHORT_CHAIN, SIZE_MAX);
}

double device_graph(void) {
    open_cuda();
    return time_chain(SHORT_CHAIN, AS_GRAPH);
}
