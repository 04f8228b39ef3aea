/* Which jobs must wait for which. The library reads a job's inputs before it sends any later job.
 * So those inputs hold a later job up only if the executor reads them in place, or if a retry may
 * read them again. */
#include "client/lib/job/ordering.h"

#include "client/lib/job/queue.h"
#include "core/callable/signature.h"

/* Two tensors whose extents overlap: one of an earlier job, and one of the job in question. */
struct overlap {
    const struct job_tensor *earlier, *own;
    bool earlier_may_retry;
};

/* A rule says whether an overlap makes the job in question wait. */
typedef bool overlap_rule(struct overlap);

static bool is_in_place(const struct job_tensor *tensor) {
    return tensor->route == ROUTE_SHARED;
}

/* Only a job with temporary buffers is retried by the library. */
static bool may_retry(const struct job_plan *plan) {
    return plan->bulk_bytes != 0;
}

static bool delays_delivery(struct overlap overlap) {
    if (!is_written(overlap.own->tag) || is_in_place(overlap.own))
        return false;
    return is_written(overlap.earlier->tag) || is_in_place(overlap.earlier) ||
           overlap.earlier_may_retry;
}

static bool delays_beginning(struct overlap overlap) {
    /* A chunk from a resident tensor is delivered as soon as it comes, so it cannot wait later. */
    if (overlap.own->route == ROUTE_RESIDENT && delays_delivery(overlap))
        return true;
    if (!is_written(overlap.earlier->tag))
        return false;
    /* If both are in place, the executor keeps their order. */
    if (is_in_place(overlap.own))
        return !is_in_place(overlap.earlier);
    return is_read(overlap.own->tag);
}

static bool delays_sending(struct overlap overlap) {
    return overlap.earlier_may_retry && is_in_place(overlap.own) &&
           (is_written(overlap.earlier->tag) || is_written(overlap.own->tag));
}

static bool tensors_conflict(const struct job_plan *earlier, const struct job_plan *own,
                             overlap_rule *delays) {
    const struct footprint *footprint = &earlier->footprint;
    struct extent contested = may_retry(earlier) ? footprint->touched : footprint->contested;
    if (!extents_overlap(contested, own->footprint.touched))
        return false;
    for (size_t i = 0; i < earlier->tensor_count; i++) {
        for (size_t j = 0; j < own->tensor_count; j++) {
            struct overlap overlap = {&earlier->tensors[i], &own->tensors[j], may_retry(earlier)};
            if (extents_overlap(overlap.earlier->extent, overlap.own->extent) && delays(overlap))
                return true;
        }
    }
    return false;
}

/* The executor orders the uses of a resident tensor, but a retry would come to it out of turn. */
static bool residents_conflict(const struct job_plan *earlier, const struct job_plan *own) {
    return may_retry(earlier) &&
           ((earlier->footprint.residents_written & own->footprint.residents_used) ||
            (earlier->footprint.residents_used & own->footprint.residents_written));
}

/* `reaches_residents` says whether the step in question lets the job at its resident tensors. */
static bool must_wait(const chipd_job *job, overlap_rule *delays, bool reaches_residents) {
    LIST_EACH(earlier, &job->queue->active, chipd_job, member) {
        if (earlier == job)
            break;
        if (earlier->state == JOB_FREEING && !earlier->retry.is_due)
            continue;
        if (reaches_residents && residents_conflict(&earlier->plan, &job->plan))
            return true;
        if (tensors_conflict(&earlier->plan, &job->plan, delays))
            return true;
    }
    return false;
}

bool job_must_wait_to_begin(const chipd_job *job) {
    /* A job without a main request reaches its resident tensor with its first chunk. */
    return must_wait(job, delays_beginning, !job->plan.head);
}

bool job_must_wait_to_send(const chipd_job *job) {
    bool others_may_retry = job->queue->bulk_bytes > job->plan.bulk_bytes;
    return others_may_retry && must_wait(job, delays_sending, true);
}

bool job_must_wait_to_deliver(const chipd_job *job) {
    return must_wait(job, delays_delivery, false);
}
