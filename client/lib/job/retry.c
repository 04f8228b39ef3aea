/* Deciding whether a job may be retried, and starting it again. */
#include "client/lib/job/retry.h"

#include "client/lib/job/stopping.h"

#define MAX_RETRIES 100

/* find_obstacle() returns why the job must not be retried, or NULL if it may be. */
static const char *find_obstacle(const chipd_job *job) {
    if (job->progress.has_run && plan_writes_in_place(&job->plan))
        return "it has written in place";
    if (job->progress.has_delivered && plan_overwrites_inputs(&job->plan))
        return "it had begun to write its inputs in place";
    if (job->plan.may_hold_addresses && job->retry.worker_knows_addresses)
        return "it may follow addresses that are now lost";
    if (job->retry.count == MAX_RETRIES)
        return "that has happened to it again and again";
    return NULL;
}

static chipd_status keep_suspicion(chipd_job *job, Chipd__Suspicion *suspicion) {
    uint8_t *trailer = arena_alloc(&job->arena, MAX_TRAILER_BYTES);
    if (!trailer)
        return FAIL_NO_MEMORY();
    job->retry.trailer = trailer;
    job->retry.trailer_size = codec_pack_trailer(suspicion, NULL, trailer);
    return CHIPD_OK;
}

void job_prepare_retry(chipd_job *job, Chipd__Suspicion *suspicion) {
    assert(job->plan.bulk_bytes);
    if (job->error.code)
        return;
    bool has_run = job->progress.has_run;
    const char *obstacle = find_obstacle(job);
    chipd_status status = FAIL(has_run ? CHIPD_ERR_DELIVERY : CHIPD_ERR_EXECUTOR_DIED,
                               "the executor died while it held the run's %s; it is not replayed, "
                               "since %s",
                               has_run ? "outputs" : "tensors", obstacle ? obstacle : "");
    bool can_retry = !obstacle;
    if (can_retry && suspicion)
        can_retry = keep_suspicion(job, suspicion) == CHIPD_OK;
    job_fail(job, status);
    job->retry.is_due = can_retry;
}

static void insert_among_unsent(chipd_job *job) {
    struct list *unsent = &job->queue->unsent;
    struct list *next = unsent->next;
    while (next != unsent && CONTAINER_OF(next, chipd_job, link)->number < job->number)
        next = next->next;
    /* Appending to a node of a circular list inserts before that node. */
    list_append(next, &job->link);
}

void job_retry(chipd_job *job) {
    assert(job->retry.is_due && job->state == JOB_FREEING);
    error_clear(&job->error);
    job->retry.is_due = false;
    job->retry.count++;
    job->progress.has_run = false;
    job->progress.held_outputs = NULL;
    job_set_state(job, JOB_CREATING);
    list_remove(&job->link);
    insert_among_unsent(job);
    job_schedule_stop(job);
}
