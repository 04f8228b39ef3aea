/* Which jobs must wait for which. We read a job's inputs before any later job is sent, so those
 * never hold one up. */
#include "client/lib/job.h"

static bool in_place(const struct job_tensor *tensor) {
    return tensor->route == ROUTE_SHARED;
}

static bool delays_delivery(const struct job_tensor *earlier, const struct job_tensor *own) {
    return is_written(own->tag) && !in_place(own) &&
           (is_written(earlier->tag) || in_place(earlier));
}

static bool delays_beginning(const struct job_tensor *earlier, const struct job_tensor *own) {
    /* What comes from a resident tensor is delivered as soon as it is asked for. */
    if (own->route == ROUTE_RESIDENT && delays_delivery(earlier, own))
        return true;
    return is_written(earlier->tag) && (in_place(own) ? !in_place(earlier) : is_read(own->tag));
}

typedef bool rule(const struct job_tensor *earlier, const struct job_tensor *own);

static bool any_pair(const chipd_job *earlier, const chipd_job *job, rule *delays) {
    for (size_t i = 0; i < earlier->tensor_count; i++)
        for (size_t j = 0; j < job->tensor_count; j++)
            if (extents_overlap(earlier->tensors[i].extent, job->tensors[j].extent) &&
                delays(&earlier->tensors[i], &job->tensors[j]))
                return true;
    return false;
}

static bool must_wait(const chipd_job *job, rule *delays) {
    LIST_EACH(earlier, &job->worker->active, chipd_job, member) {
        if (earlier == job)
            break;
        if (extents_overlap(earlier->contested, job->touched) && earlier->stage != JOB_FREEING &&
            any_pair(earlier, job, delays))
            return true;
    }
    return false;
}

bool job_must_wait_to_begin(const chipd_job *job) {
    return must_wait(job, delays_beginning);
}

bool job_must_wait_to_deliver(const chipd_job *job) {
    return must_wait(job, delays_delivery);
}
