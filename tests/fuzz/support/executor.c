/* All that the fuzz targets know of the executor's insides: start() and work(), which are static,
 * orders_obey(), and how an errand is run. */
#include "tests/fuzz/support/executor.h"

#include "daemon/executor/event_loop.c" // NOLINT(bugprone-suspicious-include)
#include "daemon/executor/startup.c"  // NOLINT(bugprone-suspicious-include)
#include "tests/fuzz/support/fuzz.h"

#include <sys/socket.h>

static struct executor the_executor;
static int control = -1;
static struct list finished_errands;

/* An errand is done at once, so that no race decides what an input covers. */
__typeof__(threads_start) __wrap_threads_start;
void __wrap_threads_start(struct threads *threads, struct errand *errand) {
    (void)threads;
    errand->work(errand);
    list_append(&finished_errands, &errand->link);
}

/* The handlers of signals are the sanitizer's, and nobody reads a report that has no ticket. */
__typeof__(crash_watch) __wrap_crash_watch;
void __wrap_crash_watch(struct journal *journal) {
    journal->is_watched = true;
}

__typeof__(report_change) __wrap_report_change;
void __wrap_report_change(Chipd__Change change, int fd) {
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
    if (the_executor.device)
        return;
    list_init(&finished_errands);
    CLEANUP(close_fd) int folder = open(".", O_PATH | O_CLOEXEC);
    MUST(start(&the_executor, "cpu", ""));
    static struct usage_counters counters = {.slots_used = 1};
    the_executor.quota =
        (struct quota){&counters, counters.slots, {1024 * MIB, 256 * MIB, JOURNAL_ENTRIES}};
    the_executor.kernels.disk.folder = -1;
    the_executor.timeout_ms = UINT64_MAX;
    /* It has left the folder, in which libFuzzer may have files. */
    REQUIRE(fchdir(folder) == 0);
}

/* As the supervisor would. Says whether there were any. */
static bool keep_durables(void) {
    bool any = false;
    struct session *session;
    MAP_EACH(session, &the_executor.sessions) {
        any |= session->keeping == KEEPING_ASKED;
        session->keeping = session->keeping ? KEEPING_DECIDED : KEEPING_UNASKED;
    }
    return any;
}

void executor_settle(void) {
    the_executor.now = clock_now();
    for (struct errand *errand;
         work(&the_executor) || keep_durables() || !list_empty(&finished_errands);)
        while ((errand = LIST_POP(&finished_errands, struct errand, link)))
            errand->done(errand);
}

void executor_order(const Chipd__Command *order, const struct packet_fds *fds) {
    start_once();
    MUST(packet_send(control, &order->base, fds));
    orders_obey(&the_executor);
    executor_settle();
    if (!order->command_id)
        return;
    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Event *report;
    do { /* The start has made one without a ticket. */
        MUST(packet_receive(control, &arena, &chipd__event__descriptor, &report,
                            &(struct packet_fds){0}));
        MUST(report->error ? codec_raise(report->error) : CHIPD_OK);
    } while (!report->command_id);
    REQUIRE(report->command_id == order->command_id);
}
