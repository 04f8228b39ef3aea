/* The measures that go through libchipd. bench/floor/device.c does the same work. */
#include "bench/runner/runs.h"

#include "bench/runner/kernels.h"
#include "bench/runner/peer.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/operands/callable.h"

/* Each turn starts with runs that are not counted, since the other side's turn has left it cold. */
#define TURN_RUNS 200
#define WARMING_RUNS 50
#define PIPELINE_DEPTH 128
#define DUPLEX_DEPTH 4
/* peers.py has the same number. */
#define DASK_BLOCKS 500

/* measure_small() times small runs on the connection, beside the peer's `work`. `peer` is NULL for
 * the usual floor. */
static void measure_small(struct bench *bench, chipd_worker *worker, struct peer *peer,
                          const char *work) {
    chipd_callable *kernel = bench_kernel("twice");
    chipd_args *args = args_create_for_command();
    struct small *small = allocate(sizeof *small);
    bind_small(args, small);
    for (size_t round = 0; round < bench->rounds; round++) {
        const double *device = peer ? peer_measure(peer, work, WARMING_RUNS + TURN_RUNS)
                                    : floor_measure(bench, work, WARMING_RUNS + TURN_RUNS);
        const double *trip = worker == bench->over_nng
                                 ? floor_measure(bench, "trip", WARMING_RUNS + TURN_RUNS)
                                 : NULL;
        for (size_t i = 0; i < WARMING_RUNS + TURN_RUNS; i++) {
            fill_small(small);
            double started = seconds_now();
            check(chipd_run(worker, kernel, args, NULL));
            double seconds = seconds_now() - started;
            check_small(small);
            if (i < WARMING_RUNS)
                continue;
            bench_add_samples(bench, seconds, device[i] + (trip ? trip[i] : 0));
        }
    }
}

void measure_local(struct bench *bench) {
    measure_small(bench, bench->over_channel, NULL, "small");
}

void measure_local_mapped(struct bench *bench) {
    measure_small(bench, bench->over_channel, NULL, "mapped");
}

void measure_local_cupy(struct bench *bench) {
    if (gpu_peer(bench, "cupy"))
        measure_small(bench, bench->over_channel, gpu_peer(bench, "cupy"), "small");
}

void measure_local_torch(struct bench *bench) {
    if (gpu_peer(bench, "torch"))
        measure_small(bench, bench->over_channel, gpu_peer(bench, "torch"), "small");
}

void measure_python(struct bench *bench) {
    struct peer *python = python_peer(bench, "chipd");
    if (!python)
        return;
    measure_small(bench, bench->over_channel, python, "small");
    struct samples from_c = bench->ours;
    bench->ours = bench->theirs;
    bench->theirs = from_c;
}

void measure_python_cupy(struct bench *bench) {
    struct peer *cupy = gpu_peer(bench, "cupy");
    struct peer *python = cupy ? python_peer(bench, "chipd") : NULL;
    for (size_t round = 0; python && round < bench->rounds; round++) {
        const double *theirs = peer_measure(cupy, "small", WARMING_RUNS + TURN_RUNS);
        const double *ours = peer_measure(python, "small", WARMING_RUNS + TURN_RUNS);
        for (size_t i = WARMING_RUNS; i < WARMING_RUNS + TURN_RUNS; i++)
            bench_add_samples(bench, ours[i], theirs[i]);
    }
}

void measure_dask(struct bench *bench) {
    struct peer *dask = python_peer(bench, "chipd.dask");
    for (size_t round = 0; dask && round <= bench->rounds; round++) {
        double theirs = *peer_measure(dask, "numpy", 1);
        bench_add_round(bench, round, *peer_measure(dask, "chipd", 1) / DASK_BLOCKS,
                        theirs / DASK_BLOCKS);
    }
    if (dask)
        peer_stop(dask);
}

void measure_over_nng(struct bench *bench) {
    measure_small(bench, bench->over_nng, NULL, "small");
}

/* run_pipeline() keeps PIPELINE_DEPTH runs in flight, and returns the seconds of one. */
static double run_pipeline(chipd_worker *worker, const chipd_callable *kernel, chipd_args *args,
                           struct small *smalls) {
    chipd_job *jobs[PIPELINE_DEPTH] = {0};
    for (size_t i = 0; i < PIPELINED_RUNS; i++)
        fill_small(&smalls[i]);
    double started = seconds_now();
    for (size_t i = 0; i < PIPELINED_RUNS + PIPELINE_DEPTH; i++) {
        chipd_job **job = &jobs[i % PIPELINE_DEPTH];
        if (i >= PIPELINE_DEPTH) {
            check(chipd_job_wait(*job, CHIPD_FOREVER));
            chipd_job_destroy(*job);
        }
        if (i < PIPELINED_RUNS) {
            bind_small(args, &smalls[i]);
            check(chipd_submit(worker, kernel, args, NULL, job));
        }
    }
    double seconds = seconds_now() - started;
    for (size_t i = 0; i < PIPELINED_RUNS; i++)
        check_small(&smalls[i]);
    return seconds / PIPELINED_RUNS;
}

void measure_pipelined(struct bench *bench) {
    chipd_callable *kernel = bench_kernel("twice");
    chipd_args *args = args_create_for_command();
    struct small *smalls = allocate(PIPELINED_RUNS * sizeof *smalls);
    for (size_t round = 0; round <= bench->rounds; round++) {
        double theirs = *floor_measure(bench, "pipelined", 1);
        bench_add_round(bench, round, run_pipeline(bench->over_channel, kernel, args, smalls),
                        theirs);
    }
}

void measure_large(struct bench *bench, chipd_worker *worker, uint32_t *words, struct peer *floor,
                   const char *work) {
    size_t count = bench->large_bytes / sizeof *words;
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)i;
    chipd_callable *kernel = bench_kernel("touch");
    chipd_args *args = args_create_for_command();
    chipd_args_tensor(args, "words", CHIPD_INOUT, CHIPD_TENSOR(words, CHIPD_U32, (int64_t)count));
    const chipd_run_config *config =
        CHIPD_RUN_CONFIG(.launch = {CHIPD_GRID(count / WORDS_PER_TOUCH)});
    for (size_t round = 0; round <= bench->rounds; round++) {
        double theirs = floor ? *peer_measure(floor, work, 1) : *floor_measure(bench, work, 1);
        double started = seconds_now();
        check(chipd_run(worker, kernel, args, config));
        bench_add_round(bench, round, seconds_now() - started, theirs);
        for (size_t i = 0; i < count; i += WORDS_PER_TOUCH)
            check_word(words[i], (uint32_t)(i + round + 1));
    }
    for (size_t i = 0; i < count; i++)
        if (i % WORDS_PER_TOUCH)
            check_word(words[i], (uint32_t)i);
}

void measure_shared(struct bench *bench) {
    void *words;
    check(chipd_shared_alloc(bench->over_channel, bench->large_bytes, &words));
    measure_large(bench, bench->over_channel, words, NULL, "pinned");
    check(chipd_shared_free(bench->over_channel, words));
}

/* run_duplex() gives each pair of buffers to its next run when its last run has come back. It
 * returns the seconds of one run. */
static double run_duplex(chipd_worker *worker, uint32_t *words, size_t count) {
    const chipd_callable *kernel = bench_kernel("twice");
    chipd_args *args = args_create_for_command();
    chipd_job *jobs[DUPLEX_DEPTH];
    double started = seconds_now();
    for (size_t i = 0; i < DUPLEX_RUNS + DUPLEX_DEPTH; i++) {
        uint32_t *in = words + 2 * count * (i % DUPLEX_DEPTH), *out = in + count;
        chipd_job **job = &jobs[i % DUPLEX_DEPTH];
        if (i >= DUPLEX_DEPTH) {
            check(chipd_job_wait(*job, CHIPD_FOREVER));
            chipd_job_destroy(*job);
            check_word(out[0], 2 * in[0] + 1);
            check_word(out[count - 1], 2 * in[count - 1] + 1);
        }
        if (i >= DUPLEX_RUNS)
            continue;
        in[0]++;
        in[count - 1] = in[0];
        chipd_args_tensor(args, "in", CHIPD_IN, CHIPD_TENSOR(in, CHIPD_U32, (int64_t)count));
        chipd_args_tensor(args, "out", CHIPD_OUT, CHIPD_TENSOR(out, CHIPD_U32, (int64_t)count));
        check(chipd_submit(worker, kernel, args, NULL, job));
    }
    return (seconds_now() - started) / DUPLEX_RUNS;
}

void measure_duplex(struct bench *bench) {
    bench->bytes_each_way = duplex_bytes(bench->large_bytes);
    size_t count = bench->bytes_each_way / sizeof(uint32_t);
    uint32_t *words;
    check(chipd_shared_alloc(bench->over_channel, 2 * bench->bytes_each_way * DUPLEX_DEPTH,
                             (void **)&words));
    for (size_t i = 0; i < 2 * count * DUPLEX_DEPTH; i++)
        words[i] = (uint32_t)i;
    for (size_t round = 0; round <= bench->rounds; round++) {
        double theirs = *floor_measure(bench, "duplex", 1);
        bench_add_round(bench, round, run_duplex(bench->over_channel, words, count), theirs);
    }
    for (size_t i = 0; i < count; i++)
        check_word(words[count + i], 2 * words[i] + 1);
    check(chipd_shared_free(bench->over_channel, words));
}

void measure_stream(struct bench *bench) {
    measure_large(bench, bench->over_nng, allocate(bench->large_bytes), NULL, "stream");
}
