/* Keeping callables, counting them against their user's limits, and caching unused ones. */
#include "daemon/supervisor/tenant/store/registry.h"

#include "core/callable/callable.h"
#include "proto/channel/memfd.h"

#include <stdio.h>

/* These limit each user's cache of callables that have no references. */
#define MAX_CACHED 256
#define MAX_CACHED_BYTES (256 * MIB)

void registry_init(struct registry *registry, struct user *user, struct control *control,
                   const struct backoff *backoff) {
    *registry = (struct registry){.user = user, .control = control, .backoff = backoff};
}

void registry_release(struct registry *registry) {
    registry_drop_cached(registry);
    assert(!registry->by_hash.count);
    map_release(&registry->by_hash);
}

struct registered *registry_find(const struct registry *registry, const uint8_t *hash) {
    struct registered *callable = map_get(&registry->by_hash, hash_key(hash));
    return callable && hash_equal(callable->hash, hash) ? callable : NULL;
}

const char *registry_label(const struct registry *registry, const uint8_t *hash) {
    const struct registered *callable = registry_find(registry, hash);
    return callable && callable->is_loaded ? callable->label : "a callable";
}

static Chipd__Command command_about(struct registered *callable, Chipd__Command__Kind kind) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    command.hash = (ProtobufCBinaryData){sizeof callable->hash, callable->hash};
    return command;
}

static void leave_cache(struct registered *callable) {
    if (list_empty(&callable->cache_link))
        return;
    struct user *user = callable->registry->user;
    list_remove(&callable->cache_link);
    user->cached_count--;
    user->cached_bytes -= callable->size;
}

static void destroy(struct registered *callable) {
    assert(!callable->references && !callable->compile);
    leave_cache(callable);
    map_remove(&callable->registry->by_hash, hash_key(callable->hash));
    Chipd__Command command = command_about(callable, CHIPD__COMMAND__KIND__REMOVE_CALLABLE);
    control_send(callable->registry->control, &command, NULL);
    close(callable->fd);
    free(callable->reply.head);
    free(callable);
}

/* Caches the callable, and evicts the user's oldest ones if the cache is then too full. */
static void enter_cache(struct registered *callable) {
    struct user *user = callable->registry->user;
    list_append(&user->cached_callables, &callable->cache_link);
    user->cached_count++;
    user->cached_bytes += callable->size;
    LIST_EACH(oldest, &user->cached_callables, struct registered, cache_link) {
        if (user->cached_count <= MAX_CACHED && user->cached_bytes <= MAX_CACHED_BYTES)
            break;
        destroy(oldest);
    }
}

static void charge(struct user *user, uint64_t size) {
    user->callables++;
    user->callable_bytes += size;
}

chipd_status registry_reserve(struct registry *registry, uint64_t size) {
    struct user *user = registry->user;
    if (user->callables >= MAX_CALLABLES || user->callable_bytes + size > MAX_REGISTRY_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "a user has at most %d callables, of %d GiB in all",
                    MAX_CALLABLES, (int)(MAX_REGISTRY_BYTES >> 30));
    charge(user, size);
    return CHIPD_OK;
}

void registry_unreserve(struct registry *registry, uint64_t size) {
    struct user *user = registry->user;
    assert(user->callables && user->callable_bytes >= size);
    user->callables--;
    user->callable_bytes -= size;
}

chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          struct registered **out) {
    CLEANUP(close_fd) int owned = fd;
    registry_unreserve(registry, size);
    if (map_get(&registry->by_hash, hash_key(hash)))
        return FAIL(CHIPD_ERR_CALLABLE, "another callable's hash begins like this one's");
    TRY(memfd_freeze(fd));
    struct registered *callable = malloc(sizeof *callable);
    if (!callable || map_put(&registry->by_hash, hash_key(hash), callable)) {
        free(callable);
        return FAIL_NO_MEMORY();
    }
    *callable = (struct registered){.registry = registry, .fd = take_fd(&owned), .size = size};
    memcpy(callable->hash, hash, sizeof callable->hash);
    list_init(&callable->cache_link);
    *out = callable;
    return CHIPD_OK;
}

void registry_drop_cached(struct registry *registry) {
    LIST_EACH(callable, &registry->user->cached_callables, struct registered, cache_link)
        if (callable->registry == registry)
            destroy(callable);
}

void registry_send_all(struct registry *registry) {
    struct registered *callable;
    MAP_EACH(callable, &registry->by_hash)
        if (callable->is_loaded)
            registered_send(callable, 0);
}

void registered_ref(struct registered *callable) {
    if (!callable->references) {
        leave_cache(callable);
        charge(callable->registry->user, callable->size);
    }
    callable->references++;
}

void registered_unref(struct registered *callable, bool keep_cached) {
    assert(callable->references);
    callable->references--;
    if (callable->references)
        return;
    registry_unreserve(callable->registry, callable->size);
    if (keep_cached)
        enter_cache(callable);
    else
        destroy(callable);
}

chipd_status registered_mark_loaded(struct registered *callable, Chipd__Registered *report) {
    assert(!callable->is_loaded);
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_REGISTERED;
    reply.registered = report;
    callable->reply.head = malloc(chipd__reply__get_packed_size(&reply));
    if (!callable->reply.head)
        return FAIL_NO_MEMORY();
    callable->reply.head_size = chipd__reply__pack(&reply, callable->reply.head);
    snprintf(callable->label, sizeof callable->label, "%s", report->label);
    callable->is_loaded = true;
    return CHIPD_OK;
}

void registered_send(struct registered *callable, uint64_t command_id) {
    struct registry *registry = callable->registry;
    Chipd__Command add = command_about(callable, CHIPD__COMMAND__KIND__ADD_CALLABLE);
    add.command_id = command_id;
    control_send_with_fd(registry->control, &add, callable->fd);
    Chipd__Command quarantine = command_about(callable, CHIPD__COMMAND__KIND__QUARANTINE);
    quarantine.not_before = backoff_not_before(registry->backoff, callable->hash);
    if (quarantine.not_before)
        control_send(registry->control, &quarantine, NULL);
}
