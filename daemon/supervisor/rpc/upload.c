/* Collecting the parts of a callable in a memfd. */
#include "daemon/supervisor/rpc/upload.h"

#include "core/callable/callable.h"
#include "proto/callable_file.h"
#include "proto/channel/memfd.h"

#include <inttypes.h>

void upload_cancel(struct upload *upload) {
    if (!upload->registry)
        return;
    registry_unreserve(upload->registry, upload->size);
    close(upload->fd);
    upload->registry = NULL;
}

static chipd_status begin(struct upload *upload, struct registry *registry,
                          const Chipd__Register *part) {
    upload_cancel(upload);
    TRY(callable_check_size(part->size));
    if (!part->size)
        return FAIL(CHIPD_ERR_CALLABLE, "not a callable: it is empty");
    CLEANUP(close_fd) int fd = -1;
    TRY(memfd_make("chipd-callable", part->size, &fd));
    TRY(registry_reserve(registry, part->size));
    *upload = (struct upload){.registry = registry, .fd = take_fd(&fd), .size = part->size};
    memcpy(upload->hash, part->hash.data, sizeof upload->hash);
    return CHIPD_OK;
}

chipd_status upload_add_part(struct upload *upload, struct registry *registry,
                             const Chipd__Register *part, const struct frame *frame,
                             struct registered **out) {
    *out = NULL;
    if (part->offset == 0)
        TRY(begin(upload, registry, part));
    if (!upload->registry || !hash_equal(upload->hash, part->hash.data) ||
        part->offset != upload->received ||
        !range_inside(upload->received, frame->payload_size, upload->size))
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "%zu bytes at offset %" PRIu64 " do not continue the callable being registered",
                    frame->payload_size, part->offset);
    TRY(memfd_write(upload->fd, upload->received, frame->payload, frame->payload_size));
    upload->received += frame->payload_size;
    if (upload->received < upload->size)
        return CHIPD_OK;
    upload->registry = NULL;
    return registry_add(registry, upload->hash, upload->fd, upload->size, out);
}
