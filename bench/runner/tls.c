/* The measure of TLS, on a worker of its own with certificates that last for the call. */
#include "bench/runner/tls.h"

#include "bench/runner/peer.h"
#include "bench/runner/runs.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/verbs/certs_issue.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
#define MAX_TLS_ROUNDS 10

/* issue() makes a certificate in the scratch folder, and returns its folder. It names each file
 * first, so that the files are removed at the end. */
static const char *issue(const char *name, bool is_server) {
    const char *kind = is_server ? "servers" : "clients";
    static const char *const files[] = {"", "/ca.crt", "/tls.crt", "/tls.key"};
    scratch_path(format("pki/%s", kind));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        scratch_path(format("pki/%s/%s%s", kind, name, files[i]));
    return certificate_issue(scratch_path("pki"),
                             &(struct certificate_request){is_server, &name, 1, 1});
}

static void stop_worker(void *pid) {
    kill(*(pid_t *)pid, SIGTERM);
    waitpid(*(pid_t *)pid, NULL, 0);
}

static void close_log(void *log) {
    fclose(log);
}

/* start_worker() returns the address of a new worker with TLS. The worker's local socket keeps its
 * lock on the device in the scratch folder. */
static const char *start_worker(const struct bench *bench, const char *certificates) {
    const char *argv[] = {
        program_beside("chipd"),
        format("--listen=tls+tcp://%s:0", LOOPBACK),
        format("--listen=%s", scratch_path("tls.sock")),
        format("--tls-dir=%s", certificates),
        format("--device=%s", chipd_worker_inspect(bench->over_channel)->device->selector),
        NULL};
    int ends[2];
    pid_t *pid = allocate(sizeof *pid);
    *pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (*pid < 0)
        fail(CHIPD_ERR_NO_MEMORY, "cannot start a worker");
    if (!*pid) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDERR_FILENO);
        execv(argv[0], (char *const *)argv);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    at_end(stop_worker, pid);
    FILE *log = fdopen(ends[0], "r");
    char line[1024] = "";
    if (log)
        at_end(close_log, log);
    while (log && fgets(line, sizeof line, log)) {
        const char *url = strstr(line, "serving") ? strstr(line, "tls+tcp://") : NULL;
        if (url)
            return format("%.*s", (int)strcspn(url, "\n"), url);
    }
    fail(CHIPD_ERR_UNREACHABLE, "a worker with TLS did not start: %s", line);
}

static void measure(void *data) {
    struct bench *bench = data;
    static const char *const files[] = {"pki", "pki/ca.crt", "pki/ca.key"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        scratch_path(files[i]);
    const char *server = issue(LOOPBACK, true), *client = issue("bench", false);
    chipd_worker *worker =
        connection_open(CHIPD_CONNECT_OPTIONS(.url = start_worker(bench, server), .tls_dir = client,
                                              .transport = CHIPD_TRANSPORT_NNG));
    measure_large(bench, worker, allocate(bench->large_bytes), tls_floor(bench, server, client),
                  "stream");
}

void measure_tls(struct bench *bench) {
    size_t rounds = bench->rounds;
    bench->rounds = rounds < MAX_TLS_ROUNDS ? rounds : MAX_TLS_ROUNDS;
    struct failure failure = outcome_try(measure, bench);
    bench->rounds = rounds;
    if (failure.status == CHIPD_ERR_UNSUPPORTED)
        bench->skipped = failure.message;
    else if (failure.status)
        fail_with(failure.status, failure.message);
}
