/* The profiles of a session's runs, which its client may still fetch. Only the event loop calls
 * these functions. */
#pragma once

#include "daemon/executor/device/profile.h"
#include "daemon/executor/program/program.h"

struct profile_store {
    struct list profiles; /* the newest first */
    uint64_t latest_id;
};

/* profile_store_add() takes the profile of a run of the program, and drops the oldest profiles that
 * are over the limits. It returns the profile's id, or 0 if memory has run out. */
uint64_t profile_store_add(struct profile_store *store, struct profile *profile,
                           const struct program *program);
/* profile_store_take() removes the profile from the store and returns it, or returns NULL. */
struct profile *profile_store_take(struct profile_store *store, uint64_t id);
/* profile_store_put_back() returns a profile that was taken, as the newest. */
void profile_store_put_back(struct profile_store *store, struct profile *profile);
/* profile_store_clear() destroys all its profiles. */
void profile_store_clear(struct profile_store *store);
