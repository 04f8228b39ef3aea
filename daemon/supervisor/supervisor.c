/* Creating the supervisor's parts, and passing them the signals and the ticks. */
#include "daemon/supervisor/supervisor.h"

#include "daemon/supervisor/service/lifecycle.h"
#include "daemon/supervisor/service/notify.h"
#include "daemon/supervisor/service/reload.h"
#include "daemon/supervisor/tenant/channel/bell_guard.h"

#include <fcntl.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/resource.h>

static const int handled_signals[] = {SIGINT, SIGTERM, SIGHUP};

/* No other file sees this struct. Each part gets pointers to the parts that it uses. */
struct supervisor {
    struct worker worker;
    struct spares spares;
    struct tenant_table tenants;
    struct server server;
    struct http http;
    struct lifecycle lifecycle;
    struct reloader reloader;
    struct notifier notifier;
    struct locks socket_locks;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    uv_poll_t lifeline; /* A private worker stops when its client closes this socket. */
};

static void shut_down(struct supervisor *supervisor) {
    const struct settings *settings = supervisor->worker.settings;
    notifier_close_probe(&supervisor->notifier);
    server_close(&supervisor->server);
    locks_release(&supervisor->socket_locks);
    /* A private worker's socket lies in a folder that was made for it. */
    if (settings->is_private) {
        struct endpoint endpoint = settings->endpoints.all[0];
        rmdir(dirname(endpoint.path));
    }
    uv_stop(&supervisor->worker.loop);
}

static bool on_tick(struct worker *worker, uint64_t now) {
    struct supervisor *supervisor = CONTAINER_OF(worker, struct supervisor, worker);
    bool tenants_want_tick = tenant_table_tick(&supervisor->tenants, now);
    bool lifecycle_wants_tick = lifecycle_tick(&supervisor->lifecycle, now);
    if (worker->state == WORKER_STOPPED)
        shut_down(supervisor);
    notifier_update(&supervisor->notifier);
    return tenants_want_tick || lifecycle_wants_tick;
}

static void on_idle(struct worker *worker) {
    server_trim(&CONTAINER_OF(worker, struct supervisor, worker)->server);
    malloc_trim(0);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct supervisor *supervisor = handle->data;
    const struct worker *worker = &supervisor->worker;
    if (number == SIGHUP) {
        notifier_begin_reload(&supervisor->notifier);
        reloader_reload(&supervisor->reloader, &supervisor->server.connections);
        notifier_end_reload(&supervisor->notifier);
        return;
    }
    /* A second signal ends the wait. */
    uint64_t drain_ms = worker->is_stopping ? 0 : worker->settings->drain_ms;
    struct text time = TEXT_ON_STACK(32);
    text_add_duration(&time, drain_ms);
    log_line(LOG_NOTICE, "draining", "stopping on %s; runs get %s to end",
             number == SIGINT ? "SIGINT" : "SIGTERM", time.buffer);
    lifecycle_stop(&supervisor->lifecycle, drain_ms);
}

static void on_lifeline_closed(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    uv_poll_stop(poll);
    lifecycle_stop(&CONTAINER_OF(poll, struct supervisor, lifeline)->lifecycle, 0);
}

static void prepare_process(void) {
    signal(SIGPIPE, SIG_IGN);
    /* A client takes five descriptors or more, and each callable and shared buffer takes one. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = min_u64(files.rlim_max, 1 << 16);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Fresh pages for each large message would cost more than receiving it. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    /* malloc_trim() cannot shrink the other threads' arenas from the top. */
    mallopt(M_ARENA_MAX, 1);
}

static void watch_signals(struct supervisor *supervisor) {
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_t *handle = &supervisor->signals[i];
        uv_signal_init(&supervisor->worker.loop, handle);
        handle->data = supervisor;
        uv_signal_start(handle, on_signal, handled_signals[i]);
    }
}

static chipd_status watch_lifeline(struct supervisor *supervisor) {
    if (fcntl(PRIVATE_LIFELINE_FD, F_SETFD, FD_CLOEXEC) ||
        uv_poll_init(&supervisor->worker.loop, &supervisor->lifeline, PRIVATE_LIFELINE_FD))
        return FAIL(CHIPD_ERR_ARGUMENT, PRIVATE_FLAG " is for libchipd to use");
    uv_poll_start(&supervisor->lifeline, UV_READABLE, on_lifeline_closed);
    return CHIPD_OK;
}

static chipd_status start(struct supervisor *supervisor, const struct settings *settings) {
    static const struct worker_events events = {.tick = on_tick, .idle = on_idle};
    struct worker *worker = &supervisor->worker;
    TRY(worker_init(worker, settings, &events));
    watch_signals(supervisor);
    if (settings->is_private) {
        TRY(watch_lifeline(supervisor));
        log_silence();
    } else {
        TRY(locks_take_sockets(&supervisor->socket_locks, &settings->endpoints));
    }
    TRY(bell_guard_init());
    spares_init(&supervisor->spares, worker);
    TRY(tenant_table_init(&supervisor->tenants, worker, &supervisor->spares));
    server_init(&supervisor->server, &supervisor->tenants,
                lifecycle_device_handlers(&supervisor->lifecycle));
    notifier_init(&supervisor->notifier, &supervisor->tenants.slots);
    supervisor->reloader = (struct reloader){.first = settings};
    scratch_sweep(&worker->loop, settings->cache_folder);
    lifecycle_start(&supervisor->lifecycle, &supervisor->tenants, &supervisor->server,
                    &supervisor->http);
    return CHIPD_OK;
}

chipd_status supervisor_run(const struct settings *settings) {
    /* It is static because nng's threads may still use it after this function has returned. */
    static struct supervisor supervisor;
    prepare_process();
    chipd_status status = start(&supervisor, settings);
    if (status) {
        log_line(LOG_ERR, "no_start", "%s", chipd_error());
        locks_release(&supervisor.socket_locks);
        return status;
    }
    uv_run(&supervisor.worker.loop, UV_RUN_DEFAULT);
    return supervisor.lifecycle.start_status;
}
