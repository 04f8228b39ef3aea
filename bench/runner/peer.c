/* Talking to the programs that do the other side's work: chipd-floor, which needs the driver, and
 * Python. */
#include "bench/runner/peer.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/scratch.h"
#include "client/taskctl/base/text.h"
#include "core/base/embed.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(peers_script, "bench/peers.py");

struct peer {
    const char *name;
    pid_t pid;
    FILE *replies;        /* on the socket that is its stdin and stdout; NULL once it is stopped */
    struct peer *earlier; /* the peer that was started before it */
};

static struct peer *latest;

static struct peer *find(const char *name) {
    struct peer *peer = latest;
    while (peer && strcmp(peer->name, name) != 0)
        peer = peer->earlier;
    return peer;
}

void peer_stop(struct peer *peer) {
    if (peer->replies) {
        fclose(peer->replies);
        waitpid(peer->pid, NULL, 0);
    }
    peer->replies = NULL;
}

static void stop(void *peer) {
    peer_stop(peer);
}

static struct peer *start(const char *name, const char *program, const char *const *argv) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        fail(CHIPD_ERR_NO_MEMORY, "cannot make a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    struct peer *peer = allocate(sizeof *peer);
    *peer = (struct peer){.name = name, .earlier = latest};
    int code = posix_spawnp(&peer->pid, program, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    peer->replies = code ? NULL : fdopen(ends[0], "r");
    if (!peer->replies)
        fail(CHIPD_ERR_FILE, "cannot run %s: %s", program, strerror(code));
    at_end(stop, peer);
    latest = peer;
    return peer;
}

const char *find_python(struct bench *bench, const char *module) {
    const char *candidates[] = {getenv("PYTHON"), "/usr/bin/python3", "python3"}, *output;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] &&
            program_run((const char *[]){candidates[i], "-c", format("import %s", module), NULL},
                        &output))
            return candidates[i];
    bench->skipped = format("no Python with %s was found; $PYTHON can name one", module);
    return NULL;
}

struct peer *python_peer(struct bench *bench, const char *library) {
    const char *python = find(library) ? NULL : find_python(bench, library);
    if (python)
        start(library, python,
              (const char *[]){python, scratch_text(format("with_%s.py", library), peers_script),
                               library, format("%zu", bench->large_bytes),
                               chipd_worker_inspect(bench->over_channel)->device->name,
                               chipd_worker_inspect(bench->over_channel)->url, NULL});
    return find(library);
}

struct peer *gpu_peer(struct bench *bench, const char *library) {
    if (!bench_is_on_cpu(bench))
        return python_peer(bench, library);
    bench->skipped = "it needs a GPU";
    return NULL;
}

void peer_send(struct peer *peer, const char *work, size_t count) {
    const char *request = format("%s %zu\n", work, count);
    send(fileno(peer->replies), request, strlen(request), MSG_NOSIGNAL);
}

const double *peer_receive(struct peer *peer, const char *work, size_t count) {
    double *seconds = allocate(count * sizeof *seconds);
    for (size_t i = 0; i < count; i++) {
        char line[256] = "it ended";
        if (fgets(line, sizeof line, peer->replies))
            seconds[i] = strtod(line, NULL);
        /* A peer that fails prints its reason instead of a time. */
        if (!(seconds[i] > 0))
            fail(CHIPD_ERR_RUN, "%s failed at '%s': %.*s", peer->name, work,
                 (int)strcspn(line, "\n"), line);
    }
    return seconds;
}

const double *peer_measure(struct peer *peer, const char *work, size_t count) {
    peer_send(peer, work, count);
    return peer_receive(peer, work, count);
}

static struct peer *start_floor(struct bench *bench, const char *name, const char *server,
                                const char *client) {
    const chipd_device_info *device = chipd_worker_inspect(bench->over_channel)->device;
    const char *program = program_beside("chipd-floor");
    return start(name, program,
                 (const char *[]){program, bench_is_on_cuda(bench) ? "cuda" : "opencl",
                                  device->name, device->uuid, format("%zu", bench->large_bytes),
                                  server, client, NULL});
}

struct peer *tls_floor(struct bench *bench, const char *server, const char *client) {
    return start_floor(bench, "the floor of TLS", server, client);
}

struct peer *crowd_peer(struct bench *bench, bool is_floor, size_t number) {
    if (is_floor)
        return start_floor(bench, format("floor %zu", number), NULL, NULL);
    return start(format("client %zu", number), "/proc/self/exe",
                 (const char *[]){CLIENT_PROGRAM_NAME, "bench", "--worker",
                                  chipd_worker_inspect(bench->over_channel)->url, NULL});
}

const double *floor_measure(struct bench *bench, const char *work, size_t count) {
    static const char name[] = "the floor";
    struct peer *peer = find(name);
    if (!peer)
        peer = start_floor(bench, name, NULL, NULL);
    return peer_measure(peer, work, count);
}
