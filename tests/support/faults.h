/* Kernels and orchestrations that go wrong, and what tests of them have in common. */
#pragma once

#include "tests/support/worker.h"

#define FAR (INT64_C(1) << 44)
/* More floats than ride in a request. */
#define MANY 100000

enum ending {
    ENDS_WELL,
    ABORTS,
    EXITS,
    SPINS,
    SUBMITS_FOR_EVER,
    GIVES_UP,
    KILLS_ITSELF,
    PRINTS
};

/* stray(x, far) adds 1 to x[far]; linger(x, turns) takes its time. A name makes another callable.
 */
chipd_callable *stray_kernel(const char *name);
chipd_callable *linger_kernel(void);
/* Enough for ever on a CPU, and for some seconds on a GPU. */
int64_t endless_turns(void);
/* Of offenders.c. */
chipd_callable *offender(const char *entry);

/* All of these take an inout tensor and a number. `config` may be NULL. */
chipd_job *submit_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number,
                     const chipd_run_config *config);
chipd_status run_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number);
/* The same on a float that nobody looks at. */
chipd_job *submit_aside(const chipd_callable *callable, int64_t number, uint64_t timeout_ms);
/* y = x + 1; by the orchestration `waits` if `gated`. */
chipd_job *submit_increment(const chipd_tensor *x, const chipd_tensor *y, bool gated);
/* Closes a gate that was held while the executor died, and lets the replay of `job` through. */
chipd_status finish_replayed(chipd_job *job, int gate);
#define FLOATS(data, count) CHIPD_TENSOR(data, CHIPD_F32, (int64_t)(count))

/* The run has failed by its own kernel's fault, and the message holds the text. */
#define crashed(text, status) check_crashed(__FILE__, __LINE__, text, status)
void check_crashed(const char *file, int line, const char *text, chipd_status status);
/* Both return once it has gone. */
void kill_executor(void);
void crash_executor(void);

/* Holding what fill_floats() writes. */
chipd_resident *resident_of(size_t count, float first, uint32_t flags);
#define check_resident(resident, first) check_resident_at(__FILE__, __LINE__, resident, first)
void check_resident_at(const char *file, int line, const chipd_resident *resident, float first);

/* Replaces the daemon and the connection. The settings are such as "CHIPD_DEADLINE=1s". */
#define RESTART_WITH(...) restart_with((const char *[]){__VA_ARGS__, NULL})
void restart_with(const char *const *settings);
chipd_worker *connect_as(const char *tenant);
/* Has `worker` be another connection for the statement that follows. */
#define AS(other)                                                             \
    for (chipd_worker *usual_worker = worker, *once = worker = (other); once; \
         worker = usual_worker, once = NULL)
/* For a test that has restarted it. */
int teardown_and_restart(void **state);
#define ON_OWN_WORKER(name) cmocka_unit_test_setup_teardown(name, test_setup, teardown_and_restart)
