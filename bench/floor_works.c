/* The floors that need a driver. There are several plain ways to write, launch and read, and which
 * is fastest depends on the driver, so each is tried and the best is kept. */
#include "floor_driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct way {
    bool pinned;
    enum wait wait;
};

static const struct way ways[] = {
    {false, BLOCKING_READ}, {true, BLOCKING_READ},  {true, FINISH},
    {true, POLL},           {true, POLL_AND_YIELD},
};

static const struct driver *driver;
static struct {
    void *in, *out;
    struct small *smalls[2]; /* pageable, and pinned */
} gpu;

bool is_wanted_device(const char *name, const unsigned char *uuid_or_null) {
    char text[40] = "";
    for (size_t i = 0, at = 0; uuid_or_null && i < 16; i++)
        at += (size_t)snprintf(text + at, sizeof text - at, "%s%02x",
                               i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid_or_null[i]);
    return strcmp(name, settings.device_name) == 0 && strcmp(text, settings.device_uuid) == 0;
}

static void bind_twice(void *in, void *out) {
    driver->bind(TWICE, 0, in);
    driver->bind(TWICE, 1, out);
}

static void open_device(void) {
    if (driver)
        return;
    driver = &opencl_driver;
#if CHIPD_CUDA
    driver = strcmp(settings.backend, "cuda") == 0 ? &cuda_driver : driver;
#endif
    driver->open();
    gpu.in = driver->create_buffer(SMALL_BYTES);
    gpu.out = driver->create_buffer(SMALL_BYTES);
    bind_twice(gpu.in, gpu.out);
    driver->bind(COUNT_UP, 0, gpu.out);
    gpu.smalls[false] = allocate(PIPELINED_RUNS * sizeof(struct small));
    gpu.smalls[true] = driver->allocate_pinned(PIPELINED_RUNS * sizeof(struct small));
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

/* Enqueues all the runs, and waits for the last. */
static double time_runs(const struct way *way, size_t count) {
    struct small *smalls = gpu.smalls[way->pinned];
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
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The ways take turns, and the lowest median wins. */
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
    struct small *small = gpu.smalls[true];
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

/* Beside other processes that do the same, so there is no quiet in which to try other ways. */
double device_crowd(void) {
    open_device();
    double started = seconds_now(), seconds, runs = 0;
    for (; (seconds = seconds_now() - started) < CROWD_SECONDS; runs++)
        time_runs(&(struct way){true, BLOCKING_READ}, 1);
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
        driver->bind(TOUCH, 0, buffer = driver->create_buffer(size));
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

/* No kernel, and nothing that holds either direction up. What went up last time comes down. */
double device_duplex(void) {
    static uint8_t *up, *down, passes;
    static void *buffers[2];
    size_t size = duplex_bytes(settings.large_bytes);
    if (!up) {
        open_device();
        up = driver->allocate_pinned(size);
        down = driver->allocate_pinned(size);
        for (size_t i = 0; i < 2; i++)
            driver->zero(buffers[i] = driver->create_buffer(size), size);
        driver->finish();
    }
    memset(up, ++passes, size);
    double started = seconds_now();
    for (size_t i = 0; i < DUPLEX_RUNS; i++) {
        driver->write(buffers[passes % 2], up, size);
        driver->read_aside(down, buffers[!(passes % 2)], size);
    }
    driver->finish();
    double seconds = seconds_now() - started;
    if (down[0] != (uint8_t)(passes - 1) || down[size - 1] != down[0])
        give_up("a transfer gave a wrong result");
    return seconds / DUPLEX_RUNS;
}

/* ---- Chains ---- */

#define AS_GRAPH 0

static double time_chain(size_t launches, size_t launches_per_finish) {
    uint32_t *count = gpu.smalls[true]->out;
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

/* Some drivers slow down as their queue grows. */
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
