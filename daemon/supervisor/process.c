#include "daemon/supervisor/process.h"

#include "core/error.h"
#include "core/text.h"
#include "daemon/log.h"
#include "proto/codec.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* Reports in one turn of the loop. */
#define TURN_REPORTS 64

struct unsent_order {
    struct list link;
    Chipd__Order order;
    uint8_t hash[CHIPD_HASH_BYTES];
    struct packet_fds fds;
};

static void destroy_unsent(struct unsent_order *unsent) {
    list_remove(&unsent->link);
    packet_fds_close(&unsent->fds);
    free(unsent);
}

static void on_handle_closed(uv_handle_t *handle) {
    struct process *process = handle->data;
    if (--process->open_handles)
        return;
    LIST_EACH(unsent, &process->unsent, struct unsent_order, link)
        destroy_unsent(unsent);
    close(process->socket);
    munmap((void *)process->journal, sizeof *process->journal);
    free(process);
}

static void close_handles(struct process *process) {
    if (process->open_handles == 2)
        uv_close((uv_handle_t *)&process->poll, on_handle_closed);
    uv_close((uv_handle_t *)&process->handle, on_handle_closed);
}

void process_kill(struct process *process) {
    /* Once it has been reaped, its number may be another's. */
    if (uv_is_active((uv_handle_t *)&process->handle))
        uv_process_kill(&process->handle, SIGKILL);
}

void process_kill_as(struct process *process, const char *how) {
    process->killed_as = how;
    process_kill(process);
}

static chipd_status read_reports(struct process *process) {
    for (int turn = 0; turn < TURN_REPORTS; turn++) {
        CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
        CLEANUP(packet_fds_close) struct packet_fds fds = {0};
        Chipd__Report *report;
        TRY(packet_receive(process->socket, &arena, &chipd__report__descriptor, &report, &fds));
        process->events->reported(process, report);
    }
    return CHIPD_OK;
}

static chipd_status send_unsent(struct process *process) {
    LIST_EACH(unsent, &process->unsent, struct unsent_order, link) {
        TRY(packet_send(process->socket, &unsent->order.base, &unsent->fds));
        destroy_unsent(unsent);
    }
    return CHIPD_OK;
}

static void on_socket(uv_poll_t *poll, int code, int events);

static void watch_or_kill(struct process *process, chipd_status status) {
    if (status && status != CHIPD_PENDING) {
        if (status != CHIPD_ERR_UNREACHABLE)
            log_line("cannot talk to the executor: %s", chipd_error());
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

static chipd_status keep_for_later(struct process *process, const Chipd__Order *order,
                                   const struct packet_fds *fds) {
    struct unsent_order *unsent = calloc(1, sizeof *unsent);
    if (!unsent)
        return FAIL_NO_MEMORY();
    list_append(&process->unsent, &unsent->link);
    unsent->order = *order;
    if (order->hash.len)
        unsent->order.hash.data = memcpy(unsent->hash, order->hash.data, sizeof unsent->hash);
    for (size_t i = 0; fds && i < fds->count; i++) {
        unsent->fds.fd[unsent->fds.count++] = fcntl(fds->fd[i], F_DUPFD_CLOEXEC, 0);
        if (unsent->fds.fd[i] < 0)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot keep an order");
    }
    return CHIPD_PENDING;
}

void process_order(struct process *process, const Chipd__Order *order,
                   const struct packet_fds *fds) {
    chipd_status status = list_empty(&process->unsent)
                              ? packet_send(process->socket, &order->base, fds)
                              : CHIPD_PENDING;
    if (status == CHIPD_PENDING)
        status = keep_for_later(process, order, fds);
    if (status)
        watch_or_kill(process, status);
}

static void on_exit_status(uv_process_t *handle, int64_t code, int signal_number) {
    struct process *process = handle->data;
    /* If orders were left unread, the first read fails and the reports come after that. */
    for (int attempt = 0; attempt < 2; attempt++)
        while (read_reports(process) == CHIPD_OK)
            continue;
    struct text how = TEXT_ON_STACK(64);
    if (signal_number == SIGKILL && process->killed_as)
        text_add(&how, "%s", process->killed_as);
    else if (signal_number)
        text_add(&how, "was killed by signal %d (%s)", signal_number, strsignal(signal_number));
    else
        text_add(&how, "exited with status %d", (int)code);
    process->events->ended(process, how.buffer);
    close_handles(process);
}

static int start(struct process *process, uv_loop_t *loop, const char *device, int socket,
                 int journal) {
    /* What a kernel prints goes to the log. */
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [EXECUTOR_CONTROL_FD] = {UV_INHERIT_FD, {.fd = socket}},
        [EXECUTOR_JOURNAL_FD] = {UV_INHERIT_FD, {.fd = journal}},
    };
    uv_process_options_t options = {
        .exit_cb = on_exit_status,
        /* This very binary, even if its file has been replaced. */
        .file = "/proc/self/exe",
        .args = (char *[]){"chipd", EXECUTOR_FLAG, (char *)device, NULL},
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };
    int code = uv_spawn(loop, &process->handle, &options);
    process->open_handles = 1;
    if (!code && (code = uv_poll_init(loop, &process->poll, process->socket)))
        process_kill(process);
    process->open_handles += !code;
    process->handle.data = process->poll.data = process;
    return code;
}

chipd_status process_spawn(uv_loop_t *loop, const char *device, const struct process_events *events,
                           void *owner, struct process **out) {
    CLEANUP(close_fd) int journal = -1;
    TRY(memfd_make("chipd-journal", sizeof(struct journal), &journal));
    CLEANUP(packet_fds_close) struct packet_fds ends = {2, {-1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.fd))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make the executor's socket");
    struct process *process = calloc(1, sizeof *process);
    chipd_status status = process
                              ? memfd_map(journal, sizeof(struct journal), true, &process->journal)
                              : FAIL_NO_MEMORY();
    if (status) {
        free(process);
        return status;
    }
    process->owner = owner;
    process->events = events;
    process->socket = take_fd(&ends.fd[0]);
    list_init(&process->unsent);
    int code = start(process, loop, device, ends.fd[1], journal);
    if (code) {
        close_handles(process);
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot start an executor: %s", uv_strerror(code));
    }
    watch_or_kill(process, CHIPD_OK);
    *out = process;
    return CHIPD_OK;
}
