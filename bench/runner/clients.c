/* The measures of many clients at once: threads with a connection each, or processes. */
#include "bench/runner/clients.h"

#include "bench/runner/kernels.h"
#include "bench/runner/peer.h"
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
    _Atomic uint64_t done; /* runs */
    uint64_t counted;      /* the runs that were done in the timed parts */
    bool has_failed;
    pthread_t thread;
    struct small smalls[DEPTH];
};

/* finish_run() waits for a job, and says whether it gave the right result. */
static bool finish_run(chipd_job *job, const struct small *small) {
    bool is_right = chipd_job_wait(job, CHIPD_FOREVER) == CHIPD_OK;
    chipd_job_destroy(job);
    for (size_t i = 0; i < SMALL_WORDS; i++)
        is_right &= small->out[i] == 2 * small->in[i] + 1;
    return is_right;
}

/* keep_submitting() is a client's thread. It keeps DEPTH runs in flight until it must stop. */
static void *keep_submitting(void *data) {
    struct client *client = data;
    chipd_job *jobs[DEPTH] = {0};
    /* Once it stops submitting, it goes round once more for the runs that are in flight. */
    for (uint32_t i = 0, left = DEPTH; left; i++) {
        struct small *small = &client->smalls[i % DEPTH];
        chipd_job **job = &jobs[i % DEPTH];
        if (*job) {
            if (!finish_run(*job, small))
                client->has_failed = true;
            client->done++;
            *job = NULL;
        }
        if (*client->must_stop || client->has_failed) {
            left--;
            continue;
        }
        small->in[i % SMALL_WORDS] = i;
        bind_small(client->args, small);
        if (chipd_submit(client->worker, client->kernel, client->args, NULL, job))
            client->has_failed = true;
    }
    return NULL;
}

/* take_turn() has the clients work side by side. It returns the time divided by all their runs. */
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

/* measure_crowd() times CLIENTS threads of so many tenants. One more client works alone, as the
 * floor. */
static void measure_crowd(struct bench *bench, size_t tenants) {
    struct client *clients = allocate((CLIENTS + 1) * sizeof *clients);
    chipd_callable *kernel = bench_kernel("twice");
    for (size_t i = 0; i <= CLIENTS; i++) {
        clients[i] = (struct client){.worker = bench_connect_to_tenant(bench, i % tenants),
                                     .kernel = kernel,
                                     .args = args_create_for_command()};
        run_small(clients[i].worker, kernel, clients[i].args);
    }
    for (size_t round = 0; round <= bench->rounds; round++) {
        double alone = take_turn(&clients[CLIENTS], 1);
        bench_add_round(bench, round, take_turn(clients, CLIENTS), alone);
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
        double started = seconds_now(), seconds = 0, runs = 0;
        while (seconds < CROWD_SECONDS) {
            run_small(worker, kernel, args);
            runs++;
            seconds = seconds_now() - started;
        }
        dprintf(STDOUT_FILENO, "%.9g\n", seconds / runs);
    }
}

/* take_turn_together() has the processes work side by side. It returns the time divided by all
 * their runs. */
static double take_turn_together(struct peer *const *crowd) {
    for (size_t i = 0; i < CLIENTS; i++)
        peer_send(crowd[i], "crowd", 1);
    double rate = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        rate += 1 / *peer_receive(crowd[i], "crowd", 1);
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
        bench_add_round(bench, round, take_turn_together(clients), theirs);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        peer_stop(floors[i]);
        peer_stop(clients[i]);
    }
}
