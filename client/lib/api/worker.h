/* A connection to a worker, and all that belongs to it.
 *
 * No thread of ours stands between a caller and the executor. Whoever submits, waits or polls moves
 * every job along, under `lock`. A helper thread starts only if a job cannot go on by itself. */
#pragma once

#include "client/lib/transport/transport.h"
#include "client/lib/transport/private_worker.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/ranges.h"
#include "proto/channel/spin.h"

/* Large tensors in ordinary memory pass through this many chunks of pinned, shared memory. */
#define WINDOW_CHUNKS 4
#define CHUNK_BYTES (4 * MIB)

struct registration {
    uint8_t hash[CHIPD_HASH_BYTES];
    const char *label;
    const chipd_signature *signature;
    bool is_kernel, prints;
    size_t jobs; /* that have not ended */
    struct arena arena;
};

struct shared {
    uint8_t *start;
    size_t size;
    uint64_t id;       /* 0 if the worker does not have it */
    size_t references; /* the user's, and one for each use by a job */
    bool is_kept;      /* mapped, after the connection has ended */
    struct ranges
        marks; /* as the executor has them, for the tensors that do not reach it in place */
};

/* A request in flight. */
struct call {
    struct list link;
    chipd_job *job; /* NULL if its outcome does not matter */
    enum {
        CALL_CREATE,
        CALL_UPLOAD,
        CALL_MAIN,
        CALL_DOWNLOAD,
        CALL_FREE
    } kind;
    const struct job_tensor *tensor; /* these three: of a chunk */
    uint64_t first, count;
    int chunk; /* of the window, or -1 */
};

struct chipd_worker {
    chipd_worker_info info;
    struct arena arena; /* for `info` */
    struct endpoint endpoint;
    struct private_worker private_worker;
    struct link link;
    struct carrier *carrier;
    int attach_socket; /* -1 over nng */
    /* Each is held across an exchange with the supervisor, and taken before `lock`. */
    pthread_mutex_t register_lock, share_lock;

    pthread_mutex_t lock; /* guards all below */
    struct map registrations;
    struct shared **shared; /* by rising address */
    size_t shared_count, shared_capacity;
    struct shared *window;
    bool window_settled;  /* set once, under the share lock too */
    unsigned busy_chunks; /* a bit for each */
    uint64_t last_buffer_id;
    struct list residents;

    struct list active, ended, spare; /* every job is in one; `active` is in the order submitted */
    struct list unsent, finishing;    /* the active jobs that have something to send */
    struct list unreported;           /* the ended ones that chipd_next_ended() has yet to return */
    size_t spare_count;
    size_t grouped_jobs; /* active ones that are parts of a group's */
    uint64_t last_job_number;
    _Atomic uint64_t next_stop; /* no unsent job is to stop before this */
    uint64_t bulk_bytes;        /* of device buffers, for jobs that have begun */
    struct list free_calls;
    struct call calls[CHANNEL_DEPTH];
    struct arena scratch;
    struct saved_error loss; /* why the connection is of no more use */

    pthread_cond_t changed; /* a job has ended, or nobody is listening */
    bool listening;         /* a thread is waiting on the carrier, and owns `spinner` */
    atomic_bool leaving;    /* that thread must not wait any more */
    struct spinner spinner;
    int event_fd;
    pthread_t helper;
    pthread_cond_t helper_wanted;
    bool has_helper;
};

/* Refuses NULL, and the child of a fork. */
chipd_status worker_check(const chipd_worker *worker);

/* Asks for `info` again. What that pointed to stays valid. */
chipd_status worker_refresh_info(chipd_worker *worker);
/* For a request that the supervisor answers with no body. */
chipd_status worker_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                         int patience_ms);

/* registration.c. Under the lock; NULL if the callable is not registered. */
struct registration *registration_find(const chipd_worker *worker, const chipd_callable *callable);
void registrations_release(chipd_worker *worker);

/* resident.c */
void residents_release(chipd_worker *worker);

/* shared.c. Under the lock: the buffer that holds the bytes, or NULL. Refuses a part of one. */
chipd_status shared_find(const chipd_worker *worker, uintptr_t start, uint64_t size,
                         struct shared **out);
/* Under the lock. Accepts NULL. */
void shared_release(chipd_worker *worker, struct shared *shared);
/* Without the lock. If there can be no window, large tensors go in payloads. */
void shared_open_window(chipd_worker *worker);
void shared_release_all(chipd_worker *worker);
