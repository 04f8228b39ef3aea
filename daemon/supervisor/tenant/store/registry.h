/* A tenant's callables, by hash. They are kept as sealed bytes, which only an executor parses. A
 * callable that no connection holds stays cached for a while, so that the next client process finds
 * it compiled. */
#pragma once

#include "core/base/map.h"
#include "daemon/supervisor/process/control.h"
#include "daemon/supervisor/tenant/account/user.h"
#include "daemon/supervisor/tenant/store/backoff.h"
#include "proto/codec.h"

/* These limit the callables that one user's connections hold or are sending. */
#define MAX_CALLABLES 8192
#define MAX_REGISTRY_BYTES ((uint64_t)4 << 30)

struct registry {
    struct user *user;
    struct control *control;
    const struct backoff *backoff;
    struct map by_hash; /* of struct registered, by hash_key() */
};

/* One callable in a registry. */
struct registered {
    struct registry *registry;
    uint8_t hash[CHIPD_HASH_BYTES];
    int fd; /* It is the sealed memfd that holds the callable's bytes. */
    uint64_t size;
    size_t references;
    struct list cache_link; /* It is in the user's cache while it has no references. */

    struct compile *compile; /* compiles.c sets it while the callable is being loaded. */
    bool is_loaded;          /* An executor has loaded it once, so the next two fields are set. */
    char label[MAX_LABEL_BYTES];
    struct frame reply; /* It answers each Register request for the callable. */
};

/* registry_init() sets up an empty registry, which borrows the other arguments. */
void registry_init(struct registry *registry, struct user *user, struct control *control,
                   const struct backoff *backoff);

/* registry_release() frees a registry whose callables have no references. */
void registry_release(struct registry *registry);

/* registry_find() returns the callable with the given hash, or NULL. It adds no reference. */
struct registered *registry_find(const struct registry *registry, const uint8_t *hash);

/* registry_label() returns what messages call a callable, or "a callable" if none is loaded under
 * the hash. The text lasts as long as the callable does. */
const char *registry_label(const struct registry *registry, const uint8_t *hash);

/* registry_reserve() counts a callable that is being uploaded against the user's limits. */
chipd_status registry_reserve(struct registry *registry, uint64_t size);

/* registry_unreserve() undoes registry_reserve(). */
void registry_unreserve(struct registry *registry, uint64_t size);

/* registry_add() adds a callable that is not loaded yet. It takes `fd` and uses up a reservation,
 * even if it fails. The caller must give the callable its first reference at once. */
chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          struct registered **out);

/* registry_drop_cached() removes the callables that have no references. */
void registry_drop_cached(struct registry *registry);

/* registry_send_all() tells a new executor about all callables that have been loaded before. */
void registry_send_all(struct registry *registry);

/* registered_ref() adds a reference. A callable counts against its user's limits while it has
 * one. */
void registered_ref(struct registered *callable);

/* registered_unref() drops a reference. With the last one, the callable goes into the user's cache
 * if `keep_cached` is set, and is removed otherwise. */
void registered_unref(struct registered *callable, bool keep_cached);

/* registered_mark_loaded() keeps what an executor has reported on loading the callable. */
chipd_status registered_mark_loaded(struct registered *callable, Chipd__Registered *report);

/* registered_send() tells the executor about a callable, and about its quarantine if it is in one.
 * With a `command_id` the executor loads it now and answers; with 0, it loads it at its first
 * run. */
void registered_send(struct registered *callable, uint64_t command_id);
