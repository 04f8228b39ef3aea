#include "core/clock.h"
#include "daemon/executor/op.h"

#include <fcntl.h>
#include <stdio.h>

#define TIMERS 256
#define TIMER_POLL_NS (50 * NS_PER_US)

struct stopwatch {
    struct fence *timers[TIMERS]; /* a ring */
    uint64_t launches, ns;
};

static void collect(struct op *op, struct fence **timer) {
    struct device *device = op->session->executor->device;
    struct timespec pause = clock_timespec(TIMER_POLL_NS);
    while (*timer && device->ops->fence_poll(device, *timer) == CHIPD_PENDING)
        nanosleep(&pause, NULL);
    if (*timer)
        op->stopwatch->ns += device->ops->timer_read(device, *timer);
    device->ops->fence_destroy(device, *timer);
    *timer = NULL;
}

struct fence **stopwatch_next(struct op *op) {
    if (!op->stopwatch)
        return NULL;
    struct fence **timer = &op->stopwatch->timers[op->stopwatch->launches++ % TIMERS];
    collect(op, timer);
    return timer;
}

/* The pipe never blocks, so what does not fit in it is dropped. */
static chipd_status catch_stdout(struct printing *printing) {
    int ends[2];
    CLEANUP(close_fd) int usual = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (usual < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot catch what the kernels print");
    fcntl(ends[1], F_SETPIPE_SZ, 4 * CHIPD_MAX_PRINTED_BYTES);
    fflush(stdout);
    dup2(ends[1], STDOUT_FILENO);
    close(ends[1]);
    *printing =
        (struct printing){.is_caught = true, .pipe = ends[0], .usual_stdout = take_fd(&usual)};
    return CHIPD_OK;
}

static void release_stdout(struct printing *printing, struct arena *arena,
                           Chipd__RunReport *report) {
    fflush(stdout);
    clearerr(stdout);
    dup2(printing->usual_stdout, STDOUT_FILENO);
    close(printing->usual_stdout);
    uint8_t *bytes = arena_alloc(arena, CHIPD_MAX_PRINTED_BYTES + 1);
    ssize_t got = bytes ? read(printing->pipe, bytes, CHIPD_MAX_PRINTED_BYTES + 1) : 0;
    close(printing->pipe);
    report->printed =
        (ProtobufCBinaryData){got > 0 ? min_u64((uint64_t)got, CHIPD_MAX_PRINTED_BYTES) : 0, bytes};
    report->printed_more = got > (ssize_t)CHIPD_MAX_PRINTED_BYTES;
}

chipd_status observing_begin(struct op *op) {
    const Chipd__Run *run = op->request->run;
    struct printing *printing = &op->session->executor->printing;
    if (run->profile > 1)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "chipd " CHIPD_VERSION " has the profile levels 0 and 1");
    if (op->program->prints) {
        if (printing->op)
            return CHIPD_PENDING;
        if (run->wants_printed)
            TRY(catch_stdout(printing));
        printing->op = op;
    }
    if (run->profile && !(op->stopwatch = arena_array(&op->arena, 1, sizeof *op->stopwatch)))
        return FAIL_NO_MEMORY();
    return CHIPD_OK;
}

Chipd__RunReport *observing_end(struct op *op) {
    struct executor *executor = op->session->executor;
    struct printing *printing = &executor->printing;
    if (printing->op != op && !op->stopwatch)
        return NULL;
    Chipd__RunReport report = CHIPD__RUN_REPORT__INIT;
    for (size_t i = 0; op->stopwatch && i < TIMERS; i++)
        collect(op, &op->stopwatch->timers[i]);
    report.device_ns = op->stopwatch ? op->stopwatch->ns : 0;
    if (printing->op == op) {
        if (op->fence)
            executor->device->ops->drain_prints(executor->device, op->fence);
        if (printing->is_caught)
            release_stdout(printing, &op->arena, &report);
        *printing = (struct printing){NULL};
    }
    return arena_copy(&op->arena, &report, sizeof report);
}
