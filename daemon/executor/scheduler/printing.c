#include "daemon/executor/scheduler/op.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* One more shows that there was more, and a text ends with a zero. */
#define PRINTED_BUFFER_BYTES (CHIPD_MAX_PRINTED_BYTES + 2)

static bool has_room_to_print(struct op *op) {
    if (!op->printed)
        op->printed = arena_alloc(&op->arena, PRINTED_BUFFER_BYTES);
    return op->printed && op->printed_size <= CHIPD_MAX_PRINTED_BYTES;
}

void observing_log(struct op *op, const char *format, va_list values) {
    if (!has_room_to_print(op))
        return;
    char *line = op->printed + op->printed_size;
    size_t room = PRINTED_BUFFER_BYTES - op->printed_size;
    int length = vsnprintf(line, room, format, values);
    size_t size = min_u64(length > 0 ? (uint64_t)length : 0, room - 1);
    if (!size || line[size - 1] != '\n')
        line[size++] = '\n';
    op->printed_size += size;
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

static void release_stdout(struct printing *printing) {
    struct op *op = printing->op;
    fflush(stdout);
    clearerr(stdout);
    dup2(printing->usual_stdout, STDOUT_FILENO);
    close(printing->usual_stdout);
    ssize_t got = has_room_to_print(op) ? read(printing->pipe, op->printed + op->printed_size,
                                               PRINTED_BUFFER_BYTES - op->printed_size)
                                        : 0;
    close(printing->pipe);
    op->printed_size += got > 0 ? (size_t)got : 0;
}

chipd_status observing_begin(struct op *op) {
    const Chipd__Run *run = op->request->run;
    struct printing *printing = &op->session->executor->printing;
    if (run->profile > 3)
        return FAIL(CHIPD_ERR_ARGUMENT, "a profile's level is 0 to 3, not %u", run->profile);
    if (op->program->prints) {
        if (printing->op)
            return CHIPD_PENDING;
        if (run->wants_printed)
            TRY(catch_stdout(printing));
        printing->op = op;
    }
    return run->profile ? profile_create(run->profile, &op->profile) : CHIPD_OK;
}

Chipd__RunReport *observing_end(struct op *op) {
    struct printing *printing = &op->session->executor->printing;
    if (printing->op == op) {
        if (printing->is_caught)
            release_stdout(printing);
        *printing = (struct printing){NULL};
    }
    if (!op->printed_size && !op->profile)
        return NULL;
    Chipd__RunReport report = CHIPD__RUN_REPORT__INIT;
    if (op->request->run->wants_printed) {
        report.printed = (ProtobufCBinaryData){min_u64(op->printed_size, CHIPD_MAX_PRINTED_BYTES),
                                               (uint8_t *)op->printed};
        report.printed_more = op->printed_size > CHIPD_MAX_PRINTED_BYTES;
    } else if (op->printed_size) {
        fwrite(op->printed, 1, op->printed_size, stderr);
    }
    if (op->profile) {
        profile_collect(op->profile, 0, NO_TASK);
        report.device_ns =
            op->profile->last_end - min_u64(op->profile->first_start, op->profile->last_end);
        report.profile_id = session_keep_profile(op->session, op->profile, op->program);
    }
    return arena_copy(&op->arena, &report, sizeof report);
}
