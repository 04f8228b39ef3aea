/* A tenant's callables, by hash. They are kept as sealed bytes, which only an executor parses. One
 * that no connection holds stays for a while, so that the next process finds it compiled. */
#pragma once

#include "core/map.h"
#include "daemon/supervisor/ticket.h"
#include "proto/codec.h"

#define MAX_CALLABLES 8192
#define MAX_REGISTRY_BYTES ((uint64_t)4 << 30)

struct registered {
    uint8_t hash[CHIPD_HASH_BYTES];
    bool loaded;
    char label[CHIPD_MAX_NAME + 1];
    struct frame reply;  /* to a Register, once it is loaded */
    struct list waiters; /* for `on_loaded` to use */

    struct registry *registry;
    int fd;
    uint64_t size;
    size_t holders;
    struct list unheld;
    struct ticket ticket;
    void (*on_loaded)(struct registered *, chipd_status);
};

struct registry {
    struct tenant *tenant;
    struct map callables; /* by hash_key() */
    uint64_t bytes;
    struct list unheld; /* the longest unused first */
    size_t unheld_count;
    uint64_t unheld_bytes;
};

void registry_init(struct registry *registry, struct tenant *tenant);
struct registered *registry_find(const struct registry *registry, const uint8_t *hash);
/* Takes `fd`, and has the executor load it. `on_loaded` is called once, later. After a failure the
 * entry is gone when it returns. */
chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          void (*on_loaded)(struct registered *, chipd_status),
                          struct registered **out);
void registry_hold(struct registered *callable);
void registry_release(struct registered *callable, bool keep_cached);

/* Tells a new executor about every callable. */
void registry_resend(struct registry *registry);
