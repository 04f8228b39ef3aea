/* A job's states, and its error. */
#include "client/lib/job/job.h"

#define TO(state) (1U << (state))
/* A job that has failed skips to JOB_FREEING. One whose connection is lost ends at once. */
#define OR_FAIL (TO(JOB_FREEING) | TO(JOB_ENDED))

static const unsigned transitions[] = {
    [JOB_SPARE] = TO(JOB_PLANNING),
    [JOB_PLANNING] = TO(JOB_WAITING) | TO(JOB_SPARE),
    [JOB_WAITING] = TO(JOB_CREATING) | TO(JOB_SENDING) | OR_FAIL,
    [JOB_CREATING] = TO(JOB_UPLOADING) | OR_FAIL,
    [JOB_UPLOADING] = TO(JOB_SENDING) | OR_FAIL,
    [JOB_SENDING] = TO(JOB_RUNNING) | OR_FAIL,
    [JOB_RUNNING] = TO(JOB_HELD) | OR_FAIL,
    [JOB_HELD] = TO(JOB_DOWNLOADING) | OR_FAIL,
    [JOB_DOWNLOADING] = TO(JOB_FREEING) | TO(JOB_ENDED),
    [JOB_FREEING] = TO(JOB_ENDED) | TO(JOB_CREATING),
    [JOB_ENDED] = TO(JOB_SPARE),
};

void job_set_state(chipd_job *job, enum job_state state) {
    assert(transitions[job->state] & TO(state));
    job->state = state;
    job->progress.next_tensor = 0;
    job->progress.next_element = 0;
}

void job_fail(chipd_job *job, chipd_status status) {
    /* The worker names the run itself, unless the run has ended before its callable was loaded. */
    bool names_run = strncmp(chipd_error(), "run of ", strlen("run of ")) == 0;
    if (job->progress.has_delivered) {
        error_prepend("its outputs arrived only in part");
        status = CHIPD_ERR_DELIVERY;
    }
    if (!names_run && job->plan.registration)
        error_prepend("run of %s", job->plan.registration->label);
    if (job->retry.is_due)
        error_clear(&job->error);
    job->retry.is_due = false;
    error_save(&job->error, status);
}

/* may_have_taken_effect() says whether the worker may have acted on the job's present attempt. */
static bool may_have_taken_effect(const chipd_job *job) {
    if (job->retry.is_due)
        return false;
    /* A copy that is all chunks takes effect with the first of them. */
    if (!job->plan.head)
        return job->state != JOB_WAITING && job->state != JOB_CREATING;
    return !job_is_unsent(job);
}

void job_fail_with_connection(chipd_job *job, chipd_status cause) {
    /* The outcome of such a job is settled. */
    if (job->state == JOB_FREEING && !job->retry.is_due)
        return;
    const struct job_plan *plan = &job->plan;
    bool has_effect = plan->registration || plan->changes_worker || plan_writes_in_place(plan);
    chipd_status status;
    if (cause == CHIPD_ERR_CANCELLED)
        status = cause;
    else if (!has_effect)
        status = CHIPD_ERR_UNREACHABLE;
    else if (!may_have_taken_effect(job))
        status = FAIL(CHIPD_ERR_UNREACHABLE, "%s, and it did not run", chipd_error());
    else if (job->progress.has_run)
        status = FAIL(CHIPD_ERR_DELIVERY, "%s, after it had run", chipd_error());
    else
        status = FAIL(CHIPD_ERR_OUTCOME_UNKNOWN, "%s; outcome unknown: it may have %s",
                      chipd_error(), plan->head ? "run" : "been copied, or a part of it");
    job_fail(job, status);
}
