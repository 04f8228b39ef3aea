#include "daemon/supervisor/process.h"

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/environment.h"
#include "proto/channel/memfd.h"
#include "proto/codec.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* Reports in one turn of the loop. */
#define TURN_REPORTS 64

/* An executor that leaves this many unread is stuck, or means harm. It is well over what a new one
 * is told. */
#define MAX_UNSENT_ORDERS (1 << 20)

static struct list all = {&all, &all};
static void (*on_all_gone)(uv_loop_t *);

struct unsent_order {
    struct list link;
    struct packet_fds fds;
    size_t size;
    uint8_t packed[];
};

static void destroy_unsent(struct unsent_order *unsent) {
    list_remove(&unsent->link);
    packet_fds_close(&unsent->fds);
    free(unsent);
}

static void destroy(struct process *process, uv_loop_t *loop) {
    LIST_EACH(unsent, &process->unsent, struct unsent_order, link)
        destroy_unsent(unsent);
    close_fd(&process->socket);
    close_fd(&process->output.fd);
    if (process->journal)
        munmap(process->journal, sizeof *process->journal);
    scratch_destroy(&process->scratch, loop);
    list_remove(&process->among_all);
    free(process);
    if (on_all_gone && list_empty(&all))
        on_all_gone(loop);
}

static void on_handle_closed(uv_handle_t *handle) {
    struct process *process = handle->data;
    if (!--process->open_handles)
        destroy(process, handle->loop);
}

static void close_handles(struct process *process) {
    void *handles[] = {&process->handle, &process->poll, &process->output_poll};
    for (size_t i = 0; i < COUNT_OF(handles) && (int)i < process->open_handles; i++)
        uv_close(handles[i], on_handle_closed);
}

void process_kill(struct process *process) {
    /* Once it has been reaped, its number may be another's. */
    if (!uv_is_active((uv_handle_t *)&process->handle))
        return;
    /* It makes its group first thing, but may not have got that far. */
    kill(process->handle.pid, SIGKILL);
    kill(-process->handle.pid, SIGKILL);
}

void process_disown(struct process *process) {
    process->events = NULL;
    process_kill(process);
}

bool processes_are_gone(void (*when_they_are)(uv_loop_t *)) {
    on_all_gone = list_empty(&all) ? NULL : when_they_are;
    return list_empty(&all);
}

static chipd_status read_reports(struct process *process) {
    for (int turn = 0; turn < TURN_REPORTS; turn++) {
        CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
        CLEANUP(packet_fds_close) struct packet_fds fds = {0};
        Chipd__Event *report;
        TRY(packet_receive(process->socket, &arena, &chipd__event__descriptor, &report, &fds));
        if (process->events)
            process->events->reported(process, report, &fds);
    }
    return CHIPD_OK;
}

static chipd_status send_unsent(struct process *process) {
    LIST_EACH(unsent, &process->unsent, struct unsent_order, link) {
        CLEANUP(arena_release) struct arena arena = {0};
        Chipd__Command *order = NULL;
        TRY(codec_decode(&arena, &chipd__command__descriptor, unsent->packed, unsent->size,
                         &order));
        TRY(packet_send(process->socket, &order->base, &unsent->fds));
        process->unsent_count--;
        destroy_unsent(unsent);
    }
    return CHIPD_OK;
}

static void on_socket(uv_poll_t *poll, int code, int events);

static void watch_or_kill(struct process *process, chipd_status status) {
    if (status && status != CHIPD_PENDING) {
        if (status != CHIPD_ERR_UNREACHABLE)
            log_line(LOG_WARNING, "executor_died", "cannot talk to the executor: %s",
                     chipd_error());
        uv_poll_stop(&process->poll);
        process_kill(process);
    } else {
        uv_poll_start(&process->poll,
                      UV_READABLE | (list_empty(&process->unsent) ? 0 : UV_WRITABLE), on_socket);
    }
}

static void on_socket(uv_poll_t *poll, int code, int events) {
    (void)events;
    struct process *process = poll->data;
    chipd_status status = code ? CHIPD_ERR_UNREACHABLE : read_reports(process);
    if (!status || status == CHIPD_PENDING)
        status = send_unsent(process);
    watch_or_kill(process, status);
}

static chipd_status keep_for_later(struct process *process, const Chipd__Command *order,
                                   const struct packet_fds *fds) {
    if (++process->unsent_count > MAX_UNSENT_ORDERS)
        return FAIL(CHIPD_ERR_LIMIT, "it does not read its orders");
    struct unsent_order *unsent =
        calloc(1, sizeof *unsent + chipd__command__get_packed_size(order));
    if (!unsent)
        return FAIL_NO_MEMORY();
    list_append(&process->unsent, &unsent->link);
    unsent->size = chipd__command__pack(order, unsent->packed);
    for (size_t i = 0; fds && i < fds->count; i++) {
        unsent->fds.fd[unsent->fds.count++] = fcntl(fds->fd[i], F_DUPFD_CLOEXEC, 0);
        if (unsent->fds.fd[i] < 0)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot keep an order");
    }
    return CHIPD_PENDING;
}

void process_order(struct process *process, const Chipd__Command *order,
                   const struct packet_fds *fds) {
    chipd_status status = list_empty(&process->unsent)
                              ? packet_send(process->socket, &order->base, fds)
                              : CHIPD_PENDING;
    if (status == CHIPD_PENDING)
        status = keep_for_later(process, order, fds);
    if (status)
        watch_or_kill(process, status);
}

static void on_output(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    if (!output_relay(&((struct process *)poll->data)->output))
        uv_poll_stop(poll);
}

static void on_exit_status(uv_process_t *handle, int64_t code, int signal_number) {
    struct process *process = handle->data;
    /* Its group keeps the number for as long as anything that it started is left. */
    kill(-handle->pid, SIGKILL);
    shutdown(process->socket, SHUT_RD);
    /* If orders were left unread, the first read fails and the reports come after that. */
    for (int attempt = 0; attempt < 2; attempt++) {
        while (read_reports(process) == CHIPD_OK)
            continue;
        output_relay(&process->output);
    }
    struct text how = TEXT_ON_STACK(64);
    if (signal_number)
        text_add(&how, "was killed by signal %d (%s)", signal_number, strsignal(signal_number));
    else
        text_add(&how, "exited with status %d", (int)code);
    scratch_return_caches(&process->scratch);
    if (process->events)
        process->events->ended(process, signal_number, how.buffer);
    close_handles(process);
}

/* The executor's ends, by the numbers that they get there. */
static chipd_status make_descriptors(struct process *process, int theirs[EXECUTOR_JOURNAL_FD + 1]) {
    int control[2], output[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make an executor's socket");
    process->socket = control[0];
    theirs[EXECUTOR_CONTROL_FD] = control[1];
    if (pipe2(output, O_CLOEXEC))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make an executor's pipe");
    process->output.fd = output[0];
    theirs[STDERR_FILENO] = output[1];
    TRY(memfd_make("chipd-journal", sizeof(struct journal), &theirs[EXECUTOR_JOURNAL_FD]));
    return memfd_map(theirs[EXECUTOR_JOURNAL_FD], sizeof(struct journal), true, &process->journal);
}

static chipd_status start(struct process *process, uv_loop_t *loop, const struct settings *settings,
                          const char *device, const int *theirs) {
    TRY(scratch_create(&process->scratch, settings->cache_folder));
    CLEANUP(arena_release) struct arena arena = {0};
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {UV_INHERIT_FD, {.fd = theirs[STDERR_FILENO]}},
        {UV_INHERIT_FD, {.fd = theirs[STDERR_FILENO]}},
        [EXECUTOR_CONTROL_FD] = {UV_INHERIT_FD, {.fd = theirs[EXECUTOR_CONTROL_FD]}},
        [EXECUTOR_JOURNAL_FD] = {UV_INHERIT_FD, {.fd = theirs[EXECUTOR_JOURNAL_FD]}},
    };
    uv_process_options_t options = {
        .exit_cb = on_exit_status,
        /* This very binary, even if its file has been replaced. */
        .file = "/proc/self/exe",
        .args = (char *[]){"chipd", EXECUTOR_FLAG, (char *)device, NULL},
        .env = executor_environment(settings, process->scratch.home, &arena),
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };
    if (!options.env)
        return FAIL_NO_MEMORY();
    int code = uv_spawn(loop, &process->handle, &options);
    process->open_handles = 1;
    process->open_handles += !code && !(code = uv_poll_init(loop, &process->poll, process->socket));
    process->open_handles +=
        !code && !(code = uv_poll_init(loop, &process->output_poll, process->output.fd));
    process->handle.data = process->poll.data = process->output_poll.data = process;
    return code ? FAIL(CHIPD_ERR_NO_MEMORY, "cannot start an executor: %s", uv_strerror(code))
                : CHIPD_OK;
}

chipd_status process_spawn(uv_loop_t *loop, const struct settings *settings, const char *device,
                           struct process **out) {
    struct process *process = malloc(sizeof *process);
    if (!process)
        return FAIL_NO_MEMORY();
    *process = (struct process){.started = clock_now(),
                                .socket = -1,
                                .output = {-1, settings->is_private, "a spare executor prints"}};
    list_init(&process->link);
    list_init(&process->unsent);
    list_append(&all, &process->among_all);
    int theirs[] = {-1, -1, -1, -1, -1};
    chipd_status status = make_descriptors(process, theirs);
    if (!status)
        status = start(process, loop, settings, device, theirs);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        close_fd(&theirs[i]);
    if (!status) {
        watch_or_kill(process, CHIPD_OK);
        uv_poll_start(&process->output_poll, UV_READABLE, on_output);
        *out = process;
    } else if (process->open_handles) {
        process_kill(process);
        close_handles(process);
    } else {
        destroy(process, loop);
    }
    return status;
}
