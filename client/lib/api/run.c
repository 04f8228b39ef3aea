/* The public calls that start runs. */
#include "client/lib/api/run.h"

#include "client/lib/api/run_plan.h"
#include "client/lib/args/args.h"
#include "client/lib/base/wait.h"
#include "client/lib/job/submit.h"
#include "core/base/sized.h"
#include "core/base/text.h"
#include "core/callable/callable.h"

/* The planner returns this if the callable has to be registered first. Looking it up beforehand
 * would cost every run a second turn of the lock. */
#define NOT_REGISTERED CHIPD_PENDING

enum run_mode {
    RUN_AND_WAIT,
    RUN_SUBMIT,
    RUN_VALIDATE,
};

struct run_spec {
    chipd_worker *worker;
    const chipd_callable *callable;
    const chipd_args *args; /* it may be NULL */
    struct job_callback callback;
    chipd_run_config config;
    uint64_t since, deadline; /* these are 0 without a timeout */
};

static chipd_status plan_run_job(chipd_job *job, const void *data) {
    static const chipd_args no_args;
    const struct run_spec *spec = data;
    struct job_plan *plan = &job->plan;
    if (spec->callable)
        plan->registration = registrations_find(&spec->worker->registrations, spec->callable);
    if (!plan->registration)
        return NOT_REGISTERED;
    job->owner.user_data = spec->config.user_data;
    job->owner.on_report = spec->config.on_report;
    job->owner.callback = spec->callback;
    plan->timeout_ms = spec->config.timeout_ms;
    plan->since = spec->since;
    plan->deadline = spec->deadline;
    TRY_IN(plan_run(plan, spec->worker, spec->args ? spec->args : &no_args, &spec->config),
           "run of %s", plan->registration->label);
    return CHIPD_OK;
}

/* register_in_time() registers the callable within what is left of the run's timeout. */
static chipd_status register_in_time(const struct run_spec *spec) {
    uint64_t timeout_ms = spec->config.timeout_ms;
    uint64_t left_ms = timeout_left_ms(timeout_ms, spec->since);
    chipd_status status = chipd_register_within(spec->worker, spec->callable, left_ms, NULL);
    if (status != CHIPD_ERR_DEADLINE || left_ms == timeout_ms)
        return status;
    /* The worker's message names only the time that was left. */
    struct text limit = TEXT_ON_STACK(32);
    text_add_duration(&limit, timeout_ms);
    return FAIL(status, "%s: compiling it: it was not done within its deadline of %s",
                callable_label(spec->callable), limit.buffer);
}

static chipd_status try_run(const struct run_spec *spec, enum run_mode mode, chipd_job **out) {
    struct job_queue *queue = &spec->worker->jobs;
    if (mode == RUN_AND_WAIT)
        return job_perform(queue, plan_run_job, spec);
    if (mode == RUN_VALIDATE)
        return job_validate(queue, plan_run_job, spec);
    enum job_audience audience = spec->callback.on_end ? JOB_INTERNAL : JOB_REPORTED;
    return job_submit(queue, plan_run_job, spec, audience, out);
}

/* start_run() completes the spec from `config`. Only RUN_SUBMIT uses `out`. */
static chipd_status start_run(struct run_spec *spec, const chipd_run_config *config,
                              enum run_mode mode, chipd_job **out) {
    TRY(SIZED_READ(chipd_run_config, &spec->config, config));
    TRY(worker_check(spec->worker));
    if (spec->config.timeout_ms) {
        spec->since = clock_now();
        spec->deadline = clock_after_ms(spec->since, spec->config.timeout_ms);
    }
    /* This loops, since another thread may unregister the callable again. */
    for (;;) {
        chipd_status status = try_run(spec, mode, out);
        if (status != NOT_REGISTERED)
            return status;
        TRY(register_in_time(spec));
    }
}

chipd_status chipd_run(chipd_worker *worker, const chipd_callable *callable, const chipd_args *args,
                       const chipd_run_config *config) {
    struct run_spec spec = {.worker = worker, .callable = callable, .args = args};
    return start_run(&spec, config, RUN_AND_WAIT, NULL);
}

chipd_status chipd_submit(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config, chipd_job **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the job");
    *out = NULL;
    struct run_spec spec = {.worker = worker, .callable = callable, .args = args};
    return start_run(&spec, config, RUN_SUBMIT, out);
}

chipd_status run_validate(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config) {
    struct run_spec spec = {.worker = worker, .callable = callable, .args = args};
    return start_run(&spec, config, RUN_VALIDATE, NULL);
}

chipd_status run_submit_with_callback(chipd_worker *worker, const chipd_callable *callable,
                                      const chipd_args *args, const chipd_run_config *config,
                                      struct job_callback callback, chipd_job **out) {
    struct run_spec spec = {
        .worker = worker, .callable = callable, .args = args, .callback = callback};
    return start_run(&spec, config, RUN_SUBMIT, out);
}
