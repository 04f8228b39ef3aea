/* Starting an executor, passing packets to and from it, and reaping it. */
#include "daemon/supervisor/process/process.h"

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/process/environment.h"
#include "daemon/supervisor/process/tenant_caches.h"
#include "proto/channel/memfd.h"
#include "proto/codec.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* The loop reads at most this many events from one executor before it turns to other work. */
#define MAX_EVENTS_PER_TURN 64

/* An executor that leaves this many commands unread is stuck, or means harm. The number is well
 * over what a new executor is sent. */
#define MAX_UNSENT_COMMANDS (1 << 20)

/* All processes that have not been freed, and whom to tell when there are none. */
static struct {
    struct list processes;
    void (*on_gone)(void *context);
    void *context;
} live = {.processes = {&live.processes, &live.processes}};

struct unsent_command {
    struct list link;
    struct packet_fds fds; /* These are duplicates, which the command owns. */
    size_t size;
    uint8_t packed[];
};

static void destroy_unsent(struct unsent_command *unsent) {
    list_remove(&unsent->link);
    packet_fds_close(&unsent->fds);
    free(unsent);
}

static void destroy(struct process *process, uv_loop_t *loop) {
    LIST_EACH(unsent, &process->unsent, struct unsent_command, link)
        destroy_unsent(unsent);
    close_fd(&process->socket);
    close_fd(&process->output.fd);
    if (process->journal)
        munmap(process->journal, sizeof *process->journal);
    scratch_destroy(&process->scratch, loop);
    list_remove(&process->live_link);
    free(process);
    if (live.on_gone && list_empty(&live.processes))
        live.on_gone(live.context);
}

static void on_handle_closed(uv_handle_t *handle) {
    struct process *process = handle->data;
    assert(process->open_handles > 0);
    process->open_handles--;
    if (!process->open_handles)
        destroy(process, handle->loop);
}

/* Closes the handles that have been opened. They are listed in the order of their opening. */
static void close_handles(struct process *process) {
    void *handles[] = {&process->handle, &process->socket_poll, &process->output_poll};
    for (size_t i = 0; i < COUNT_OF(handles) && (int)i < process->open_handles; i++)
        uv_close(handles[i], on_handle_closed);
}

void process_kill(struct process *process) {
    /* Once it has been reaped, its pid may be another process's. */
    if (!uv_is_active((uv_handle_t *)&process->handle))
        return;
    /* An executor makes a process group first thing, but it may not have got that far. */
    kill(process->handle.pid, SIGKILL);
    kill(-process->handle.pid, SIGKILL);
}

void process_disown(struct process *process) {
    process->callbacks = NULL;
    process_kill(process);
}

bool processes_are_gone(void (*on_gone)(void *context), void *context) {
    bool are_gone = list_empty(&live.processes);
    live.on_gone = are_gone ? NULL : on_gone;
    live.context = context;
    return are_gone;
}

/* Returns CHIPD_PENDING once the socket is empty, and CHIPD_OK if there may be more to read. */
static chipd_status read_events(struct process *process) {
    for (int i = 0; i < MAX_EVENTS_PER_TURN; i++) {
        CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
        CLEANUP(packet_fds_close) struct packet_fds fds = {0};
        Chipd__Event *event;
        TRY(packet_receive(process->socket, &arena, &chipd__event__descriptor, &event, &fds));
        if (process->callbacks)
            process->callbacks->on_event(process, event, &fds);
    }
    return CHIPD_OK;
}

static chipd_status send_unsent(struct process *process) {
    LIST_EACH(unsent, &process->unsent, struct unsent_command, link) {
        CLEANUP(arena_release) struct arena arena = {0};
        Chipd__Command *command = NULL;
        TRY(codec_decode(&arena, &chipd__command__descriptor, unsent->packed, unsent->size,
                         &command));
        TRY(packet_send(process->socket, &command->base, &unsent->fds));
        process->unsent_count--;
        destroy_unsent(unsent);
    }
    return CHIPD_OK;
}

static void on_socket(uv_poll_t *poll, int code, int events);

/* Goes on polling the socket, or kills the process if `status` says that the socket has failed. */
static void poll_or_kill(struct process *process, chipd_status status) {
    if (!status || status == CHIPD_PENDING) {
        int events = list_empty(&process->unsent) ? UV_READABLE : UV_READABLE | UV_WRITABLE;
        uv_poll_start(&process->socket_poll, events, on_socket);
        return;
    }
    if (status != CHIPD_ERR_UNREACHABLE)
        log_line(LOG_WARNING, "executor_died", "cannot talk to the executor: %s", chipd_error());
    uv_poll_stop(&process->socket_poll);
    process_kill(process);
}

static void on_socket(uv_poll_t *poll, int code, int events) {
    (void)events;
    struct process *process = poll->data;
    chipd_status status = code ? CHIPD_ERR_UNREACHABLE : read_events(process);
    if (!status || status == CHIPD_PENDING)
        status = send_unsent(process);
    poll_or_kill(process, status);
}

/* Returns CHIPD_PENDING if it has queued the command. */
static chipd_status queue_command(struct process *process, const Chipd__Command *command,
                                  const struct packet_fds *fds) {
    process->unsent_count++;
    if (process->unsent_count > MAX_UNSENT_COMMANDS)
        return FAIL(CHIPD_ERR_LIMIT, "it does not read its orders");
    struct unsent_command *unsent =
        calloc(1, sizeof *unsent + chipd__command__get_packed_size(command));
    if (!unsent)
        return FAIL_NO_MEMORY();
    list_append(&process->unsent, &unsent->link);
    unsent->size = chipd__command__pack(command, unsent->packed);
    for (size_t i = 0; fds && i < fds->count; i++) {
        int copy = fcntl(fds->fd[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0)
            return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot keep an order");
        unsent->fds.fd[unsent->fds.count++] = copy;
    }
    return CHIPD_PENDING;
}

void process_send(struct process *process, const Chipd__Command *command,
                  const struct packet_fds *fds) {
    chipd_status status = CHIPD_PENDING;
    if (list_empty(&process->unsent))
        status = packet_send(process->socket, &command->base, fds);
    if (status == CHIPD_PENDING)
        status = queue_command(process, command, fds);
    if (status)
        poll_or_kill(process, status);
}

static void on_output(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    struct process *process = poll->data;
    if (!output_forward(&process->output))
        uv_poll_stop(poll);
}

static void on_exit_status(uv_process_t *handle, int64_t code, int signal_number) {
    struct process *process = handle->data;
    /* The group keeps its number for as long as anything that the executor started is left. */
    kill(-handle->pid, SIGKILL);
    shutdown(process->socket, SHUT_RD);
    /* If the executor left commands unread, the first read fails and its events come after that. */
    for (int attempt = 0; attempt < 2; attempt++) {
        while (read_events(process) == CHIPD_OK)
            continue;
        output_forward(&process->output);
    }
    struct text how = TEXT_ON_STACK(64);
    if (signal_number)
        text_add(&how, "was killed by signal %d (%s)", signal_number, strsignal(signal_number));
    else
        text_add(&how, "exited with status %d", (int)code);
    tenant_caches_move_out(process->scratch.path);
    if (process->callbacks)
        process->callbacks->on_exit(process, signal_number, how.buffer);
    close_handles(process);
}

/* Makes the socket, the pipe and the journal. The executor's ends go into `theirs`, each at the
 * number that it gets in the executor. */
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

/* Starts the process, and opens its three handles. Returns libuv's error code. */
static int open_handles(struct process *process, uv_loop_t *loop,
                        const uv_process_options_t *options) {
    int code = uv_spawn(loop, &process->handle, options);
    /* This handle must be closed even if spawning has failed. */
    process->handle.data = process;
    process->open_handles = 1;
    if (code)
        return code;
    code = uv_poll_init(loop, &process->socket_poll, process->socket);
    if (code)
        return code;
    process->socket_poll.data = process;
    process->open_handles++;
    code = uv_poll_init(loop, &process->output_poll, process->output.fd);
    if (code)
        return code;
    process->output_poll.data = process;
    process->open_handles++;
    return 0;
}

static uv_stdio_container_t inherited(int fd) {
    return (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
}

static chipd_status start(struct process *process, uv_loop_t *loop, const struct settings *settings,
                          const char *selector, const int *theirs) {
    TRY(scratch_create(&process->scratch, settings->cache_folder));
    CLEANUP(arena_release) struct arena arena = {0};
    uv_stdio_container_t stdio[] = {
        [STDIN_FILENO] = {.flags = UV_IGNORE},
        [STDOUT_FILENO] = inherited(theirs[STDERR_FILENO]),
        [STDERR_FILENO] = inherited(theirs[STDERR_FILENO]),
        [EXECUTOR_CONTROL_FD] = inherited(theirs[EXECUTOR_CONTROL_FD]),
        [EXECUTOR_JOURNAL_FD] = inherited(theirs[EXECUTOR_JOURNAL_FD]),
    };
    uv_process_options_t options = {
        .exit_cb = on_exit_status,
        /* This path names the running binary, even if its file has been replaced. */
        .file = "/proc/self/exe",
        .args = (char *[]){"chipd", EXECUTOR_FLAG, (char *)selector, NULL},
        .env = executor_environment(settings, process->scratch.home, &arena),
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };
    if (!options.env)
        return FAIL_NO_MEMORY();
    int code = open_handles(process, loop, &options);
    if (code)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot start an executor: %s", uv_strerror(code));
    return CHIPD_OK;
}

chipd_status process_spawn(uv_loop_t *loop, const struct settings *settings, const char *selector,
                           struct process **out) {
    struct process *process = malloc(sizeof *process);
    if (!process)
        return FAIL_NO_MEMORY();
    *process = (struct process){.started_at = clock_now(), .socket = -1};
    output_init(&process->output, settings->is_private);
    list_init(&process->link);
    list_init(&process->unsent);
    list_append(&live.processes, &process->live_link);
    int theirs[] = {-1, -1, -1, -1, -1};
    chipd_status status = make_descriptors(process, theirs);
    if (!status)
        status = start(process, loop, settings, selector, theirs);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        close_fd(&theirs[i]);
    if (!status) {
        poll_or_kill(process, CHIPD_OK);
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
