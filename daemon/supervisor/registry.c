#include "daemon/supervisor/registry.h"

#include "core/callable.h"
#include "daemon/supervisor/tenant.h"
#include "proto/memfd.h"

#include <stdio.h>

#define MAX_UNHELD 256
#define MAX_UNHELD_BYTES (256 * MIB)

void registry_init(struct registry *registry, struct tenant *tenant) {
    *registry = (struct registry){.tenant = tenant};
    list_init(&registry->unheld);
}

struct registered *registry_find(const struct registry *registry, const uint8_t *hash) {
    struct registered *callable = map_get(&registry->callables, hash_key(hash));
    return callable && hash_equal(callable->hash, hash) ? callable : NULL;
}

static void order(struct registered *callable, Chipd__Order__Kind kind) {
    Chipd__Order message = CHIPD__ORDER__INIT;
    message.kind = kind;
    message.ticket = callable->ticket.id;
    message.hash = (ProtobufCBinaryData){sizeof callable->hash, callable->hash};
    struct packet_fds fds = {kind == CHIPD__ORDER__KIND__ADD_CALLABLE, {callable->fd}};
    tenant_order(callable->registry->tenant, &message, &fds);
}

static void leave_cache(struct registered *callable) {
    if (list_empty(&callable->unheld))
        return;
    list_remove(&callable->unheld);
    callable->registry->unheld_count--;
    callable->registry->unheld_bytes -= callable->size;
}

static void destroy(struct registered *callable) {
    leave_cache(callable);
    map_remove(&callable->registry->callables, hash_key(callable->hash));
    callable->registry->bytes -= callable->size;
    order(callable, CHIPD__ORDER__KIND__REMOVE_CALLABLE);
    close(callable->fd);
    free(callable->reply.head);
    free(callable);
}

static chipd_status keep_outcome(struct registered *callable, const Chipd__Report *report) {
    if (!report->registered)
        return FAIL(CHIPD_ERR_PROTOCOL, "the executor's report lacks a signature");
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_REGISTERED;
    reply.registered = report->registered;
    callable->reply.head = malloc(chipd__reply__get_packed_size(&reply));
    if (!callable->reply.head)
        return FAIL_NO_MEMORY();
    callable->reply.head_size = chipd__reply__pack(&reply, callable->reply.head);
    snprintf(callable->label, sizeof callable->label, "%s", report->label);
    callable->loaded = true;
    return CHIPD_OK;
}

static void on_report(struct ticket *ticket, const Chipd__Report *report, chipd_status status) {
    struct registered *callable = CONTAINER_OF(ticket, struct registered, ticket);
    if (!status)
        status = keep_outcome(callable, report);
    else if (status == CHIPD_ERR_EXECUTOR_DIED)
        status = FAIL(CHIPD_ERR_BUILD, "the callable could not be compiled or loaded: %s",
                      chipd_error());
    callable->on_loaded(callable, status);
    registry_release(callable, !status);
}

chipd_status registry_add(struct registry *registry, const uint8_t *hash, int fd, uint64_t size,
                          void (*on_loaded)(struct registered *, chipd_status),
                          struct registered **out) {
    CLEANUP(close_fd) int owned = fd;
    if (registry->callables.count - registry->unheld_count >= MAX_CALLABLES ||
        registry->bytes - registry->unheld_bytes + size > MAX_REGISTRY_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "a worker holds at most %d callables, of %d GiB in all",
                    MAX_CALLABLES, (int)(MAX_REGISTRY_BYTES >> 30));
    if (map_get(&registry->callables, hash_key(hash)))
        return FAIL(CHIPD_ERR_CALLABLE, "another callable's hash begins like this one's");
    TRY(memfd_freeze(fd));
    struct registered *callable = malloc(sizeof *callable);
    if (!callable || map_put(&registry->callables, hash_key(hash), callable)) {
        free(callable);
        return FAIL_NO_MEMORY();
    }
    /* The load is its first holder. */
    *callable = (struct registered){.registry = registry,
                                    .fd = take_fd(&owned),
                                    .size = size,
                                    .holders = 1,
                                    .on_loaded = on_loaded};
    memcpy(callable->hash, hash, sizeof callable->hash);
    list_init(&callable->waiters);
    list_init(&callable->unheld);
    registry->bytes += size;
    ticket_open(&registry->tenant->tickets, &callable->ticket, on_report);
    order(callable, CHIPD__ORDER__KIND__ADD_CALLABLE);
    *out = callable;
    return CHIPD_OK;
}

void registry_hold(struct registered *callable) {
    leave_cache(callable);
    callable->holders++;
}

void registry_release(struct registered *callable, bool keep_cached) {
    struct registry *registry = callable->registry;
    if (--callable->holders)
        return;
    if (!keep_cached) {
        destroy(callable);
        return;
    }
    list_append(&registry->unheld, &callable->unheld);
    registry->unheld_count++;
    registry->unheld_bytes += callable->size;
    LIST_EACH(oldest, &registry->unheld, struct registered, unheld) {
        if (registry->unheld_count <= MAX_UNHELD && registry->unheld_bytes <= MAX_UNHELD_BYTES)
            break;
        destroy(oldest);
    }
}

void registry_resend(struct registry *registry) {
    struct registered *callable;
    MAP_EACH(callable, &registry->callables)
        order(callable, CHIPD__ORDER__KIND__ADD_CALLABLE);
}
