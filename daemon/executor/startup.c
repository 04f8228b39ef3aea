/* From a fresh process to an executor with an open device. */
#include "core/clock.h"
#include "core/selector.h"
#include "daemon/executor/sandbox/confine.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/scheduler/op.h"
#include "daemon/executor/base/events.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

static chipd_status watch(struct executor *executor, int fd, uint32_t events, uint64_t meaning) {
    struct epoll_event event = {.events = events, .data.u64 = meaning};
    if (epoll_ctl(executor->epoll, EPOLL_CTL_ADD, fd, &event))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "the executor cannot watch its descriptors");
    return CHIPD_OK;
}

static chipd_status start_threads(struct executor *executor, struct threads *threads) {
    TRY(threads_init(threads));
    return watch(executor, threads->bell, EPOLLIN | EPOLLET, WAKE_THREADS);
}

/* The supervisor locks the device and begins to listen while it is being opened. */
static chipd_status open_device(struct executor *executor, const char *selector,
                                const char *unconfined) {
    static struct arena arena;
    struct device_list list;
    bool is_known = *selector == *KNOWN_DEVICE_MARK;
    const struct backend *backend = backend_choose(selector += is_known, is_known);
    TRY(backend->list(&arena, &list));
    TRY(selector_choose(selector, list.all, list.count, &list.bound));
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.unconfined = (char *)unconfined;
    TRY(devices_to_message(&arena, &list, &report.found));
    report_send(&report, CHIPD_OK);
    TRY_IN(backend->open(list.all[list.bound], &executor->device), "%s",
           list.all[list.bound]->name);
    return CHIPD_OK;
}

static void release_tensor(struct buffer_metadata *tensor) {
    buffer_release(CONTAINER_OF(tensor, struct buffer, metadata));
}

static chipd_status start(struct executor *executor, const char *selector, const char *unconfined) {
    TRY(memfd_map(EXECUTOR_JOURNAL_FD, sizeof(struct journal), true, &executor->journal));
    close(EXECUTOR_JOURNAL_FD);
    crash_watch(executor->journal);
    TRY(open_device(executor, selector, unconfined));
    /* Compilers look for an #include here, and a header is no part of a callable's hash. */
    if (chdir("/"))
        return FAIL_ERRNO(CHIPD_ERR_FILE, "the executor cannot leave its folder");
    queues_init(&executor->queues);
    shelf_init(&executor->shelf);
    pool_init(&executor->device_pool, executor, false);
    pool_init(&executor->pinned_pool, executor, true);
    executor->kernels = (struct kernel_cache){.device = executor->device,
                                              .journal = executor->journal,
                                              .lock = PTHREAD_MUTEX_INITIALIZER};
    executor->names.release = release_tensor;
    executor->alarm = NEVER;
    list_init(&executor->hot);
    list_init(&executor->spare_decoded);
    list_init(&executor->spare_buffers);
    list_init(&executor->retired_buffers);
    TRY(ops_init(executor));
    /* The default would add 50 us to each look at a fence. Our threads inherit this. */
    prctl(PR_SET_TIMERSLACK, 1000);
    executor->epoll = epoll_create1(EPOLL_CLOEXEC);
    TRY(start_threads(executor, &executor->orchestrators));
    TRY(start_threads(executor, &executor->loaders));
    executor->loaders.progressed = &executor->journal->loading_since;
    return watch(executor, EXECUTOR_CONTROL_FD, EPOLLIN, WAKE_ORDERS);
}

/* When the host or the unit runs out of memory, an executor is the one to lose. */
static void volunteer_for_oom_killer(void) {
    CLEANUP(close_fd) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "500");
}

void executor_main(const char *device_selector) {
    /* If the supervisor has died already, the first report fails. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Not a session, which the scheduler might take for a group that need not yield to others. */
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
    static struct executor executor;
    struct saved_error unconfined = {0};
    error_save(&unconfined, confine());
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.kind = CHIPD__EVENT__KIND__OPENED;
    chipd_status status =
        start(&executor, device_selector, unconfined.code ? unconfined.message : "");
    report_send(&report, status);
    if (status)
        _exit(EXIT_FAILURE);
    while (!executor.is_serving)
        orders_obey_next(&executor);
    dispatch_forever(&executor);
}
