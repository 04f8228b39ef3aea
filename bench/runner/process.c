/* The measures of whole processes. */
#include "bench/runner/process.h"

#include "bench/runner/peer.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/values/array.h"
#include "core/base/embed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

EMBED(peer_script, "bench/submit_with_pyopencl.py");
EMBED(kernel_source, "bench/kernels.cl");

/* Python takes so long to start that fewer rounds will do. */
#define MAX_SUBMIT_ROUNDS 10
/* This is long enough for the supervisor to have given its memory back. */
#define SETTLE_SECONDS 3
#define WATCH_SECONDS 2

/* time_program() returns the seconds that a program takes, and checks the file that it writes. */
static double time_program(const char *const *argv, const struct array *input, const char *result) {
    unlink(result);
    const char *output;
    double started = seconds_now();
    if (!program_run(argv, &output))
        fail(CHIPD_ERR_RUN, "%s failed:\n%s", argv[0], output);
    double seconds = seconds_now() - started;
    struct array got =
        tensor_file_read(tensor_file_from(result, file_read(result)), 0, READ_ELEMENTS);
    for (size_t i = 0; i < input->count; i++)
        if (got.count != input->count || array_at(&got, i) != 2 * array_at(input, i) + 1)
            fail(CHIPD_ERR_RUN, "%s gave a wrong result", argv[0]);
    return seconds;
}

void measure_submit(struct bench *bench) {
    const char *python = find_python(bench, "pyopencl");
    if (!python)
        return;
    const chipd_worker_info *info = chipd_worker_inspect(bench->over_channel);
    const char *kernel = scratch_text("kernels.cl", kernel_source);
    const char *in = scratch_path("in.npy"), *out = scratch_path("out.npy");
    struct array input = {{CHIPD_U32}, .rank = 1, .shape = {256}};
    array_allocate(&input, in);
    for (uint32_t i = 0; i < input.count; i++)
        memcpy(input.data + i * sizeof i, &i, sizeof i);
    tensor_file_write(in, FORMAT_NPY, &(struct keyed_array){"", input, input.type}, 1, NULL);

    const char *ours[] = {program_beside("taskctl"),
                          "submit",
                          kernel,
                          "--kernel",
                          "twice",
                          "--worker",
                          info->url,
                          "--in",
                          format("in=%s", in),
                          "--out",
                          "out",
                          "--save",
                          format("out=%s", out),
                          NULL};
    const char *theirs[] = {
        python, scratch_text("peer.py", peer_script), info->device->name, kernel, in, out, NULL};
    for (size_t round = 0; round <= bench->rounds && round <= MAX_SUBMIT_ROUNDS; round++) {
        double their_seconds = time_program(theirs, &input, out);
        bench_add_round(bench, round, time_program(ours, &input, out), their_seconds);
    }
}

double process_mib(uint64_t pid, const char *key) {
    const char *path = format("/proc/%" PRIu64 "/status", pid);
    const char *line = strstr(file_read(path).data, key);
    if (!line)
        fail(CHIPD_ERR_FILE, "%s has no %s", path, key);
    return strtod(line + strlen(key), NULL) / 1024;
}

/* cpu_seconds() returns the CPU time that a process has used, or -1 if it cannot be seen. */
static double cpu_seconds(uint64_t pid) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
        return -1;
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

struct idle_cost measure_idle(struct bench *bench) {
    chipd_worker_stats stats;
    check(chipd_worker_status(bench->over_channel, &stats, sizeof stats));
    const char *status_path = format("/proc/%" PRIu64 "/status", stats.supervisor_pid);
    if (access(status_path, R_OK) || cpu_seconds(stats.supervisor_pid) < 0) {
        bench->skipped = "the worker's processes cannot be seen from here";
        return (struct idle_cost){0};
    }
    sleep(SETTLE_SECONDS);
    double before = cpu_seconds(stats.supervisor_pid) + cpu_seconds(stats.executor_pid);
    sleep(WATCH_SECONDS);
    double after = cpu_seconds(stats.supervisor_pid) + cpu_seconds(stats.executor_pid);
    return (struct idle_cost){100 * (after - before) / WATCH_SECONDS,
                              process_mib(stats.supervisor_pid, "VmRSS:")};
}
