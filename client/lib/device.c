/* The operator's calls that release and bind a worker's device. The worker bounds their time. */
#include "client/lib/api/worker.h"

chipd_status chipd_worker_release(chipd_worker *worker, uint64_t drain_ms) {
    Chipd__Release body = CHIPD__RELEASE__INIT;
    body.timeout_ms = drain_ms;
    return worker_tell(worker, CHIPD__REQUEST__BODY_RELEASE, &body, CHIPD_FOREVER);
}

chipd_status chipd_worker_bind(chipd_worker *worker, const char *device) {
    Chipd__Bind body = CHIPD__BIND__INIT;
    body.device = (char *)(device ? device : "");
    TRY(worker_tell(worker, CHIPD__REQUEST__BODY_BIND, &body, CHIPD_FOREVER));
    return worker_refresh_info(worker);
}
