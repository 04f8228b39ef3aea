/* Registering callables for a connection, and unregistering them. */
#include "daemon/supervisor/rpc/registration.h"

#include "core/callable/callable.h"

#include <inttypes.h>

/* Gives the connection a reference to the callable, unless it has one. */
static chipd_status hold(struct connection *connection, struct registered *callable) {
    uint64_t key = hash_key(callable->hash);
    if (map_get(&connection->callables, key))
        return CHIPD_OK;
    TRY(map_put(&connection->callables, key, callable));
    registered_ref(callable);
    return CHIPD_OK;
}

/* Ends a Register request, whose client may have gone meanwhile. */
static void finish_register(struct request *request, struct registered *callable,
                            chipd_status status) {
    struct connection *connection = connection_of(request);
    if (!connection) {
        request_drop(request);
        return;
    }
    if (!status)
        status = hold(connection, callable);
    if (status)
        request_reply_status(request, status);
    else
        request_reply_frame(request, &callable->reply);
}

chipd_status handle_register(struct connection *connection, struct request *request,
                             const Chipd__Request *message) {
    const Chipd__Register *part = message->register_callable;
    struct store *store = &connection->tenant->store;
    struct upload *upload = &connection->upload;
    TRY(codec_check_hash(&part->hash));
    struct registered *callable = registry_find(&store->callables, part->hash.data);
    if (!callable) {
        TRY(worker_check_serving(connection->table->worker));
        TRY(upload_add_part(upload, &store->callables, part, &request->frame, &callable));
        if (!callable) {
            request_reply_status(request, CHIPD_OK);
            return CHIPD_OK;
        }
        TRY(compiles_begin(&store->compiles, callable, finish_register));
    } else if (hash_equal(upload->hash, callable->hash)) {
        /* Another connection has finished sending the same callable first. */
        upload_cancel(upload);
    }
    if (callable->is_loaded)
        finish_register(request, callable, CHIPD_OK);
    else
        compiles_add_waiter(&store->compiles, callable, request, part->timeout_ms);
    return CHIPD_OK;
}

chipd_status handle_unregister(struct connection *connection, struct request *request,
                               const Chipd__Request *message) {
    const ProtobufCBinaryData *hash = &message->unregister_callable->hash;
    TRY(codec_check_hash(hash));
    struct registered *callable = map_get(&connection->callables, hash_key(hash->data));
    if (!callable || !hash_equal(callable->hash, hash->data))
        return FAIL(CHIPD_ERR_NOT_FOUND,
                    "this connection has not registered the callable %016" PRIx64,
                    hash_prefix(hash->data));
    map_remove(&connection->callables, hash_key(hash->data));
    registered_unref(callable, false);
    request_reply_status(request, CHIPD_OK);
    return CHIPD_OK;
}
