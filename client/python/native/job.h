/* The jobs behind futures. A job keeps a submitted run's arguments alive until the run has ended.
 *
 * One thread creates and starts a job. The thread of chipd/_futures.py ends it through
 * next_ended(), which may happen before job_start() has returned. */
#pragma once

#include "client/python/native/binding.h"

struct job {
    /* At most one of these two is set, from the submission until the end. */
    chipd_job *worker_job;
    chipd_group_job *group_job;
    /* The job holds these references until it is released. The connection is NULL after that. */
    struct connection *connection;
    PyObject *capsule; /* which owns this struct */
    PyObject *future;
    size_t binding_count; /* one for each run, and so none for a copy */
    struct binding *bindings[];
};

/* A job_submitter gives a request to the library, with the job as its user data. It sets
 * `worker_job` or `group_job`. It is called without the GIL. */
typedef chipd_status job_submitter(struct job *job, const void *request);

/* job_create() returns a job with room for so many bindings, and stores its capsule as the future's
 * `_job`. The caller must start the job or release it. */
struct job *job_create(struct connection *connection, PyObject *future, size_t binding_count);
/* job_start() submits the job, and releases it if that fails. If it returns false because of a
 * signal, the job may be in flight all the same. Afterwards, the caller must not use the job. */
bool job_start(struct job *job, job_submitter *submit, const void *request);
/* job_release() lets go of all that a job holds. The job must not be in flight. */
void job_release(struct job *job);

extern PyMethodDef job_methods[];
