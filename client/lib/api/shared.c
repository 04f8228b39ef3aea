/* The public calls on shared buffers. */
#include "client/lib/api/worker.h"

chipd_status chipd_shared_alloc(chipd_worker *worker, size_t bytes, void **out) {
    TRY(worker_check(worker));
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the buffer");
    *out = NULL;
    return shared_memory_alloc(&worker->shared, bytes, out);
}

chipd_status chipd_shared_free(chipd_worker *worker, void *buffer) {
    if (!buffer)
        return CHIPD_OK;
    TRY(worker_check(worker));
    pthread_mutex_lock(&worker->jobs.lock);
    chipd_status status = shared_memory_free(&worker->shared, buffer);
    pthread_mutex_unlock(&worker->jobs.lock);
    return status;
}

chipd_status chipd_shared_keep(chipd_worker *worker, void *buffer) {
    TRY(worker_check(worker));
    pthread_mutex_lock(&worker->jobs.lock);
    chipd_status status = shared_memory_keep(&worker->shared, buffer);
    pthread_mutex_unlock(&worker->jobs.lock);
    return status;
}
