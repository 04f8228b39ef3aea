/* The table of registered callables, by their hashes. */
#include "client/lib/job/registrations.h"

#include "core/base/error.h"
#include "core/callable/callable.h"

#include <string.h>

struct registration *registration_create(const chipd_callable *callable) {
    struct registration *registration = calloc(1, sizeof *registration);
    if (!registration)
        return NULL;
    memcpy(registration->hash, callable->info.hash, sizeof registration->hash);
    registration->is_kernel = !callable_is_composite(callable);
    registration->label = arena_string(&registration->arena, callable_label(callable));
    if (!registration->label) {
        registration_destroy(registration);
        return NULL;
    }
    return registration;
}

void registration_destroy(struct registration *registration) {
    if (!registration)
        return;
    assert(!registration->job_count);
    arena_release(&registration->arena);
    free(registration);
}

void registrations_init(struct registrations *registrations) {
    *registrations = (struct registrations){.idle = PTHREAD_COND_INITIALIZER};
}

void registrations_release(struct registrations *registrations) {
    struct registration *registration;
    MAP_EACH(registration, &registrations->by_hash)
        registration_destroy(registration);
    map_release(&registrations->by_hash);
}

struct registration *registrations_find(const struct registrations *registrations,
                                        const chipd_callable *callable) {
    struct registration *found = map_get(&registrations->by_hash, hash_key(callable->info.hash));
    return found && hash_equal(found->hash, callable->info.hash) ? found : NULL;
}

chipd_status registrations_add(struct registrations *registrations,
                               struct registration *registration) {
    return map_put(&registrations->by_hash, hash_key(registration->hash), registration);
}

chipd_status registrations_remove(struct registrations *registrations,
                                  const chipd_callable *callable) {
    const struct registration *registration = registrations_find(registrations, callable);
    if (!registration)
        return FAIL(CHIPD_ERR_NOT_FOUND, "%s is not registered", callable_label(callable));
    if (registration->job_count)
        return FAIL(CHIPD_ERR_BUSY, "%s has runs in flight", callable_label(callable));
    registration_destroy(map_remove(&registrations->by_hash, hash_key(callable->info.hash)));
    return CHIPD_OK;
}
