/* A group's job: its life, and the public calls on it. The first part that fails gives the job its
 * error, and has the other parts cancelled. */
#include "client/lib/group/group_job.h"

#include "client/lib/api/run.h"
#include "client/lib/base/process.h"
#include "client/lib/base/wait.h"
#include "core/base/sized.h"

#include <string.h>

enum group_job_state {
    GROUP_JOB_SUBMITTING, /* its parts are being submitted, so they cannot be cancelled yet */
    GROUP_JOB_RUNNING,
    GROUP_JOB_CANCELLING, /* it has been handed to the canceller */
    GROUP_JOB_ENDED,
};

struct part {
    chipd_group_job *whole;
    chipd_job *job; /* NULL if it was not submitted; then no later part was either */
};

struct chipd_group_job {
    enum group_job_state state;
    chipd_group *group;
    struct list member; /* in the group's `jobs` */
    struct list link;   /* in its `to_cancel` or `completions`, or in none */
    void *user_data;
    /* Each part that has not ended holds the job, and so does a thread that goes through its parts.
     * The job ends when the last hold is dropped. */
    size_t holds;
    bool is_awaited; /* a public call is waiting for the job */
    struct member_failure failure;
    struct part parts[]; /* one for each member */
};

/* ---- These functions need the group's lock ---- */

/* set_state() is the only way to change a job's state. */
static void set_state(chipd_group_job *job, enum group_job_state state) {
    if (state == GROUP_JOB_RUNNING)
        assert(job->state == GROUP_JOB_SUBMITTING);
    else if (state == GROUP_JOB_CANCELLING)
        assert(job->state == GROUP_JOB_RUNNING);
    else
        assert(state == GROUP_JOB_ENDED &&
               (job->state == GROUP_JOB_RUNNING || job->state == GROUP_JOB_CANCELLING));
    job->state = state;
}

static void drop_hold(chipd_group_job *job) {
    chipd_group *group = job->group;
    assert(job->holds);
    job->holds--;
    if (job->holds)
        return;
    set_state(job, GROUP_JOB_ENDED);
    group->in_flight--;
    pthread_cond_broadcast(&group->changed);
    if (!job->is_awaited)
        completions_add(&group->completions, &job->link);
}

static void cancel_if_running(chipd_group_job *job) {
    if (job->state != GROUP_JOB_RUNNING)
        return;
    set_state(job, GROUP_JOB_CANCELLING);
    job->holds++;
    list_append(&job->group->to_cancel, &job->link);
    pthread_cond_signal(&job->group->canceller_wanted);
}

static void keep_if_first(struct member_failure *kept, size_t member,
                          const struct saved_error *error) {
    if (kept->error.code)
        return;
    kept->error.code = error->code;
    kept->error.message = error->message ? strdup(error->message) : NULL;
    kept->member = member;
}

static void note_failure(chipd_group_job *job, size_t member, const struct saved_error *error) {
    keep_if_first(&job->failure, member, error);
    keep_if_first(&job->group->undrained, member, error);
    cancel_if_running(job);
}

/* ---- Ending ---- */

/* on_part_end() is each part's job_callback. */
static void on_part_end(void *data, const struct saved_error *error) {
    const struct part *part = data;
    chipd_group_job *job = part->whole;
    chipd_group *group = job->group;
    pthread_mutex_lock(&group->lock);
    if (error->code)
        note_failure(job, (size_t)(part - job->parts), error);
    drop_hold(job);
    pthread_mutex_unlock(&group->lock);
}

/* await_job() blocks until the job has ended or the wait has timed out, and says whether the job
 * has ended. An interrupt cancels the job, and the wait goes on. */
static bool await_job(chipd_group_job *job, struct wait wait) {
    chipd_group *group = job->group;
    enum wait_result result = WAIT_AGAIN;
    pthread_mutex_lock(&group->lock);
    job->is_awaited = true;
    while (job->state != GROUP_JOB_ENDED && result != WAIT_TIMED_OUT) {
        result = wait_on(&wait, &group->changed, &group->lock);
        if (result == WAIT_INTERRUPTED)
            cancel_if_running(job);
    }
    job->is_awaited = false;
    bool has_ended = job->state == GROUP_JOB_ENDED;
    if (has_ended)
        completions_remove(&group->completions, &job->link);
    pthread_mutex_unlock(&group->lock);
    return has_ended;
}

static void *run_canceller(void *data) {
    chipd_group *group = data;
    pthread_mutex_lock(&group->lock);
    while (!group->must_leave) {
        chipd_group_job *job = LIST_POP(&group->to_cancel, chipd_group_job, link);
        if (!job) {
            pthread_cond_wait(&group->canceller_wanted, &group->lock);
            continue;
        }
        pthread_mutex_unlock(&group->lock);
        for (size_t i = 0; i < group->count && job->parts[i].job; i++)
            chipd_job_cancel(job->parts[i].job);
        pthread_mutex_lock(&group->lock);
        drop_hold(job);
    }
    pthread_mutex_unlock(&group->lock);
    return NULL;
}

chipd_status canceller_start(chipd_group *group) {
    return thread_start(&group->canceller, run_canceller, group);
}

void canceller_stop(chipd_group *group) {
    pthread_mutex_lock(&group->lock);
    assert(!group->in_flight);
    group->must_leave = true;
    pthread_cond_signal(&group->canceller_wanted);
    pthread_mutex_unlock(&group->lock);
    pthread_join(group->canceller, NULL);
}

void group_jobs_destroy_all(chipd_group *group) {
    LIST_EACH(job, &group->jobs, chipd_group_job, member)
        chipd_group_job_cancel(job);
    LIST_EACH(job, &group->jobs, chipd_group_job, member)
        chipd_group_job_destroy(job);
}

/* ---- Starting ---- */

/* A part that cannot be submitted fails the job, as a part that fails later does. */
static void submit_parts(chipd_group_job *job, const chipd_callable *callable,
                         const chipd_args *const *args, const chipd_run_config *config) {
    chipd_group *group = job->group;
    struct saved_error error = {0};
    size_t submitted = 0;
    for (; submitted < group->count; submitted++) {
        struct part *part = &job->parts[submitted];
        part->whole = job;
        chipd_status status = run_submit_with_callback(
            group->members[submitted], callable, args ? args[submitted] : NULL, config,
            (struct job_callback){on_part_end, part}, &part->job);
        if (status) {
            error_save(&error, status);
            break;
        }
    }
    pthread_mutex_lock(&group->lock);
    job->holds -= group->count - submitted;
    set_state(job, GROUP_JOB_RUNNING);
    if (error.code)
        note_failure(job, submitted, &error);
    if (job->failure.error.code)
        cancel_if_running(job);
    drop_hold(job);
    pthread_mutex_unlock(&group->lock);
    error_clear(&error);
}

/* submit() sends no part unless every member has the callable, and would accept its arguments. */
static chipd_status submit(chipd_group *group, const chipd_callable *callable,
                           const chipd_args *const *args, chipd_run_config config, bool is_awaited,
                           chipd_group_job **out) {
    uint64_t since = clock_now();
    TRY(chipd_group_register(group, callable, config.timeout_ms));
    config.timeout_ms = timeout_left_ms(config.timeout_ms, since);
    for (size_t i = 0; i < group->count; i++) {
        chipd_status status =
            run_validate(group->members[i], callable, args ? args[i] : NULL, &config);
        TRY(group_blame(group, i, status));
    }
    chipd_group_job *job = calloc(1, sizeof *job + group->count * sizeof *job->parts);
    if (!job)
        return FAIL_NO_MEMORY();
    *job = (chipd_group_job){.state = GROUP_JOB_SUBMITTING,
                             .group = group,
                             .user_data = config.user_data,
                             .holds = group->count + 1,
                             .is_awaited = is_awaited};
    *out = job;
    list_init(&job->link);
    pthread_mutex_lock(&group->lock);
    list_append(&group->jobs, &job->member);
    group->in_flight++;
    pthread_mutex_unlock(&group->lock);
    submit_parts(job, callable, args, &config);
    return CHIPD_OK;
}

static chipd_status read_config(const chipd_run_config *given, chipd_run_config *config) {
    TRY(SIZED_READ(chipd_run_config, config, given));
    config->size = sizeof *config;
    return CHIPD_OK;
}

chipd_status chipd_group_submit(chipd_group *group, const chipd_callable *callable,
                                const chipd_args *const *args, const chipd_run_config *config,
                                chipd_group_job **out) {
    TRY(group_check(group));
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the job");
    *out = NULL;
    chipd_run_config own;
    TRY(read_config(config, &own));
    return submit(group, callable, args, own, false, out);
}

chipd_status chipd_group_run(chipd_group *group, const chipd_callable *callable,
                             const chipd_args *const *args, const chipd_run_config *config) {
    TRY(group_check(group));
    chipd_run_config own;
    chipd_group_job *job = NULL;
    TRY(read_config(config, &own));
    TRY(submit(group, callable, args, own, true, &job));
    await_job(job, wait_interruptibly_until(NEVER));
    for (size_t i = 0; own.on_report && i < group->count && job->parts[i].job; i++)
        own.on_report(chipd_job_report(job->parts[i].job), own.user_data);
    chipd_status status = group_raise(group, &job->failure);
    chipd_group_job_destroy(job);
    return status;
}

/* ---- The calls on a job ---- */

static chipd_status check_job(const chipd_group_job *job) {
    return job ? group_check(job->group) : FAIL(CHIPD_ERR_ARGUMENT, "there is no job");
}

chipd_status chipd_group_job_wait(chipd_group_job *job, int64_t timeout_ms) {
    TRY(check_job(job));
    if (!await_job(job, wait_for_ms(timeout_ms)))
        return CHIPD_PENDING;
    return group_raise(job->group, &job->failure);
}

chipd_status chipd_group_job_cancel(chipd_group_job *job) {
    TRY(check_job(job));
    pthread_mutex_lock(&job->group->lock);
    cancel_if_running(job);
    pthread_mutex_unlock(&job->group->lock);
    return CHIPD_OK;
}

const chipd_run_report *chipd_group_job_report(const chipd_group_job *job, size_t member) {
    return job && member < job->group->count ? chipd_job_report(job->parts[member].job) : NULL;
}

void *chipd_group_job_user_data(const chipd_group_job *job) {
    return job ? job->user_data : NULL;
}

void chipd_group_job_destroy(chipd_group_job *job) {
    if (!job || fork_check())
        return;
    chipd_group *group = job->group;
    await_job(job, wait_until(NEVER));
    pthread_mutex_lock(&group->lock);
    list_remove(&job->member);
    pthread_mutex_unlock(&group->lock);
    for (size_t i = 0; i < group->count; i++)
        chipd_job_destroy(job->parts[i].job);
    error_clear(&job->failure.error);
    free(job);
}

chipd_group_job *chipd_group_next_ended(chipd_group *group) {
    if (group_check(group))
        return NULL;
    pthread_mutex_lock(&group->lock);
    chipd_group_job *job = LIST_HEAD_OF(&group->completions.jobs, chipd_group_job, link);
    if (job)
        completions_remove(&group->completions, &job->link);
    pthread_mutex_unlock(&group->lock);
    return job;
}
