/* An executor inside the fuzz target's own process, with this file as its supervisor. */
#include "tests/fuzz/support/executor.h"

#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/commands.h"
#include "daemon/executor/startup.h"
#include "proto/channel/memfd.h"
#include "tests/fuzz/support/fuzz.h"

#include <fcntl.h>
#include <sys/socket.h>

static struct executor the_executor;
static int control = -1;
static struct list finished_work;

/* A work item is done at once, so that no race decides what an input covers. */
__typeof__(thread_pool_start) __wrap_thread_pool_start;
void __wrap_thread_pool_start(struct thread_pool *pool, struct work_item *item) {
    (void)pool;
    item->outcome = item->work(item);
    list_append(&finished_work, &item->link);
}

/* The sanitizer handles the signals. Nobody reads an event that answers no command. */
__typeof__(crash_watch) __wrap_crash_watch;
void __wrap_crash_watch(struct journal *journal) {
    journal->is_watched = true;
}

__typeof__(event_send_change) __wrap_event_send_change;
void __wrap_event_send_change(Chipd__Change change, int fd) {
    (void)change, (void)fd;
}

/* Before libFuzzer opens anything under the numbers that an executor expects. */
__attribute__((constructor)) static void open_descriptors(void) {
    int journal, ends[2];
    for (int fd = EXECUTOR_CONTROL_FD; fd <= EXECUTOR_JOURNAL_FD; fd++)
        dup2(STDERR_FILENO, fd);
    MUST(memfd_make("journal", sizeof(struct journal), &journal));
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    REQUIRE(dup2(journal, EXECUTOR_JOURNAL_FD) >= 0 && dup2(ends[0], EXECUTOR_CONTROL_FD) >= 0);
    control = ends[1];
}

static void start_once(void) {
    if (the_executor.context.device)
        return;
    list_init(&finished_work);
    CLEANUP(close_fd) int folder = open(".", O_PATH | O_CLOEXEC);
    MUST(executor_init(&the_executor, "cpu", ""));
    static struct usage_counters counters = {.slots_used = 1};
    the_executor.context.quota =
        (struct quota){&counters, counters.slots, {1024 * MIB, 256 * MIB, JOURNAL_ENTRIES}};
    the_executor.programs.kernels.disk.folder = -1;
    the_executor.scheduler.default_timeout_ms = UINT64_MAX;
    /* It has left the folder, in which libFuzzer may have files. */
    REQUIRE(fchdir(folder) == 0);
}

/* This accepts every new durable tensor, and says whether there were any. */
static bool keep_durables(void) {
    bool any = false;
    struct session *session;
    MAP_EACH(session, &the_executor.scheduler.sessions) {
        if (session->durable.state == HANDSHAKE_ASKED) {
            session->durable.state = HANDSHAKE_ANSWERED;
            any = true;
        }
    }
    return any;
}

void executor_settle(void) {
    the_executor.scheduler.now = clock_now();
    while (event_loop_turn(&the_executor.loop) || keep_durables() || !list_empty(&finished_work)) {
        while (!list_empty(&finished_work)) {
            struct work_item *item = LIST_POP(&finished_work, struct work_item, link);
            item->done(item);
        }
    }
}

void executor_command(const Chipd__Command *command, const struct packet_fds *fds) {
    start_once();
    MUST(packet_send(control, &command->base, fds));
    commands_handle_pending(&the_executor);
    executor_settle();
    if (!command->command_id)
        return;
    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Event *event;
    do { /* The start has made one that answers no command. */
        MUST(packet_receive(control, &arena, &chipd__event__descriptor, &event,
                            &(struct packet_fds){0}));
        MUST(event->error ? codec_raise(event->error) : CHIPD_OK);
    } while (!event->command_id);
    REQUIRE(event->command_id == command->command_id);
}
