/* A group's job: its life, and the public calls on it. */
#include "client/lib/group/group.h"
#include "client/lib/base/wait.h"
#include "core/base/clock.h"
#include "core/base/sized.h"

struct chipd_group_job {
    chipd_group *group;
    struct list member, queue; /* in `jobs`; in `doomed` or `unreported` */
    void *user_data;
    /* Its parts that have not ended, and whoever is going through `parts`. It ends with the last.
     */
    size_t holds;
    bool is_whole; /* no more parts will come */
    bool is_doomed, awaited;
    struct member_failure failure;
    chipd_job *parts[];
};

/* ---- Under the group's lock ---- */

static void let_go(chipd_group_job *job) {
    chipd_group *group = job->group;
    if (--job->holds)
        return;
    group->in_flight--;
    pthread_cond_broadcast(&group->changed);
    if (job->awaited)
        return;
    if (list_empty(&group->unreported) && group->event_fd >= 0)
        bell_ring(group->event_fd);
    list_append(&group->unreported, &job->queue);
}

static void mark_reported(chipd_group_job *job) {
    chipd_group *group = job->group;
    if (list_empty(&job->queue))
        return;
    list_remove(&job->queue);
    if (list_empty(&group->unreported) && group->event_fd >= 0)
        bell_clear(group->event_fd);
}

static void doom(chipd_group_job *job) {
    if (job->is_doomed || !job->is_whole || !job->holds)
        return;
    job->is_doomed = true;
    job->holds++;
    list_append(&job->group->doomed, &job->queue);
    pthread_cond_signal(&job->group->canceller_wanted);
}

static void keep_if_first(struct member_failure *kept, size_t member,
                          const struct saved_error *error) {
    if (!kept->error.code)
        *kept = (struct member_failure){
            {error->code, error->message ? strdup(error->message) : NULL}, member};
}

static void note_failure(chipd_group_job *job, size_t member, const struct saved_error *error) {
    keep_if_first(&job->failure, member, error);
    keep_if_first(&job->group->undrained, member, error);
    doom(job);
}

/* False if the time is up. */
static bool await(chipd_group_job *job, uint64_t deadline) {
    while (job->holds && condition_wait_until(&job->group->changed, &job->group->lock, deadline))
        continue;
    if (!job->holds)
        mark_reported(job);
    return !job->holds;
}

/* ---- Ending ---- */

void group_note_end(const chipd_job *part) {
    chipd_group_job *job = part->whole;
    chipd_group *group = job->group;
    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; part->error.code && i < group->count; i++)
        if (group->members[i] == part->worker)
            note_failure(job, i, &part->error);
    let_go(job);
    pthread_mutex_unlock(&group->lock);
}

void *group_cancel_doomed(void *data) {
    chipd_group *group = data;
    pthread_mutex_lock(&group->lock);
    while (!group->leaving) {
        chipd_group_job *job = LIST_POP(&group->doomed, chipd_group_job, queue);
        if (!job) {
            pthread_cond_wait(&group->canceller_wanted, &group->lock);
            continue;
        }
        pthread_mutex_unlock(&group->lock);
        for (size_t i = 0; i < group->count && job->parts[i]; i++)
            chipd_job_cancel(job->parts[i]);
        pthread_mutex_lock(&group->lock);
        let_go(job);
    }
    pthread_mutex_unlock(&group->lock);
    return NULL;
}

void group_release_jobs(chipd_group *group) {
    LIST_EACH(job, &group->jobs, chipd_group_job, member)
        chipd_group_job_cancel(job);
    LIST_EACH(job, &group->jobs, chipd_group_job, member)
        chipd_group_job_destroy(job);
}

/* ---- Starting ---- */

/* A part that cannot be sent fails the job, as any other does. */
static void send_parts(chipd_group_job *job, const chipd_callable *callable,
                       const chipd_args *const *args, const chipd_run_config *config) {
    chipd_group *group = job->group;
    struct saved_error error = {0};
    size_t sent = 0;
    while (sent < group->count &&
           !error_save(&error,
                       run_submit_part(group->members[sent], callable, args ? args[sent] : NULL,
                                       config, job, &job->parts[sent])))
        sent++;
    pthread_mutex_lock(&group->lock);
    job->holds -= group->count - sent;
    job->is_whole = true;
    if (error.code)
        note_failure(job, sent, &error);
    if (job->failure.error.code)
        doom(job);
    let_go(job);
    pthread_mutex_unlock(&group->lock);
    error_clear(&error);
}

static chipd_status submit(chipd_group *group, const chipd_callable *callable,
                           const chipd_args *const *args, chipd_run_config config, bool awaited,
                           chipd_group_job **out) {
    uint64_t since = clock_now();
    TRY(chipd_group_register(group, callable, config.timeout_ms));
    if (config.timeout_ms)
        config.timeout_ms -= min_u64((clock_now() - since) / NS_PER_MS, config.timeout_ms - 1);
    for (size_t i = 0; i < group->count; i++)
        TRY(group_name_member(
            group, i, run_rehearse(group->members[i], callable, args ? args[i] : NULL, &config)));
    chipd_group_job *job = *out = calloc(1, sizeof *job + group->count * sizeof(void *));
    if (!job)
        return FAIL_NO_MEMORY();
    *job = (chipd_group_job){group, .user_data = config.user_data, .holds = group->count + 1,
                             .awaited = awaited};
    list_init(&job->queue);
    pthread_mutex_lock(&group->lock);
    list_append(&group->jobs, &job->member);
    group->in_flight++;
    pthread_mutex_unlock(&group->lock);
    send_parts(job, callable, args, &config);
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
    pthread_mutex_lock(&group->lock);
    while (!await(job, interrupt_next_look())) {
        pthread_mutex_unlock(&group->lock);
        if (interrupt_has_come())
            chipd_group_job_cancel(job);
        pthread_mutex_lock(&group->lock);
    }
    pthread_mutex_unlock(&group->lock);
    for (size_t i = 0; own.on_report && i < group->count && job->parts[i]; i++)
        own.on_report(chipd_job_report(job->parts[i]), own.user_data);
    chipd_status status = group_blame(group, &job->failure);
    chipd_group_job_destroy(job);
    return status;
}

/* ---- The calls on a job ---- */

static chipd_status check(const chipd_group_job *job) {
    return job ? group_check(job->group) : FAIL(CHIPD_ERR_ARGUMENT, "there is no job");
}

static bool wait_for(chipd_group_job *job, uint64_t deadline) {
    pthread_mutex_lock(&job->group->lock);
    job->awaited = true;
    bool has_ended = await(job, deadline);
    job->awaited = false;
    pthread_mutex_unlock(&job->group->lock);
    return has_ended;
}

chipd_status chipd_group_job_wait(chipd_group_job *job, int64_t timeout_ms) {
    TRY(check(job));
    return wait_for(job, deadline_of_wait(timeout_ms)) ? group_blame(job->group, &job->failure)
                                                       : CHIPD_PENDING;
}

chipd_status chipd_group_job_cancel(chipd_group_job *job) {
    TRY(check(job));
    pthread_mutex_lock(&job->group->lock);
    doom(job);
    pthread_mutex_unlock(&job->group->lock);
    return CHIPD_OK;
}

const chipd_run_report *chipd_group_job_report(const chipd_group_job *job, size_t member) {
    return job && member < job->group->count ? chipd_job_report(job->parts[member]) : NULL;
}

void *chipd_group_job_user_data(const chipd_group_job *job) {
    return job ? job->user_data : NULL;
}

void chipd_group_job_destroy(chipd_group_job *job) {
    if (!job || link_check_process())
        return;
    chipd_group *group = job->group;
    wait_for(job, NEVER);
    pthread_mutex_lock(&group->lock);
    list_remove(&job->member);
    pthread_mutex_unlock(&group->lock);
    for (size_t i = 0; i < group->count; i++)
        chipd_job_destroy(job->parts[i]);
    error_clear(&job->failure.error);
    free(job);
}

chipd_group_job *chipd_group_next_ended(chipd_group *group) {
    if (group_check(group))
        return NULL;
    pthread_mutex_lock(&group->lock);
    chipd_group_job *job = LIST_HEAD_OF(&group->unreported, chipd_group_job, queue);
    if (job)
        mark_reported(job);
    pthread_mutex_unlock(&group->lock);
    return job;
}
