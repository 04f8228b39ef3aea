/* Which jobs must wait for which. We read a job's inputs before any later job is sent, so those
 * hold one up only if the job has large tensors, and so may have to start over. */
#include "client/lib/job/job.h"

static bool in_place(const struct job_tensor *tensor) {
    return tensor->route == ROUTE_SHARED;
}

struct pair {
    const struct job_tensor *earlier, *own;
    bool may_start_over; /* the earlier one's job */
};

static bool delays_delivery(struct pair pair) {
    return is_written(pair.own->tag) && !in_place(pair.own) &&
           (is_written(pair.earlier->tag) || in_place(pair.earlier) || pair.may_start_over);
}

static bool delays_beginning(struct pair pair) {
    /* What comes from a resident tensor is delivered as soon as it is asked for. */
    if (pair.own->route == ROUTE_RESIDENT && delays_delivery(pair))
        return true;
    return is_written(pair.earlier->tag) &&
           (in_place(pair.own) ? !in_place(pair.earlier) : is_read(pair.own->tag));
}

static bool delays_sending(struct pair pair) {
    return pair.may_start_over && in_place(pair.own) &&
           (is_written(pair.earlier->tag) || is_written(pair.own->tag));
}

typedef bool rule(struct pair);

static bool any_pair(const chipd_job *earlier, const chipd_job *job, rule *delays) {
    for (size_t i = 0; i < earlier->tensor_count; i++)
        for (size_t j = 0; j < job->tensor_count; j++)
            if (extents_overlap(earlier->tensors[i].extent, job->tensors[j].extent) &&
                delays((struct pair){&earlier->tensors[i], &job->tensors[j], earlier->bulk_bytes}))
                return true;
    return false;
}

static bool contest_a_resident(const chipd_job *earlier, const chipd_job *job) {
    return earlier->bulk_bytes && (earlier->residents_written & job->residents_used ||
                                   earlier->residents_used & job->residents_written);
}

static bool must_wait(const chipd_job *job, rule *delays, bool reaches_residents) {
    LIST_EACH(earlier, &job->worker->active, chipd_job, member) {
        if (earlier == job)
            break;
        if (earlier->stage == JOB_FREEING && !earlier->must_start_over)
            continue;
        struct extent contested = earlier->bulk_bytes ? earlier->touched : earlier->contested;
        if ((reaches_residents && contest_a_resident(earlier, job)) ||
            (extents_overlap(contested, job->touched) && any_pair(earlier, job, delays)))
            return true;
    }
    return false;
}

bool job_must_wait_to_begin(const chipd_job *job) {
    return must_wait(job, delays_beginning, !job->head);
}

bool job_must_wait_to_send(const chipd_job *job) {
    return job->worker->bulk_bytes > job->bulk_bytes && must_wait(job, delays_sending, true);
}

bool job_must_wait_to_deliver(const chipd_job *job) {
    return must_wait(job, delays_delivery, false);
}
