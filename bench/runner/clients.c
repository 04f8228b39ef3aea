/* The measures of many clients at once: threads with a connection each, or processes. */
#include "bench/runner/bench.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/operands/callable.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define CLIENTS 16
#define TENANTS 4
#define DEPTH 128
#define WARMING_MICROSECONDS 30000
#define TURN_MICROSECONDS 100000

struct client {
    chipd_worker *worker;
    const chipd_callable *kernel;
    chipd_args *args;
    const atomic_bool *must_stop;
    _Atomic uint64_t done;
    uint64_t counted; /* in the timed parts */
    bool has_failed;
    pthread_t thread;
    struct small smalls[DEPTH];
};

static bool finish_run(chipd_job *job, const struct small *small) {
    bool is_right = chipd_job_wait(job, CHIPD_FOREVER) == CHIPD_OK;
    chipd_job_destroy(job);
    for (size_t i = 0; i < SMALL_WORDS; i++)
        is_right &= small->out[i] == 2 * small->in[i] + 1;
    return is_right;
}

static void *keep_submitting(void *data) {
    struct client *client = data;
    chipd_job *jobs[DEPTH] = {0};
    for (uint32_t i = 0, left = DEPTH; left; i++) {
        struct small *small = &client->smalls[i % DEPTH];
        chipd_job **job = &jobs[i % DEPTH];
        client->has_failed |= *job && !finish_run(*job, small);
        client->done += *job != NULL;
        *job = NULL;
        if (*client->must_stop || client->has_failed) {
            left--;
            continue;
        }
        small->in[i % SMALL_WORDS] = i;
        bind_small(client->args, small);
        client->has_failed |=
            chipd_submit(client->worker, client->kernel, client->args, NULL, job) != CHIPD_OK;
    }
    return NULL;
}

/* Returns the seconds for each run of them all. */
static double take_turn(struct client *clients, size_t count) {
    atomic_bool must_stop = false;
    for (size_t i = 0; i < count; i++) {
        clients[i].must_stop = &must_stop;
        if (pthread_create(&clients[i].thread, NULL, keep_submitting, &clients[i]))
            fail(CHIPD_ERR_NO_MEMORY, "cannot start a thread");
    }
    usleep(WARMING_MICROSECONDS);
    uint64_t before[CLIENTS], runs = 0;
    for (size_t i = 0; i < count; i++)
        before[i] = clients[i].done;
    double started = seconds_now();
    usleep(TURN_MICROSECONDS);
    for (size_t i = 0; i < count; i++) {
        uint64_t own = clients[i].done - before[i];
        clients[i].counted += own;
        runs += own;
    }
    double seconds = seconds_now() - started;
    must_stop = true;
    bool has_failed = false;
    for (size_t i = 0; i < count; i++) {
        pthread_join(clients[i].thread, NULL);
        has_failed |= clients[i].has_failed;
    }
    if (has_failed)
        fail(CHIPD_ERR_RUN, "a timed run failed or gave a wrong result");
    return seconds / (double)(runs ? runs : 1);
}

static void measure_crowd(struct bench *bench, size_t tenants) {
    struct client *clients = allocate((CLIENTS + 1) * sizeof *clients);
    chipd_callable *kernel = bench_kernel("twice");
    for (size_t i = 0; i <= CLIENTS; i++) {
        clients[i] = (struct client){connect_to_bench_tenant(bench, i % tenants), kernel,
                                     args_create_for_command()};
        run_small(clients[i].worker, kernel, clients[i].args);
    }
    for (size_t round = 0; round <= bench->rounds; round++) {
        double alone = take_turn(&clients[CLIENTS], 1);
        add_round(bench, round, take_turn(clients, CLIENTS), alone);
    }
    double share = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        share += (double)clients[i].counted / CLIENTS;
    for (size_t i = 0; i < CLIENTS; i++)
        bench->unfairness = fmax(bench->unfairness, fabs((double)clients[i].counted / share - 1));
}

void measure_clients(struct bench *bench) {
    measure_crowd(bench, 1);
}

void measure_tenants(struct bench *bench) {
    measure_crowd(bench, TENANTS);
}

void bench_serve_as_client(const char *url) {
    chipd_worker *worker = connection_open_url(url, CHIPD_TRANSPORT_CHANNEL);
    chipd_callable *kernel = bench_kernel("twice");
    chipd_args *args = args_create_for_command();
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        double started = seconds_now(), seconds, runs = 0;
        for (; (seconds = seconds_now() - started) < CROWD_SECONDS; runs++)
            run_small(worker, kernel, args);
        dprintf(STDOUT_FILENO, "%.9g\n", seconds / runs);
    }
}

/* Returns the seconds for each run of them all. */
static double take_turn_together(struct peer *const *crowd) {
    for (size_t i = 0; i < CLIENTS; i++)
        peer_ask(crowd[i], "crowd", 1);
    double rate = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        rate += 1 / *peer_hear(crowd[i], "crowd", 1);
    return 1 / rate;
}

void measure_processes(struct bench *bench) {
    struct peer *floors[CLIENTS], *clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        floors[i] = crowd_peer(bench, true, i);
        clients[i] = crowd_peer(bench, false, i);
    }
    for (size_t round = 0; round <= bench->rounds; round++) {
        double theirs = take_turn_together(floors);
        add_round(bench, round, take_turn_together(clients), theirs);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        peer_stop(floors[i]);
        peer_stop(clients[i]);
    }
}
