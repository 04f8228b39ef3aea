/* Getting callables to the worker, and remembering which it has. */
#include "client/lib/base/wait.h"
#include "client/lib/api/worker.h"
#include "core/base/clock.h"
#include "core/callable/callable.h"
#include "proto/convert.h"

/* A callable larger than this is offered by its hash before it is sent. */
#define SENT_UNASKED_BYTES (32 * KIB)

struct registration *registration_find(const chipd_worker *worker, const chipd_callable *callable) {
    struct registration *found = map_get(&worker->registrations, hash_key(callable->info.hash));
    return found && hash_equal(found->hash, callable->info.hash) ? found : NULL;
}

static void destroy(struct registration *registration) {
    arena_release(&registration->arena);
    free(registration);
}

void registrations_release(chipd_worker *worker) {
    struct registration *registration;
    MAP_EACH(registration, &worker->registrations)
        destroy(registration);
    map_release(&worker->registrations);
}

/* Only the compiler knows the name of the one kernel in a source. */
static chipd_status adopt_label(struct registration *registration, const char *label) {
    if (*label)
        registration->label = arena_string(&registration->arena, label);
    return registration->label ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status send_callable(chipd_worker *worker, const chipd_callable_info *info,
                                  uint64_t timeout_ms, struct registration *registration) {
    Chipd__Register part = CHIPD__REGISTER__INIT;
    part.timeout_ms = timeout_ms;
    part.hash = (ProtobufCBinaryData){sizeof info->hash, (uint8_t *)info->hash};
    part.size = info->size;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_REGISTER_CALLABLE, &part);
    size_t size = info->size <= SENT_UNASKED_BYTES ? info->size : 0;
    do {
        CLEANUP(arena_release) struct arena scratch = {0};
        request.payload = (ProtobufCBinaryData){size, (uint8_t *)info->bytes + part.offset};
        Chipd__Reply *reply = NULL;
        chipd_status status = link_call(&worker->link, &request, CHIPD_FOREVER, &scratch, &reply);
        /* Only an executor reads a callable, so the worker cannot name one that never loaded. */
        if (status && strncmp(chipd_error(), "compiling ", strlen("compiling ")) == 0)
            error_prepend("%s", registration->label);
        TRY(status);
        if (reply->body_case == CHIPD__REPLY__BODY_REGISTERED) {
            registration->prints = reply->registered->prints;
            TRY(adopt_label(registration, reply->registered->label));
            return signature_from_message(&registration->arena, reply->registered->signature,
                                          &registration->signature);
        }
        part.offset += size;
        size = min_u64(info->size - part.offset, MAX_PAYLOAD_BYTES);
    } while (size);
    return FAIL(CHIPD_ERR_PROTOCOL, "the worker has all of the callable and did not register it");
}

static bool look_up(chipd_worker *worker, const chipd_callable *callable,
                    const chipd_signature **signature) {
    pthread_mutex_lock(&worker->lock);
    const struct registration *registration = registration_find(worker, callable);
    if (registration && signature)
        *signature = registration->signature;
    pthread_mutex_unlock(&worker->lock);
    return registration;
}

static chipd_status register_new(chipd_worker *worker, const chipd_callable *callable,
                                 uint64_t timeout_ms) {
    struct registration *registration = calloc(1, sizeof *registration);
    if (!registration)
        return FAIL_NO_MEMORY();
    memcpy(registration->hash, callable->info.hash, sizeof registration->hash);
    registration->is_kernel = !callable_is_composite(callable);
    registration->label = arena_string(&registration->arena, callable_label(callable));
    chipd_status status = registration->label
                              ? send_callable(worker, &callable->info, timeout_ms, registration)
                              : FAIL_NO_MEMORY();
    if (!status) {
        pthread_mutex_lock(&worker->lock);
        status = map_put(&worker->registrations, hash_key(registration->hash), registration);
        pthread_mutex_unlock(&worker->lock);
    }
    if (status)
        destroy(registration);
    return status;
}

static chipd_status check(const chipd_worker *worker, const chipd_callable *callable) {
    return callable ? worker_check(worker) : FAIL(CHIPD_ERR_ARGUMENT, "there is no callable");
}

chipd_status chipd_register(chipd_worker *worker, const chipd_callable *callable,
                            const chipd_signature **signature) {
    return chipd_register_within(worker, callable, 0, signature);
}

chipd_status chipd_register_within(chipd_worker *worker, const chipd_callable *callable,
                                   uint64_t timeout_ms, const chipd_signature **signature) {
    TRY(check(worker, callable));
    if (look_up(worker, callable, signature))
        return CHIPD_OK;
    uint64_t since = clock_now();
    for (; pthread_mutex_trylock(&worker->register_lock); usleep(1000)) {
        if (timeout_ms && clock_now() >= clock_after_ms(since, timeout_ms))
            return FAIL(CHIPD_ERR_DEADLINE, "%s: its deadline passed while another was compiled",
                        callable_label(callable));
        if (interrupt_has_come())
            return FAIL(CHIPD_ERR_CANCELLED, "it was interrupted");
    }
    if (timeout_ms)
        timeout_ms -= min_u64((clock_now() - since) / NS_PER_MS, timeout_ms - 1);
    chipd_status status = CHIPD_OK;
    while (!status && !look_up(worker, callable, signature))
        status = register_new(worker, callable, timeout_ms);
    pthread_mutex_unlock(&worker->register_lock);
    return status;
}

static chipd_status forget(chipd_worker *worker, const chipd_callable *callable) {
    struct registration *registration = registration_find(worker, callable);
    if (!registration)
        return FAIL(CHIPD_ERR_NOT_FOUND, "%s is not registered", callable_label(callable));
    if (registration->jobs)
        return FAIL(CHIPD_ERR_BUSY, "%s has runs in flight", callable_label(callable));
    destroy(map_remove(&worker->registrations, hash_key(callable->info.hash)));
    return CHIPD_OK;
}

chipd_status chipd_unregister(chipd_worker *worker, const chipd_callable *callable) {
    TRY(check(worker, callable));
    pthread_mutex_lock(&worker->register_lock);
    pthread_mutex_lock(&worker->lock);
    chipd_status status = forget(worker, callable);
    pthread_mutex_unlock(&worker->lock);
    if (!status) {
        CLEANUP(arena_release) struct arena scratch = {0};
        Chipd__Unregister body = CHIPD__UNREGISTER__INIT;
        body.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)callable->info.hash};
        Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_UNREGISTER_CALLABLE, &body);
        Chipd__Reply *reply;
        status =
            link_call(&worker->link, &request, link_patience_ms(&worker->link), &scratch, &reply);
    }
    pthread_mutex_unlock(&worker->register_lock);
    return status;
}
