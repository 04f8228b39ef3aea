#include "daemon/supervisor/supervisor.h"

#include "core/clock.h"
#include "daemon/log.h"
#include "daemon/supervisor/bell_guard.h"
#include "daemon/supervisor/connection.h"

#include <fcntl.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/resource.h>

#define LOOK_EVERY_MS 50
#define IDLE_AFTER_MS 1000

static void tell_private_client(const struct supervisor *supervisor, chipd_status status) {
    if (supervisor->settings->is_private)
        packet_reply(PRIVATE_LIFELINE_FD, status, NULL);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->loop->data;
    uint64_t now = clock_now();
    /* Whatever asks for another look meanwhile starts it again. */
    uv_timer_stop(timer);
    if (supervisor->stopping)
        return;
    bool again = spares_look(&supervisor->spares, now);
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
        again |= tenant_look(tenant, now);
    if (again && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_tick, LOOK_EVERY_MS, 0);
}

void supervisor_look_soon(struct supervisor *supervisor) {
    uv_timer_start(&supervisor->tick, on_tick, 0, 0);
}

static void stop(struct supervisor *supervisor) {
    if (supervisor->stopping)
        return;
    supervisor->stopping = true;
    listener_close(&supervisor->listener);
    for (size_t i = 0; i < supervisor->settings->endpoint_count; i++)
        attach_socket_close(&supervisor->attach_sockets[i]);
    if (supervisor->settings->is_private) {
        struct endpoint endpoint = supervisor->settings->endpoints[0];
        rmdir(dirname(endpoint.path));
    }
    processes_stop_loop(&supervisor->loop);
}

static void fail_to_start(struct supervisor *supervisor, chipd_status status) {
    supervisor->outcome = status;
    log_line("%s", chipd_error());
    tell_private_client(supervisor, status);
    stop(supervisor);
}

static void on_signal(uv_signal_t *handle, int number) {
    log_line("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    stop(handle->loop->data);
}

static void on_lifeline_closed(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    uv_poll_stop(handle);
    stop(handle->loop->data);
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

static chipd_status listen_everywhere(struct supervisor *supervisor) {
    const struct settings *settings = supervisor->settings;
    TRY(listener_open(&supervisor->listener, &supervisor->loop, &connection_events));
    for (size_t i = 0; i < settings->endpoint_count; i++) {
        /* This one first: it finds a running worker without disturbing it. */
        TRY(attach_socket_open(&supervisor->attach_sockets[i], supervisor,
                               &settings->endpoints[i]));
        TRY(listener_listen(&supervisor->listener, &settings->endpoints[i]));
    }
    const struct device_list *devices = &supervisor->spares.devices;
    if (*supervisor->spares.unconfined)
        log_line("warning: executors are not fully confined, and other users are %s: %s",
                 settings->allow_unconfined ? "served all the same" : "refused",
                 supervisor->spares.unconfined);
    for (size_t i = 0; i < settings->endpoint_count; i++)
        log_line("serving %s (%s) on %s", devices->all[devices->bound]->name,
                 devices->all[devices->bound]->selector, settings->endpoints[i].url);
    return CHIPD_OK;
}

/* A worker that listens has a device. */
static void on_first_executor(struct supervisor *supervisor, chipd_status status) {
    if (!status)
        status = listen_everywhere(supervisor);
    if (status)
        fail_to_start(supervisor, status);
    else
        tell_private_client(supervisor, CHIPD_OK);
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
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(loop, &supervisor->signals[i]);
        uv_signal_start(&supervisor->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(loop, &supervisor->idle_timer);
    uv_timer_init(loop, &supervisor->tick);
    list_init(&supervisor->tenants);
    if (supervisor->settings->is_private) {
        if (fcntl(PRIVATE_LIFELINE_FD, F_SETFD, FD_CLOEXEC) ||
            uv_poll_init(loop, &supervisor->lifeline, PRIVATE_LIFELINE_FD))
            return FAIL(CHIPD_ERR_ARGUMENT, PRIVATE_FLAG " is for libchipd to use");
        uv_poll_start(&supervisor->lifeline, UV_READABLE, on_lifeline_closed);
        log_silence();
    }
    TRY(bell_guard_init());
    TRY(doorbells_open(&supervisor->doorbells, loop));
    scratch_sweep(loop, supervisor->settings->cache_folder);
    spares_start(&supervisor->spares, supervisor, on_first_executor);
    return CHIPD_OK;
}

chipd_status supervisor_run(const struct settings *settings) {
    static struct supervisor supervisor;
    supervisor = (struct supervisor){
        .settings = settings, .started = clock_now(), .scratch.limit = MAX_DECODED_BYTES};
    prepare_process();
    int code = uv_loop_init(&supervisor.loop);
    supervisor.loop.data = &supervisor;
    chipd_status status = code ? FAIL(CHIPD_ERR_NO_MEMORY, "cannot start: %s", uv_strerror(code))
                               : start(&supervisor);
    if (status) {
        log_line("%s", chipd_error());
        return status;
    }
    uv_run(&supervisor.loop, UV_RUN_DEFAULT);
    return supervisor.outcome;
}
