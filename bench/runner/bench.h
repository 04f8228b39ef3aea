/* taskctl bench: the worker and a floor take turns at the same work, in one run on one device. */
#pragma once

#include "bench/workloads.h"

#include <chipd/chipd.h>

struct samples {
    double *seconds;
    size_t count, capacity;
};

struct bench {
    chipd_worker *local, *remote; /* over the channel, and over nng */
    size_t rounds;
    size_t large_bytes;
    size_t bytes_each_way; /* of a measure in GB/s; at first those */
    struct samples ours, theirs;
    double unfairness;   /* of a measure with many clients: the farthest from an equal share */
    const char *skipped; /* why the measure could not be taken */
};

void samples_add(struct samples *samples, double seconds);

/* A sample of each side, unless it is round 0, which only warms up. */
void add_round(struct bench *bench, size_t round, double ours, double theirs);
void check_word(uint32_t got, uint32_t wanted);
/* NULL if none has the module, and then the measure is skipped. */
const char *find_python(struct bench *bench, const char *module);

bool bench_is_on_cpu(const struct bench *bench);
bool bench_is_on_cuda(const struct bench *bench);

/* copy.c */
void measure_cast(struct bench *bench);
void measure_copy(struct bench *bench);
void measure_upload(struct bench *bench);
void measure_turn(struct bench *bench);
void measure_turn_shared(struct bench *bench);
void measure_turn_staged(struct bench *bench);
/* The last two are what a copy takes besides its source and its destination. */
struct memory_cost {
    double tensor_mib, client_mib, worker_mib;
};
struct memory_cost measure_memory(struct bench *bench);

struct peer;
/* peer.c. Each is started when it is first needed. NULL if the measure is skipped. */
struct peer *python_peer(struct bench *bench, const char *library);
struct peer *gpu_peer(struct bench *bench, const char *library);
/* One of several processes: a chipd-floor, or a chipd-bench that answers in
 * bench_serve_as_client(). */
struct peer *crowd_peer(struct bench *bench, bool is_floor, size_t number);
void peer_stop(struct peer *peer);
/* Has it do the work `count` times, and returns the seconds of each. It is the next two in one. */
const double *peer_measure(struct peer *peer, const char *work, size_t count);
void peer_ask(struct peer *peer, const char *work, size_t count);
const double *peer_hear(struct peer *peer, const char *work, size_t count);
/* The same with chipd-floor. */
const double *floor_measure(struct bench *bench, const char *work, size_t count);
/* Another chipd-floor, whose stream has TLS with these two folders of certificates. */
struct peer *tls_floor(struct bench *bench, const char *server, const char *client);

/* runs.c. Each fills the samples of both sides. */
void measure_local(struct bench *bench);
void measure_local_mapped(struct bench *bench);
void measure_local_cupy(struct bench *bench);
void measure_local_torch(struct bench *bench);
void measure_python(struct bench *bench);
void measure_python_cupy(struct bench *bench);
void measure_dask(struct bench *bench);
void measure_over_nng(struct bench *bench);
void measure_pipelined(struct bench *bench);
void measure_shared(struct bench *bench);
void measure_duplex(struct bench *bench);
void measure_stream(struct bench *bench);
/* There and back, beside the floor's `work`. `floor` is NULL for the usual one. */
void measure_large(struct bench *bench, chipd_worker *worker, uint32_t *words, struct peer *floor,
                   const char *work);

/* tls.c */
void measure_tls(struct bench *bench);

/* What the other files need of those. The first is of an OpenCL source and bench/kernels.cu. */
chipd_callable *bench_pair(const char *source, const char *name, const char *entry);
chipd_callable *bench_kernel(const char *entry);
void bind_small(chipd_args *args, struct small *small);
/* Runs `twice` and checks it. */
void run_small(chipd_worker *worker, const chipd_callable *kernel, chipd_args *args);

/* faults.c. The first, like connection_open_url(), is for a tenant that has nothing to lose. */
chipd_worker *connect_to_bench_tenant(const struct bench *bench, size_t number);
void measure_fault(struct bench *bench);
void measure_second_fault(struct bench *bench);
void measure_hang(struct bench *bench);

/* clients.c */
void measure_clients(struct bench *bench);
void measure_tenants(struct bench *bench);
void measure_processes(struct bench *bench);
#define CLIENT_PROGRAM_NAME "taskctl-bench-client"
/* bench_serve_as_client() is what bench does in a chipd-bench that it has started under that name.
 */
void bench_serve_as_client(const char *url);

/* attention.c */
void measure_attention(struct bench *bench);
void measure_attention_moved(struct bench *bench);

/* graph.c. The last gives the MiB that a million tasks take more than a thousand. */
void measure_task(struct bench *bench);
void measure_flat(struct bench *bench);
void measure_chain(struct bench *bench);
void measure_replay(struct bench *bench);
void measure_replay_graph(struct bench *bench);
void measure_queues(struct bench *bench);
double measure_graph_memory(struct bench *bench);

/* process.c. The first reads a line such as "VmRSS:" of a process's status. */
double process_mib(uint64_t pid, const char *key);
void measure_submit(struct bench *bench);
struct idle_cost {
    double cpu_percent; /* of one core, for the supervisor and the executor together */
    double supervisor_mib;
};
struct idle_cost measure_idle(struct bench *bench);
