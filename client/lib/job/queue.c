/* The lists of a job queue, and the two ends of a job's life. */
#include "client/lib/job/queue.h"

#include "core/base/clock.h"

/* Destroyed jobs are kept with their arenas, so that the next runs allocate nothing. */
#define MAX_SPARE_JOBS 1024

void job_queue_init(struct job_queue *queue, struct connection *connection,
                    struct shared_memory *shared, const chipd_worker_info *info) {
    *queue = (struct job_queue){
        .connection = connection,
        .shared = shared,
        .info = info,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .next_stop = NEVER,
        .waiters = {.changed = PTHREAD_COND_INITIALIZER, .helper_wanted = PTHREAD_COND_INITIALIZER},
    };
    list_init(&queue->active);
    list_init(&queue->ended);
    list_init(&queue->spare);
    list_init(&queue->unsent);
    list_init(&queue->finishing);
    completions_init(&queue->completions);
    list_init(&queue->free_calls);
    for (size_t i = 0; i < COUNT_OF(queue->calls); i++)
        list_append(&queue->free_calls, &queue->calls[i].link);
}

static void free_job(chipd_job *job) {
    error_clear(&job->error);
    arena_release(&job->arena);
    free(job);
}

void job_queue_release(struct job_queue *queue) {
    LIST_EACH(job, &queue->active, chipd_job, member)
        job_end(job);
    assert(!queue->bulk_bytes && !queue->callback_count);
    LIST_EACH(job, &queue->ended, chipd_job, member)
        free_job(job);
    LIST_EACH(job, &queue->spare, chipd_job, member)
        free_job(job);
    completions_release(&queue->completions);
    error_clear(&queue->loss);
    arena_release(&queue->scratch);
}

void job_queue_wake_listener(const struct job_queue *queue) {
    bell_ring(queue->connection->transport->replies->bell);
}

chipd_job *job_create(struct job_queue *queue) {
    chipd_job *job = LIST_POP(&queue->spare, chipd_job, member);
    if (job)
        queue->spare_count--;
    else
        job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    *job = (chipd_job){.state = job->state,
                       .queue = queue,
                       .arena = job->arena,
                       .plan.arena = &job->arena,
                       .report.printed = ""};
    list_init(&job->member);
    list_init(&job->link);
    job_set_state(job, JOB_PLANNING);
    return job;
}

void job_destroy(chipd_job *job) {
    struct job_queue *queue = job->queue;
    assert(list_empty(&job->link));
    job_set_state(job, JOB_SPARE);
    list_remove(&job->member);
    if (queue->spare_count == MAX_SPARE_JOBS) {
        free_job(job);
        return;
    }
    error_clear(&job->error);
    arena_reset(&job->arena);
    list_prepend(&queue->spare, &job->member);
    queue->spare_count++;
}

void job_enqueue(chipd_job *job, enum job_audience audience) {
    struct job_queue *queue = job->queue;
    const struct job_plan *plan = &job->plan;
    job_set_state(job, JOB_WAITING);
    job->owner.audience = audience;
    job->number = ++queue->last_number;
    if (job->owner.callback.on_end)
        queue->callback_count++;
    if (plan->registration)
        plan->registration->job_count++;
    for (size_t i = 0; i < plan->tensor_count; i++)
        if (plan->tensors[i].shared)
            shared_buffer_ref(plan->tensors[i].shared);
    list_append(&queue->active, &job->member);
    list_append(&queue->unsent, &job->link);
}

static void tell_owner(chipd_job *job) {
    struct job_queue *queue = job->queue;
    const struct job_owner *owner = &job->owner;
    if (owner->callback.on_end) {
        queue->callback_count--;
        owner->callback.on_end(owner->callback.data, &job->error);
    }
    if (owner->audience == JOB_DETACHED)
        job_destroy(job);
    else if (owner->audience == JOB_INTERNAL || owner->is_awaited)
        pthread_cond_broadcast(&queue->waiters.changed);
    else
        completions_add(&queue->completions, &job->link);
}

void job_end(chipd_job *job) {
    struct job_queue *queue = job->queue;
    const struct job_plan *plan = &job->plan;
    if (job->state != JOB_WAITING)
        queue->bulk_bytes -= plan->bulk_bytes;
    job_set_state(job, JOB_ENDED);
    if (plan->registration)
        plan->registration->job_count--;
    for (size_t i = 0; i < plan->tensor_count; i++)
        if (plan->tensors[i].shared)
            shared_buffer_unref(plan->tensors[i].shared);
    list_remove(&job->member);
    list_append(&queue->ended, &job->member);
    list_remove(&job->link);
    tell_owner(job);
}

void job_mark_reported(chipd_job *job) {
    assert(job->state == JOB_ENDED);
    completions_remove(&job->queue->completions, &job->link);
}
