/* The public calls that tell the supervisor to do something: cancel, reset, release and bind. */
#include "client/lib/api/connect.h"
#include "client/lib/api/worker.h"

chipd_status chipd_worker_cancel(chipd_worker *worker) {
    TRY(worker_check(worker));
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    return connection_tell(&worker->connection, CHIPD__REQUEST__BODY_CANCEL, &body);
}

chipd_status chipd_worker_cancel_all(chipd_worker *worker) {
    TRY(worker_check(worker));
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.all_tenants = true;
    return connection_tell(&worker->connection, CHIPD__REQUEST__BODY_CANCEL, &body);
}

chipd_status chipd_worker_reset(chipd_worker *worker) {
    TRY(worker_check(worker));
    Chipd__Empty body = CHIPD__EMPTY__INIT;
    return connection_tell(&worker->connection, CHIPD__REQUEST__BODY_RESET, &body);
}

/* Releasing and binding a device may take long. The worker bounds their time itself. */

chipd_status chipd_worker_release(chipd_worker *worker, uint64_t drain_ms) {
    TRY(worker_check(worker));
    Chipd__Release body = CHIPD__RELEASE__INIT;
    body.timeout_ms = drain_ms;
    return connection_tell_within(&worker->connection, CHIPD__REQUEST__BODY_RELEASE, &body,
                                  CHIPD_FOREVER);
}

chipd_status chipd_worker_bind(chipd_worker *worker, const char *device) {
    TRY(worker_check(worker));
    Chipd__Bind body = CHIPD__BIND__INIT;
    body.device = (char *)(device ? device : "");
    TRY(connection_tell_within(&worker->connection, CHIPD__REQUEST__BODY_BIND, &body,
                               CHIPD_FOREVER));
    return worker_refresh_info(worker);
}
