#include "daemon/supervisor/registry.h"

#include "core/callable/callable.h"
#include "daemon/supervisor/tenant.h"
#include "proto/channel/memfd.h"

#include <stdio.h>

#define MAX_UNHELD 256
#define MAX_UNHELD_BYTES (256 * MIB)

void registry_init(struct registry *registry, struct tenant *tenant) {
    *registry = (struct registry){.tenant = tenant};
    list_init(&registry->loading);
}

struct registered *registry_find(const struct registry *registry, const uint8_t *hash) {
    struct registered *callable = map_get(&registry->callables, hash_key(hash));
    return callable && hash_equal(callable->hash, hash) ? callable : NULL;
}

const char *registry_label(const struct registry *registry, const uint8_t *hash) {
    const struct registered *callable = registry_find(registry, hash);
    return callable && callable->loaded ? callable->label : "a callable";
}

static void order(struct registered *callable, Chipd__Command__Kind kind) {
    Chipd__Command message = CHIPD__COMMAND__INIT;
    message.kind = kind;
    message.command_id = callable->ticket.id;
    message.hash = (ProtobufCBinaryData){sizeof callable->hash, callable->hash};
    struct packet_fds fds = {kind == CHIPD__COMMAND__KIND__ADD_CALLABLE, {callable->fd}};
    tenant_order(callable->registry->tenant, &message, &fds);
}

static void leave_cache(struct registered *callable) {
    if (list_empty(&callable->unheld))
        return;
    list_remove(&callable->unheld);
    callable->registry->tenant->user->unheld_count--;
    callable->registry->tenant->user->unheld_bytes -= callable->size;
}

static void destroy(struct registered *callable) {
    leave_cache(callable);
    map_remove(&callable->registry->callables, hash_key(callable->hash));
    order(callable, CHIPD__COMMAND__KIND__REMOVE_CALLABLE);
    close(callable->fd);
    free(callable->reply.head);
    free(callable);
}

static void count(struct registry *registry, uint64_t size) {
    registry->tenant->user->callables++;
    registry->tenant->user->callable_bytes += size;
}

chipd_status registry_reserve(struct registry *registry, uint64_t size) {
    const struct user *user = registry->tenant->user;
    if (user->callables >= MAX_CALLABLES || user->callable_bytes + size > MAX_REGISTRY_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d callables, of %d GiB in all",
                    MAX_CALLABLES, (int)(MAX_REGISTRY_BYTES >> 30));
    count(registry, size);
    return CHIPD_OK;
}

void registry_unreserve(struct registry *registry, uint64_t size) {
    registry->tenant->user->callables--;
    registry->tenant->user->callable_bytes -= size;
}

chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          struct registered **out) {
    CLEANUP(close_fd) int owned = fd;
    registry_unreserve(registry, size);
    if (map_get(&registry->callables, hash_key(hash)))
        return FAIL(CHIPD_ERR_CALLABLE, "another callable's hash begins like this one's");
    TRY(memfd_freeze(fd));
    struct registered *callable = malloc(sizeof *callable);
    if (!callable || map_put(&registry->callables, hash_key(hash), callable)) {
        free(callable);
        return FAIL_NO_MEMORY();
    }
    *callable = (struct registered){.registry = registry, .fd = take_fd(&owned), .size = size};
    memcpy(callable->hash, hash, sizeof callable->hash);
    list_init(&callable->waiters);
    list_init(&callable->unheld);
    *out = callable;
    return CHIPD_OK;
}

void registry_hold(struct registered *callable) {
    leave_cache(callable);
    if (!callable->holders++)
        count(callable->registry, callable->size);
}

void registry_release(struct registered *callable, bool keep_cached) {
    struct registry *registry = callable->registry;
    if (--callable->holders)
        return;
    registry_unreserve(registry, callable->size);
    if (!keep_cached) {
        destroy(callable);
        return;
    }
    struct user *user = registry->tenant->user;
    list_append(&user->unheld, &callable->unheld);
    user->unheld_count++;
    user->unheld_bytes += callable->size;
    LIST_EACH(oldest, &user->unheld, struct registered, unheld) {
        if (user->unheld_count <= MAX_UNHELD && user->unheld_bytes <= MAX_UNHELD_BYTES)
            break;
        destroy(oldest);
    }
}

void registry_drop_unheld(struct registry *registry) {
    LIST_EACH(callable, &registry->tenant->user->unheld, struct registered, unheld)
        if (callable->registry == registry)
            destroy(callable);
}

void registry_send(struct registered *callable) {
    order(callable, CHIPD__COMMAND__KIND__ADD_CALLABLE);
    offences_resend(callable->registry->tenant, callable->hash);
}

void registry_resend(struct registry *registry) {
    struct registered *callable;
    MAP_EACH(callable, &registry->callables)
        if (callable->loaded)
            registry_send(callable);
}
