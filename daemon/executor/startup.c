#include "daemon/executor/startup.h"

#include "core/callable/selector.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/commands.h"
#include "daemon/executor/sandbox/confine.h"
#include "proto/channel/memfd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

/* The default slack of timers would add 50 us to each look at a fence. */
#define TIMER_SLACK_NS 1000

/* The supervisor gets the list of devices first. It locks the device and begins to listen while the
 * device is being opened. */
static chipd_status open_device(const char *selector, const char *unconfined, struct device **out) {
    static struct arena arena; /* the device borrows its description from this */
    bool is_known = *selector == *KNOWN_DEVICE_MARK;
    if (is_known)
        selector++;
    const struct backend *backend = backend_choose(selector, is_known);
    struct device_list list;
    TRY(backend->list(&arena, &list));
    TRY(selector_choose(selector, list.all, list.count, &list.bound));
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.unconfined = (char *)unconfined;
    TRY(devices_to_message(&arena, &list, &event.found));
    event_send(&event, CHIPD_OK);
    TRY_IN(backend->open(list.all[list.bound], out), "%s", list.all[list.bound]->name);
    return CHIPD_OK;
}

static void unref_named_tensor(struct buffer_metadata *tensor) {
    buffer_unref(CONTAINER_OF(tensor, struct buffer, metadata));
}

static void on_commands(struct event_loop *loop) {
    commands_handle_pending(CONTAINER_OF(loop, struct executor, loop));
}

chipd_status executor_init(struct executor *executor, const char *selector,
                           const char *unconfined) {
    struct journal *journal;
    struct device *device;
    TRY(memfd_map(EXECUTOR_JOURNAL_FD, sizeof *journal, true, &journal));
    close(EXECUTOR_JOURNAL_FD);
    crash_watch(journal);
    TRY(open_device(selector, unconfined, &device));
    /* Compilers look for an #include in the current folder, and a header that they find there is no
     * part of a callable's hash. */
    if (chdir("/"))
        return FAIL_ERRNO(CHIPD_ERR_FILE, "the executor cannot leave its folder");
    device_context_init(&executor->context, device, journal);

    /* The threads inherit this. */
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    TRY(thread_pool_init(&executor->orchestrators));
    TRY(thread_pool_init(&executor->loaders));
    executor->loaders.progressed_at = &journal->loading_since;

    program_cache_init(&executor->programs, &executor->context, &executor->loaders);
    buffer_table_init(&executor->buffers, &executor->context, &executor->loaders);
    executor->names = (struct names){.release = unref_named_tensor};
    TRY(scheduler_init(&executor->scheduler, &executor->buffers, &executor->loaders));
    executor->inheritance =
        (struct inheritance){.scheduler = &executor->scheduler, .names = &executor->names};
    executor->services = (struct services){.scheduler = &executor->scheduler,
                                           .programs = &executor->programs,
                                           .loaders = &executor->loaders,
                                           .orchestrators = &executor->orchestrators,
                                           .names = &executor->names};
    return event_loop_init(&executor->loop, &executor->services, on_commands);
}

/* When the host or the unit runs out of memory, an executor is the one to lose. */
static void volunteer_for_oom_killer(void) {
    CLEANUP(close_fd) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "500");
}

static void set_up_process(void) {
    /* If the supervisor has died before this, the first event cannot be sent. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The executor gets a process group and not a session. Linux's scheduler may take a session for
     * a group of its own, whose yields then give nothing to the clients. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "chipd-executor");
    volunteer_for_oom_killer();
    /* A driver may start a linker. */
    fcntl(EXECUTOR_CONTROL_FD, F_SETFD, FD_CLOEXEC);
    /* The executor never exits in a way that would flush what an orchestration prints. */
    setlinebuf(stdout);
    /* A file that cannot grow, or a pipe that has closed, is an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

void executor_main(const char *selector) {
    static struct executor executor;
    set_up_process();
    struct saved_error unconfined = {0};
    error_save(&unconfined, confine());
    chipd_status status =
        executor_init(&executor, selector, unconfined.code ? unconfined.message : "");
    Chipd__Event opened = CHIPD__EVENT__INIT;
    opened.kind = CHIPD__EVENT__KIND__OPENED;
    event_send(&opened, status);
    if (status)
        _exit(EXIT_FAILURE);
    while (!executor.is_serving)
        commands_handle_next(&executor);
    event_loop_run(&executor.loop);
}
