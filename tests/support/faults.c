#include "tests/support/faults.h"

#include <fcntl.h>
#include <signal.h>

chipd_callable *stray_kernel(const char *name) {
    return KERNEL("kernel void stray(global float *x, long far) {"
                  "    if (get_global_id(0) == 0) x[far] += 1; }",
                  .name = name);
}

chipd_callable *linger_kernel(void) {
    return KERNEL("kernel void linger(volatile global float *x, long turns) {"
                  "    for (long i = 0; i < turns && get_global_id(0) == 0; i++) x[0] = -x[0]; }",
                  .name = "linger.cl");
}

int64_t endless_turns(void) {
    return strstr(chipd_worker_inspect(worker)->device->selector, ":cpu:") ? INT64_C(1) << 50
                                                                           : 20000000;
}

chipd_callable *offender(const char *entry) {
    chipd_child children[] = {{0, "add", add_kernel()},
                              {1, "stray", stray_kernel("stray.cl")},
                              {2, "linger", linger_kernel()}};
    return composite_of("offenders.so", entry, children, COUNT_OF(children));
}

chipd_job *submit_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number,
                     const chipd_run_config *config) {
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_INOUT, x);
    chipd_args_int(args, NULL, number);
    chipd_job *job;
    ok(chipd_register(worker, callable, NULL));
    ok(chipd_submit(worker, callable, args, config, &job));
    return job;
}

chipd_status run_on(const chipd_callable *callable, const chipd_tensor *x, int64_t number) {
    return finish_job(submit_on(callable, x, number, NULL));
}

chipd_job *submit_aside(const chipd_callable *callable, int64_t number, uint64_t timeout_ms) {
    static float unread[4096];
    static size_t next;
    return submit_on(callable, FLOATS(&unread[next++ % COUNT_OF(unread)], 1), number,
                     CHIPD_RUN_CONFIG(.timeout_ms = timeout_ms));
}

chipd_job *submit_increment(const chipd_tensor *x, const chipd_tensor *y, bool gated) {
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_IN, x);
    chipd_args_tensor(args, NULL, gated ? CHIPD_INOUT : CHIPD_OUT, y);
    if (!gated)
        chipd_args_float(args, NULL, 1);
    chipd_job *job;
    ok(chipd_submit(worker, gated ? offender("waits") : add_kernel(), args, NULL, &job));
    return job;
}

void check_crashed(const char *file, int line, const char *text, chipd_status status) {
    /* A GPU reports a fault, where a CPU takes the process down. */
    bool on_cpu = strstr(chipd_worker_inspect(worker)->device->selector, ":cpu:");
    check_failure(file, line, on_cpu ? CHIPD_ERR_EXECUTOR_DIED : CHIPD_ERR_RUN, text, status);
    if (!strstr(chipd_error(), on_cpu ? "signal 11" : "the device faulted"))
        give_up(file, line, "no cause is named: %s", chipd_error());
}

void kill_executor(void) {
    chipd_worker_stats before = stats();
    require(before.executor_pid, "there is no executor");
    kill((pid_t)before.executor_pid, SIGKILL);
    eventually(stats().executor_restarts > before.executor_restarts);
}

void crash_executor(void) {
    crashed("run of stray.cl", finish_job(submit_aside(stray_kernel("stray.cl"), FAR, 0)));
}

chipd_status finish_replayed(chipd_job *job, int gate) {
    /* The replay may reach the gate before or after it is first closed, so keep opening it. */
    for (unsigned tries = 0; tries < 60000; tries++) {
        if (gate >= 0)
            close(gate);
        if (chipd_job_wait(job, 1) != CHIPD_PENDING)
            break;
        gate = open(scratch("gate"), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    }
    return finish_job(job);
}

chipd_resident *resident_of(size_t count, float first, uint32_t flags) {
    float *values = zeros(count * sizeof *values);
    fill_floats(values, count, first);
    chipd_tensor model = *FLOATS(values, count);
    model.flags = flags;
    chipd_resident *resident = resident_like(worker, &model);
    ok(chipd_copy(all_of(resident), &model));
    free(values);
    return resident;
}

void check_resident_at(const char *file, int line, const chipd_resident *resident, float first) {
    size_t count = (size_t)all_of(resident)->shape[0];
    float *values = zeros(count * sizeof *values);
    check_failure(file, line, CHIPD_OK, "", chipd_copy(FLOATS(values, count), all_of(resident)));
    check_floats_at(file, line, values, count, first);
    free(values);
}

void restart_with(const char *const *settings) {
    chipd_disconnect(worker);
    daemon_stop();
    daemon_settings = settings;
    daemon_start("driver_shim.so");
    daemon_settings = NULL;
    worker = connect_to_daemon();
}

chipd_worker *connect_as(const char *tenant) {
    chipd_worker *connected;
    ok(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_url(), .tenant = tenant), &connected));
    return connected;
}

int teardown_and_restart(void **state) {
    restart_with(NULL);
    return test_teardown(state);
}
