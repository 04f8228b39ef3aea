/* The callables that a worker has compiled for this connection. The job queue's lock guards all of
 * this. api/register.c sends the requests. */
#pragma once

#include "core/base/arena.h"
#include "core/base/map.h"

#include <chipd/chipd.h>

#include <pthread.h>

struct registration {
    uint8_t hash[CHIPD_HASH_BYTES];
    const char *label;                /* the callable's name in messages */
    const chipd_signature *signature; /* as the worker knows it; it may be NULL */
    bool is_kernel;
    bool prints;      /* so its replies need room for printed text */
    size_t job_count; /* the jobs that run it and have not ended */
    struct arena arena;
};

struct registrations {
    struct map by_hash;
    /* One thread at a time may register or unregister. It sets `is_busy` while it talks to the
     * supervisor without the lock, and signals `idle` afterwards. */
    bool is_busy;
    pthread_cond_t idle;
};

/* registration_create() returns a registration that is in no table yet, or NULL if memory runs out.
 * It needs no lock. */
struct registration *registration_create(const chipd_callable *callable);

/* registration_destroy() frees a registration that is in no table. It accepts NULL. */
void registration_destroy(struct registration *registration);

/* registrations_init() makes an empty table. */
void registrations_init(struct registrations *registrations);

/* registrations_release() destroys all registrations. It tells the worker nothing. */
void registrations_release(struct registrations *registrations);

/* registrations_find() returns the callable's registration, or NULL. */
struct registration *registrations_find(const struct registrations *registrations,
                                        const chipd_callable *callable);

/* registrations_add() takes ownership of the registration, unless it fails. */
chipd_status registrations_add(struct registrations *registrations,
                               struct registration *registration);

/* registrations_remove() destroys the callable's registration. It fails if there is none, or if a
 * job still runs it. */
chipd_status registrations_remove(struct registrations *registrations,
                                  const chipd_callable *callable);
