/* One client of the chaos test. It checks every result, and what every failure has left. */
#include "tests/support/chaos.h"
#include "tests/support/faults.h"

#include <stdio.h>

#define DEPTH 4
#define RUNS_PER_BAD_ONE 400
#define PATIENCE_MS 120000

static struct tally *tally;
static unsigned state;

static size_t below(size_t limit) {
    return (size_t)rand_r(&state) % limit;
}

static chipd_status await(chipd_job *job) {
    chipd_status status = chipd_job_wait(job, PATIENCE_MS);
    require(status != CHIPD_PENDING, "a run is left hanging");
    chipd_job_destroy(job);
    return status;
}

static void count_in_place_failure(chipd_status status) {
    bool says_so = strstr(chipd_error(), "in place") || strstr(chipd_error(), "marked") ||
                   strstr(chipd_error(), "lost");
    require(status != CHIPD_ERR_DEADLINE && says_so, "an innocent run fails: %s", chipd_error());
    tally->in_place++;
}

/* In ordinary memory, each from the one before. These must all succeed. */
static void run_chain(size_t count) {
    static float xs[DEPTH + 1][MANY];
    chipd_job *jobs[DEPTH];
    float first = (float)below(1000);
    bool is_chained = below(2);
    fill_floats(xs[0], count, first);
    for (size_t i = 0; i < DEPTH; i++)
        jobs[i] = submit_increment(FLOATS(xs[is_chained ? i : 0], count), FLOATS(xs[i + 1], count),
                                   false);
    for (size_t i = 0; i < DEPTH; i++) {
        ok(await(jobs[i]));
        check_floats(xs[i + 1], count, first + (float)(is_chained ? i + 1 : 1));
    }
    tally->checked += DEPTH;
}

static void run_graph(void) {
    float x[8];
    fill_floats(x, 8, 1);
    ok(await(submit_on(offender("strays"), FLOATS(x, 8), -1, NULL)));
    check_floats(x, 8, 41);
    tally->checked++;
}

/* Each run adds 1 in place, so one that was applied twice, or lost, shows in the sum. */
static void count_up(const chipd_tensor *counter, float *sum) {
    chipd_job *jobs[DEPTH];
    for (size_t i = 0; i < DEPTH; i++)
        jobs[i] = submit_on(stray_kernel("counts.cl"), counter, 0, NULL);
    size_t failures = 0;
    for (size_t i = 0; i < DEPTH; i++) {
        chipd_status status = await(jobs[i]);
        require(status || !failures, "a run has read what a failed one was writing");
        if (status)
            count_in_place_failure(status);
        failures += status != CHIPD_OK;
    }
    *sum += (float)(DEPTH - failures);
    float got = 0;
    chipd_status status = failures ? CHIPD_OK : chipd_copy(FLOATS(&got, 1), counter);
    if (status)
        count_in_place_failure(status);
    if (!failures && !status) {
        require(got == *sum, "the counter is %g after %g runs", got, *sum);
        tally->checked += DEPTH;
        return;
    }
    ok(chipd_copy(counter, FLOATS(sum, 1)));
    if (!counter->resident)
        ok(chipd_clear_mark(worker, counter));
}

static void run_bad_one(void) {
    static float x[MANY];
    size_t count = below(4) ? 4 : MANY, kind = below(8);
    fill_floats(x, count, 7);
    const chipd_run_config *brief = CHIPD_RUN_CONFIG(.timeout_ms = 50);
    chipd_status status =
        await(kind < 4    ? submit_on(stray_kernel("stray.cl"), FLOATS(x, count), FAR, NULL)
              : kind == 4 ? submit_on(offender("strays"), FLOATS(x, count), 9, NULL)
              : kind == 5 ? submit_on(offender("ends"), FLOATS(x, count), ABORTS, NULL)
              : kind == 6 ? submit_on(offender("ends"), FLOATS(x, count), SPINS, brief)
                          : submit_on(linger_kernel(), FLOATS(x, count), endless_turns(), brief));
    require(kind < 6 ? status == CHIPD_ERR_EXECUTOR_DIED || status == CHIPD_ERR_RUN
                     : status == CHIPD_ERR_DEADLINE,
            "bad run %zu ends with %s: %s", kind, chipd_status_name(status), chipd_error());
    check_floats(x, count, 7);
    tally->bad++;
}

int chaos_client(const char *socket, struct tally *shared, unsigned number, unsigned seed) {
    tally = shared;
    state = seed;
    ok(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = socket, .tenant = number % 2 ? "odd" : "even",
                                           .transport = number % 8 < 2 ? CHIPD_TRANSPORT_NNG
                                                                       : CHIPD_TRANSPORT_CHANNEL),
                     &worker));
    ok(chipd_args_create(&args));
    float sums[3] = {0};
    chipd_tensor counters[] = {*FLOATS(memory_for_test(sizeof(float), true), 1),
                               *all_of(resident_of(1, 0, CHIPD_DURABLE)),
                               *all_of(resident_of(1, 0, 0))};
    while (!tally->must_stop) {
        size_t choice = below(100);
        if (!below(RUNS_PER_BAD_ONE / DEPTH))
            run_bad_one();
        else if (choice < 30)
            count_up(&counters[choice % 3], &sums[choice % 3]);
        else if (choice < 32)
            run_graph();
        else
            run_chain(choice < 35 ? MANY : 1 + below(500));
    }
    return test_teardown(NULL);
}
