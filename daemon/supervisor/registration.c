/* The Register and Unregister requests. */
#include "daemon/supervisor/connection.h"

#include "core/callable/callable.h"
#include "daemon/supervisor/compiles.h"
#include "proto/callable_file.h"
#include "proto/channel/memfd.h"

#include <inttypes.h>

static chipd_status hold(struct connection *connection, struct registered *callable) {
    uint64_t key = hash_key(callable->hash);
    if (map_get(&connection->callables, key))
        return CHIPD_OK;
    TRY(map_put(&connection->callables, key, callable));
    registry_hold(callable);
    return CHIPD_OK;
}

static void answer(struct request *request, struct registered *callable, chipd_status status) {
    struct connection *connection = connection_of(request);
    if (!connection)
        request_drop(request);
    else if (status || (status = hold(connection, callable)))
        request_reply_status(request, status);
    else
        request_reply_frame(request, &callable->reply);
}

void drop_upload(struct connection *connection) {
    if (connection->upload.fd >= 0)
        registry_unreserve(&connection->tenant->registry, connection->upload.size);
    close_fd(&connection->upload.fd);
}

static chipd_status receive_part(struct connection *connection, const Chipd__Register *message,
                                 const struct frame *frame) {
    struct upload *upload = &connection->upload;
    if (message->offset == 0) {
        drop_upload(connection);
        TRY(callable_check_size(message->size));
        if (!message->size)
            return FAIL(CHIPD_ERR_CALLABLE, "not a callable: it is empty");
        *upload = (struct upload){.fd = -1, .size = message->size};
        memcpy(upload->hash, message->hash.data, sizeof upload->hash);
        CLEANUP(close_fd) int fd = -1;
        TRY(memfd_make("chipd-callable", upload->size, &fd));
        TRY(registry_reserve(&connection->tenant->registry, upload->size));
        upload->fd = take_fd(&fd);
    }
    if (upload->fd < 0 || !hash_equal(upload->hash, message->hash.data) ||
        message->offset != upload->received ||
        !range_inside(upload->received, frame->payload_size, upload->size))
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "%zu bytes at offset %" PRIu64 " do not continue the callable being registered",
                    frame->payload_size, message->offset);
    TRY(memfd_write(upload->fd, upload->received, frame->payload, frame->payload_size));
    upload->received += frame->payload_size;
    return CHIPD_OK;
}

chipd_status handle_register(struct connection *connection, struct request *request,
                             const Chipd__Request *message) {
    const Chipd__Register *part = message->register_callable;
    struct registry *registry = &connection->tenant->registry;
    struct upload *upload = &connection->upload;
    TRY(codec_check_hash(&part->hash));
    struct registered *callable = registry_find(registry, part->hash.data);
    if (!callable) {
        TRY(lifecycle_check_serving(connection->supervisor));
        TRY(receive_part(connection, part, &request->frame));
        if (upload->received < upload->size) {
            request_reply_status(request, CHIPD_OK);
            return CHIPD_OK;
        }
        TRY(registry_add(registry, upload->hash, take_fd(&upload->fd), upload->size, &callable));
        compiles_begin(callable, answer);
    } else if (hash_equal(upload->hash, callable->hash)) {
        drop_upload(connection);
    }
    if (callable->loaded)
        answer(request, callable, CHIPD_OK);
    else
        compiles_add_waiter(callable, request, part->timeout_ms);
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
    registry_release(callable, false);
    request_reply_status(request, CHIPD_OK);
    return CHIPD_OK;
}
