/* A tenant's callables, by hash. They are kept as sealed bytes, which only an executor parses. One
 * that no connection holds stays for a while, so that the next process finds it compiled. */
#pragma once

#include "core/base/map.h"
#include "daemon/shared/journal.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/ticket.h"
#include "proto/codec.h"

/* That one user's connections hold, or are sending. */
#define MAX_CALLABLES 8192
#define MAX_REGISTRY_BYTES ((uint64_t)4 << 30)

struct registered {
    uint8_t hash[CHIPD_HASH_BYTES];
    bool loaded;
    char label[MAX_LABEL_BYTES];
    struct frame reply; /* to a Register, once it is loaded */

    struct registry *registry;
    int fd;
    uint64_t size;
    size_t holders;
    struct list unheld;

    /* compiles.c, until it is loaded: */
    struct list loading, waiters;
    uint64_t unwanted_since;
    struct ticket ticket;
    void (*on_loaded)(struct request *, struct registered *, chipd_status);
};

struct registry {
    struct tenant *tenant;
    struct map callables; /* by hash_key() */
    struct list loading;
};

void registry_init(struct registry *registry, struct tenant *tenant);
struct registered *registry_find(const struct registry *registry, const uint8_t *hash);
/* It lasts as long as the callable, or for ever if that is gone. */
const char *registry_label(const struct registry *registry, const uint8_t *hash);

/* Counts a callable against the user's limits, until the second is called or it is added. */
chipd_status registry_reserve(struct registry *registry, uint64_t size);
void registry_unreserve(struct registry *registry, uint64_t size);
/* Takes `fd`. It is not loaded, and must get a holder. */
chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          struct registered **out);
void registry_hold(struct registered *callable);
void registry_release(struct registered *callable, bool keep_cached);

void registry_drop_unheld(struct registry *registry);

/* Tell the executor about one callable, and a new one about all that are loaded. */
void registry_send(struct registered *callable);
void registry_resend(struct registry *registry);
