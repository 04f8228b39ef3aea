/* Kernels and orchestrations that go wrong, and what tests of them have in common. */
#pragma once

#include "tests/support/worker.h"

/* An index that lies outside any device's memory. */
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

/* stray_kernel() returns stray(x, far), which adds 1 to x[far]. Each name makes another callable.
 */
chipd_callable *stray_kernel(const char *name);
/* linger_kernel() returns linger(x, turns), which loops so many times. */
chipd_callable *linger_kernel(void);
/* endless_turns() returns enough turns to last for ever on a CPU, and some seconds on a GPU. */
int64_t endless_turns(void);
/* offender() returns a composite of offenders.c. */
chipd_callable *offender(const char *entry);

/* submit_on() submits a callable that takes an inout tensor and a number. `config` may be NULL. */
chipd_job *submit_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number,
                     const chipd_run_config *config);
/* run_on() does submit_on(), and waits. */
chipd_status run_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number);
/* submit_aside() does submit_on() with a float that nobody looks at. */
chipd_job *submit_aside(const chipd_callable *callable, int64_t number, uint64_t timeout_ms);
/* submit_increment() submits y = x + 1. If `gated`, the orchestration `waits` does that, after the
 * gate. */
chipd_job *submit_increment(const chipd_tensor *x, const chipd_tensor *y, bool gated);
/* finish_replayed() closes a gate that was held while the executor died, lets the job's retry
 * through, and waits for it. */
chipd_status finish_replayed(chipd_job *job, int gate);
#define FLOATS(data, count) CHIPD_TENSOR(data, CHIPD_F32, (int64_t)(count))

/* crashed() requires a run to have failed by its own kernel's fault, with a message that holds the
 * text. */
#define crashed(text, status) check_crashed(__FILE__, __LINE__, text, status)
void check_crashed(const char *file, int line, const char *text, chipd_status status);
/* kill_executor() sends the executor SIGKILL, and returns once it has gone. */
void kill_executor(void);
/* crash_executor() runs a kernel that faults, and returns once the executor has gone. */
void crash_executor(void);

/* resident_of() returns a resident tensor that holds what fill_floats() writes. */
chipd_resident *resident_of(size_t count, float first, uint32_t flags);
/* check_resident() requires a resident tensor to hold what fill_floats() writes. */
#define check_resident(resident, first) check_resident_at(__FILE__, __LINE__, resident, first)
void check_resident_at(const char *file, int line, const chipd_resident *resident, float first);

/* RESTART_WITH() replaces the daemon and the connection. A setting is such as "CHIPD_DEADLINE=1s".
 */
#define RESTART_WITH(...) restart_with((const char *[]){__VA_ARGS__, NULL})
void restart_with(const char *const *settings);
/* connect_as() returns a new connection to the tenant, which the caller disconnects. */
chipd_worker *connect_as(const char *tenant);
/* AS() has `worker` be another connection for the statement that follows. */
#define AS(other)                                                             \
    for (chipd_worker *usual_worker = worker, *once = worker = (other); once; \
         worker = usual_worker, once = NULL)
/* teardown_and_restart() is the teardown of a test that has restarted the daemon. */
int teardown_and_restart(void **state);
/* ON_OWN_WORKER() is like ON_WORKER(), for a test that restarts the daemon. */
#define ON_OWN_WORKER(name) cmocka_unit_test_setup_teardown(name, test_setup, teardown_and_restart)
