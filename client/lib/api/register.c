/* The public calls that register callables with a worker, and unregister them. */
#include "client/lib/api/register.h"

#include "client/lib/api/worker.h"
#include "client/lib/base/wait.h"
#include "core/callable/callable.h"
#include "proto/convert.h"

#include <string.h>

/* A callable larger than this is offered by its hash first, since the worker may have it. */
#define SENT_UNASKED_BYTES (32 * KIB)

static chipd_status check_arguments(const chipd_worker *worker, const chipd_callable *callable) {
    return callable ? worker_check(worker) : FAIL(CHIPD_ERR_ARGUMENT, "there is no callable");
}

bool worker_has_callable(chipd_worker *worker, const chipd_callable *callable,
                         const chipd_signature **signature) {
    pthread_mutex_lock(&worker->jobs.lock);
    const struct registration *registration = registrations_find(&worker->registrations, callable);
    if (registration && signature)
        *signature = registration->signature;
    pthread_mutex_unlock(&worker->jobs.lock);
    return registration != NULL;
}

/* begin_change() waits until no other thread registers or unregisters. If it returns WAIT_AGAIN,
 * this thread may do so, and must then call end_change(). */
static enum wait_result begin_change(chipd_worker *worker, struct wait wait) {
    struct registrations *registrations = &worker->registrations;
    enum wait_result result = WAIT_AGAIN;
    pthread_mutex_lock(&worker->jobs.lock);
    while (registrations->is_busy && result == WAIT_AGAIN)
        result = wait_on(&wait, &registrations->idle, &worker->jobs.lock);
    if (result == WAIT_AGAIN)
        registrations->is_busy = true;
    pthread_mutex_unlock(&worker->jobs.lock);
    return result;
}

static void end_change(chipd_worker *worker) {
    pthread_mutex_lock(&worker->jobs.lock);
    assert(worker->registrations.is_busy);
    worker->registrations.is_busy = false;
    pthread_cond_broadcast(&worker->registrations.idle);
    pthread_mutex_unlock(&worker->jobs.lock);
}

static chipd_status read_registered(struct registration *registration,
                                    const Chipd__Registered *registered) {
    registration->prints = registered->prints;
    /* Only the compiler knows the name of the one kernel in a source. */
    if (*registered->label)
        registration->label = arena_string(&registration->arena, registered->label);
    if (!registration->label)
        return FAIL_NO_MEMORY();
    return signature_from_message(&registration->arena, registered->signature,
                                  &registration->signature);
}

/* send_callable() sends the callable part by part, until the worker says that it is registered. */
static chipd_status send_callable(struct link *link, const chipd_callable_info *info,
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
        chipd_status status = link_call(link, &request, CHIPD_FOREVER, &scratch, &reply);
        /* Only an executor reads a callable, so the worker cannot name one that never loaded. */
        if (status && strncmp(chipd_error(), "compiling ", strlen("compiling ")) == 0)
            error_prepend("%s", registration->label);
        TRY(status);
        if (reply->body_case == CHIPD__REPLY__BODY_REGISTERED)
            return read_registered(registration, reply->registered);
        part.offset += size;
        size = min_u64(info->size - part.offset, MAX_PAYLOAD_BYTES);
    } while (size);
    return FAIL(CHIPD_ERR_PROTOCOL, "the worker has all of the callable and did not register it");
}

static chipd_status register_new(chipd_worker *worker, const chipd_callable *callable,
                                 uint64_t timeout_ms, const chipd_signature **signature) {
    struct registration *registration = registration_create(callable);
    if (!registration)
        return FAIL_NO_MEMORY();
    chipd_status status =
        send_callable(&worker->connection.link, &callable->info, timeout_ms, registration);
    if (!status) {
        pthread_mutex_lock(&worker->jobs.lock);
        status = registrations_add(&worker->registrations, registration);
        pthread_mutex_unlock(&worker->jobs.lock);
    }
    if (status)
        registration_destroy(registration);
    else if (signature)
        *signature = registration->signature;
    return status;
}

chipd_status chipd_register(chipd_worker *worker, const chipd_callable *callable,
                            const chipd_signature **signature) {
    return chipd_register_within(worker, callable, 0, signature);
}

chipd_status chipd_register_within(chipd_worker *worker, const chipd_callable *callable,
                                   uint64_t timeout_ms, const chipd_signature **signature) {
    TRY(check_arguments(worker, callable));
    if (worker_has_callable(worker, callable, signature))
        return CHIPD_OK;
    uint64_t since = clock_now();
    uint64_t deadline = timeout_ms ? clock_after_ms(since, timeout_ms) : NEVER;
    enum wait_result result = begin_change(worker, wait_interruptibly_until(deadline));
    if (result == WAIT_TIMED_OUT)
        return FAIL(CHIPD_ERR_DEADLINE, "%s: its deadline passed while another was compiled",
                    callable_label(callable));
    if (result == WAIT_INTERRUPTED)
        return FAIL(CHIPD_ERR_CANCELLED, "it was interrupted");
    chipd_status status = CHIPD_OK;
    /* Another thread may have registered it during the wait. */
    if (!worker_has_callable(worker, callable, signature))
        status = register_new(worker, callable, timeout_left_ms(timeout_ms, since), signature);
    end_change(worker);
    return status;
}

chipd_status chipd_unregister(chipd_worker *worker, const chipd_callable *callable) {
    TRY(check_arguments(worker, callable));
    begin_change(worker, wait_until(NEVER));
    pthread_mutex_lock(&worker->jobs.lock);
    chipd_status status = registrations_remove(&worker->registrations, callable);
    pthread_mutex_unlock(&worker->jobs.lock);
    if (!status) {
        Chipd__Unregister body = CHIPD__UNREGISTER__INIT;
        body.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)callable->info.hash};
        status =
            connection_tell(&worker->connection, CHIPD__REQUEST__BODY_UNREGISTER_CALLABLE, &body);
    }
    end_change(worker);
    return status;
}
