#include "daemon/supervisor/supervisor.h"

#include "core/base/clock.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/bell_guard.h"
#include "daemon/supervisor/connection.h"
#include "daemon/supervisor/socket_path.h"

#include <fcntl.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define LOOK_EVERY_MS 50
#define IDLE_AFTER_MS 1000

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->loop->data;
    uint64_t now = clock_now();
    /* Whatever asks for another look meanwhile starts it again. */
    uv_timer_stop(timer);
    if (supervisor->has_exited)
        return;
    bool again = spares_look(&supervisor->spares, now);
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
        again |= tenant_look(tenant, now);
    again |= lifecycle_look(supervisor, now);
    notify_state(supervisor);
    if (again && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_tick, LOOK_EVERY_MS, 0);
}

void supervisor_look_soon(struct supervisor *supervisor) {
    uv_timer_start(&supervisor->tick, on_tick, 0, 0);
}

void supervisor_exit(struct supervisor *supervisor) {
    supervisor->has_exited = true;
    notifier_close(&supervisor->notifier);
    listener_close(&supervisor->listener);
    for (size_t i = 0; i < COUNT_OF(supervisor->attach_sockets); i++)
        attach_socket_close(&supervisor->attach_sockets[i]);
    locks_release(&supervisor->socket_locks);
    if (supervisor->settings->is_private) {
        struct endpoint endpoint = supervisor->settings->endpoints.all[0];
        rmdir(dirname(endpoint.path));
    }
    uv_stop(&supervisor->loop);
}

void supervisor_conclude_start(struct supervisor *supervisor, chipd_status status) {
    supervisor->outcome = status;
    if (supervisor->settings->is_private)
        packet_reply(PRIVATE_LIFELINE_FD, status, NULL);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct supervisor *supervisor = handle->loop->data;
    if (number == SIGHUP) {
        supervisor_reload(supervisor);
        return;
    }
    uint64_t drain_ms = supervisor->lifecycle.is_final ? 0 : supervisor->settings->drain_ms;
    struct text time = TEXT_ON_STACK(32);
    text_add_duration(&time, drain_ms);
    log_line(LOG_NOTICE, "draining", "stopping on %s; runs get %s to end",
             number == SIGINT ? "SIGINT" : "SIGTERM", time.buffer);
    lifecycle_stop(supervisor, drain_ms);
}

static void on_lifeline_closed(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    uv_poll_stop(handle);
    lifecycle_stop(handle->loop->data, 0);
}

static void on_idle_timer(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->loop->data;
    if (supervisor->active) {
        supervisor->active = false;
        return;
    }
    uv_timer_stop(timer);
    listener_trim(&supervisor->listener);
    struct connection *connection;
    MAP_EACH(connection, &supervisor->connections)
        relay_trim(connection->relay);
    arena_release(&supervisor->scratch);
    malloc_trim(0);
}

void supervisor_note_activity(struct supervisor *supervisor) {
    supervisor->active = true;
    if (!uv_is_active((uv_handle_t *)&supervisor->idle_timer))
        uv_timer_start(&supervisor->idle_timer, on_idle_timer, IDLE_AFTER_MS, IDLE_AFTER_MS);
}

static chipd_status listen_locally(struct supervisor *supervisor, size_t index) {
    const struct endpoint *endpoint = &supervisor->first_settings->endpoints.all[index];
    const char *group = supervisor->settings->socket_group;
    mode_t usual = umask(0077);
    if (!group)
        umask(usual);
    /* This one first: it finds a running worker without disturbing it. */
    chipd_status status =
        attach_socket_open(&supervisor->attach_sockets[index], supervisor, endpoint);
    if (!status)
        status = listener_listen(&supervisor->listener, endpoint);
    umask(usual);
    if (status || !group)
        return status;
    TRY(socket_path_share(endpoint->attach_path, group));
    return socket_path_share(endpoint->path, group);
}

chipd_status supervisor_listen(struct supervisor *supervisor) {
    const struct settings *settings = supervisor->settings;
    TRY(listener_open(&supervisor->listener, &supervisor->loop, &connection_events));
    if (settings->credentials.key)
        TRY(listener_use_credentials(&supervisor->listener, &settings->credentials));
    for (size_t i = 0; i < settings->endpoints.count; i++) {
        const struct endpoint *endpoint = &settings->endpoints.all[i];
        TRY(endpoint->kind == ENDPOINT_LOCAL ? listen_locally(supervisor, i)
                                             : listener_listen(&supervisor->listener, endpoint));
        if (endpoint->kind == ENDPOINT_TCP)
            log_line(LOG_WARNING, "config", "warning: anyone who can reach %s can run code here",
                     supervisor->listener.doors[i].endpoint.url);
    }
    if (*supervisor->spares.unconfined)
        log_line(LOG_WARNING, "config",
                 "warning: executors are not fully confined, and other users are %s: %s",
                 settings->allow_unconfined ? "served all the same" : "refused",
                 supervisor->spares.unconfined);
    return settings->metrics.count
               ? http_listen(&supervisor->http, &supervisor->loop, settings->metrics.all)
               : CHIPD_OK;
}

static void prepare_process(void) {
    signal(SIGPIPE, SIG_IGN);
    /* A client takes five descriptors or more, and each callable and shared buffer one. */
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

static chipd_status start(struct supervisor *supervisor) {
    uv_loop_t *loop = &supervisor->loop;
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(loop, &supervisor->signals[i]);
        uv_signal_start(&supervisor->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(loop, &supervisor->idle_timer);
    uv_timer_init(loop, &supervisor->tick);
    uv_timer_init(loop, &supervisor->silence_timer);
    list_init(&supervisor->users);
    list_init(&supervisor->tenants);
    if (supervisor->settings->is_private) {
        if (fcntl(PRIVATE_LIFELINE_FD, F_SETFD, FD_CLOEXEC) ||
            uv_poll_init(loop, &supervisor->lifeline, PRIVATE_LIFELINE_FD))
            return FAIL(CHIPD_ERR_ARGUMENT, PRIVATE_FLAG " is for libchipd to use");
        uv_poll_start(&supervisor->lifeline, UV_READABLE, on_lifeline_closed);
        log_silence();
    } else {
        TRY(locks_take_sockets(&supervisor->socket_locks, &supervisor->settings->endpoints));
    }
    TRY(bell_guard_init());
    TRY(doorbells_open(&supervisor->doorbells, loop));
    scratch_sweep(loop, supervisor->settings->cache_folder);
    spares_init(&supervisor->spares, supervisor);
    lifecycle_start(supervisor);
    return CHIPD_OK;
}

chipd_status supervisor_run(const struct settings *settings) {
    static struct supervisor supervisor;
    supervisor = (struct supervisor){settings, settings, .started = clock_now(),
                                     .started_on = time(NULL), .scratch.limit = MAX_DECODED_BYTES};
    prepare_process();
    int code = uv_loop_init(&supervisor.loop);
    supervisor.loop.data = &supervisor;
    chipd_status status = code ? FAIL(CHIPD_ERR_NO_MEMORY, "cannot start: %s", uv_strerror(code))
                               : start(&supervisor);
    if (status) {
        log_line(LOG_ERR, "no_start", "%s", chipd_error());
        locks_release(&supervisor.socket_locks);
        return status;
    }
    uv_run(&supervisor.loop, UV_RUN_DEFAULT);
    return supervisor.outcome;
}
