/* The measures of how soon a tenant is served again. */
#include "bench/runner/faults.h"

#include "bench/runner/kernels.h"
#include "bench/runner/peer.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/operands/callable.h"
#include "core/base/embed.h"

#include <unistd.h>

EMBED(fault_kernels, "bench/faults.cl");

/* There are few rounds, since each costs an executor. */
#define MAX_FAULT_ROUNDS 10
#define FAR (INT64_C(1) << 44)
#define HANG_TIMEOUT_MS 200
/* These take some seconds, so the kernel ends even if the worker should fail to end it. */
#define CPU_TURNS INT64_C(3000000000)
#define GPU_TURNS INT64_C(20000000)
#define SPARE_TIMEOUT_SECONDS 10
#define SETTLE_MICROSECONDS 300000

static chipd_status run_with(chipd_worker *worker, const chipd_callable *kernel, chipd_args *args,
                             int64_t number, uint64_t timeout_ms) {
    uint32_t word = 0;
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_OUT, CHIPD_TENSOR(&word, CHIPD_U32, 1));
    chipd_args_int(args, NULL, number);
    return chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.timeout_ms = timeout_ms));
}

/* prepare_bad_kernel() returns a kernel that is compiled and cached. It is a new one each time,
 * because the worker holds back a kernel that keeps crashing. */
static chipd_callable *prepare_bad_kernel(chipd_worker *worker, const char *entry,
                                          chipd_args *args) {
    static unsigned count;
    chipd_callable *kernel =
        bench_pair(fault_kernels, format("%s-%d-%u", entry, getpid(), count++), entry);
    check(run_with(worker, kernel, args, 0, 0));
    return kernel;
}

/* await_spare() waits for a spare executor, and then for the last executor to have gone. It returns
 * false if the measure is skipped. */
static bool await_spare(struct bench *bench, chipd_worker *worker) {
    chipd_worker_stats stats = {0};
    for (double until = seconds_now() + SPARE_TIMEOUT_SECONDS;
         !stats.spare_executors && seconds_now() < until; usleep(1000))
        check(chipd_worker_status(worker, &stats, sizeof stats));
    usleep(SETTLE_MICROSECONDS);
    if (!stats.spare_executors)
        bench->skipped = "the worker keeps no spare executor";
    return stats.spare_executors;
}

/* measure_recovery() times one fault or hang in each round, right after `untimed` others. */
static void measure_recovery(struct bench *bench, bool hangs, size_t untimed) {
    chipd_worker *worker = bench_connect_to_tenant(bench, 0);
    chipd_callable *good = bench_kernel("twice");
    chipd_args *args = args_create_for_command();
    /* A private worker keeps a spare once it has needed a second executor. */
    run_small(bench->over_channel, good, args);
    int64_t argument = FAR;
    if (hangs)
        argument = bench_is_on_cpu(bench) ? CPU_TURNS : GPU_TURNS;
    for (size_t round = 0; round <= bench->rounds && round <= MAX_FAULT_ROUNDS; round++) {
        run_small(worker, good, args);
        chipd_callable *bad = prepare_bad_kernel(worker, hangs ? "linger" : "stray", args);
        double theirs = *floor_measure(bench, "fresh", 1), started = 0;
        if (!await_spare(bench, worker))
            return;
        for (size_t i = 0; i <= untimed; i++) {
            started = seconds_now() + (hangs ? 1e-3 * HANG_TIMEOUT_MS : 0);
            chipd_status status =
                run_with(worker, bad, args, argument, hangs ? HANG_TIMEOUT_MS : 0);
            bool has_crashed = status == CHIPD_ERR_RUN || status == CHIPD_ERR_EXECUTOR_DIED;
            bool is_expected = hangs ? status == CHIPD_ERR_DEADLINE : has_crashed;
            if (!is_expected)
                fail(CHIPD_ERR_RUN, "a kernel that was to fail ended with %s",
                     chipd_status_name(status));
            run_small(worker, good, args);
        }
        bench_add_round(bench, round, seconds_now() - started, theirs);
    }
}

void measure_fault(struct bench *bench) {
    measure_recovery(bench, false, 0);
}

void measure_second_fault(struct bench *bench) {
    measure_recovery(bench, false, 1);
}

void measure_hang(struct bench *bench) {
    measure_recovery(bench, true, 0);
}
