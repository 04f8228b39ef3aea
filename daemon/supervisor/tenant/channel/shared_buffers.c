/* Keeping shared buffers, charging them to their user, and passing them to executors. */
#include "daemon/supervisor/tenant/channel/shared_buffers.h"

#include "proto/channel/memfd.h"

#include <inttypes.h>

struct shared_buffer {
    struct shared_buffers *owner;
    uint64_t id, size;
    int fd;
    bool is_temporary;
    struct buffer_metadata metadata;
    struct pending_command command; /* It is open until the present executor has the buffer. */
    buffer_shared_fn *on_shared;    /* It is NULL once it has been called. */
    void *context;
};

void shared_buffers_init(struct shared_buffers *buffers, struct user *user, struct control *control,
                         uint64_t channel_id) {
    *buffers = (struct shared_buffers){.user = user, .control = control, .channel_id = channel_id};
}

static void destroy(struct shared_buffer *buffer) {
    struct shared_buffers *buffers = buffer->owner;
    buffers->bytes -= buffer->size;
    buffers->user->shared_buffers--;
    quota_give(&buffers->user->quota, HOST_MEMORY, buffer->size);
    pending_command_cancel(&buffer->command);
    close(buffer->fd);
    free(buffer);
}

void shared_buffers_release(struct shared_buffers *buffers) {
    struct shared_buffer *buffer;
    MAP_EACH(buffer, &buffers->by_id)
        destroy(buffer);
    map_release(&buffers->by_id);
}

static Chipd__Command command_about(const struct shared_buffer *buffer, Chipd__Command__Kind kind) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    command.channel = buffer->owner->channel_id;
    command.buffer = buffer->id;
    command.size = buffer->size;
    command.is_temporary = buffer->is_temporary;
    return command;
}

void shared_buffers_remove(struct shared_buffers *buffers, uint64_t id) {
    struct shared_buffer *buffer = map_remove(&buffers->by_id, id);
    if (!buffer)
        return;
    Chipd__Command command = command_about(buffer, CHIPD__COMMAND__KIND__REMOVE_SHARED);
    control_send(buffers->control, &command, NULL);
    destroy(buffer);
}

static void on_command_done(struct pending_command *command, const Chipd__Event *event,
                            chipd_status status) {
    (void)event;
    struct shared_buffer *buffer = CONTAINER_OF(command, struct shared_buffer, command);
    buffer_shared_fn *on_shared = buffer->on_shared;
    void *context = buffer->context;
    buffer->on_shared = NULL;
    /* A buffer that the client is using stays even if a later executor cannot pin it. It goes only
     * if it is what kills executors. */
    if (status && (on_shared || status == CHIPD_ERR_EXECUTOR_DIED))
        shared_buffers_remove(buffer->owner, buffer->id);
    if (on_shared)
        on_shared(context, status);
}

static void send_buffer(struct shared_buffer *buffer) {
    struct control *control = buffer->owner->control;
    if (!buffer->command.id)
        pending_command_open(&buffer->command, control, on_command_done);
    buffer->command.is_sent = control->executor != NULL;
    Chipd__Command command = command_about(buffer, CHIPD__COMMAND__KIND__ADD_SHARED);
    command.command_id = buffer->command.id;
    control_send_with_fd(control, &command, buffer->fd);
}

static chipd_status check_may_add(const struct shared_buffers *buffers, uint64_t id,
                                  uint64_t size) {
    const struct user *user = buffers->user;
    uint64_t largest = worker_device(user->worker)->max_buffer_bytes;
    if (!size || size > largest)
        return FAIL(CHIPD_ERR_LIMIT,
                    "a shared buffer has 1 to %" PRIu64 " bytes on this device, not %" PRIu64,
                    largest, size);
    if (buffers->by_id.count == MAX_SHARED_BUFFERS ||
        user->shared_buffers == MAX_USER_SHARED_BUFFERS)
        return FAIL(CHIPD_ERR_LIMIT, "a connection has at most %d shared buffers, and a user %d",
                    MAX_SHARED_BUFFERS, MAX_USER_SHARED_BUFFERS);
    if (map_get(&buffers->by_id, id))
        return FAIL(CHIPD_ERR_ARGUMENT, "buffer %" PRIu64 " exists already", id);
    return CHIPD_OK;
}

chipd_status shared_buffers_add(struct shared_buffers *buffers, const Chipd__Buffer *share, int fd,
                                buffer_shared_fn *on_shared, void *context) {
    CLEANUP(close_fd) int owned = fd;
    struct user *user = buffers->user;
    uint64_t size;
    TRY(memfd_measure(fd, &size));
    TRY(check_may_add(buffers, share->id, size));
    TRY(quota_take(&user->quota, HOST_MEMORY, size));
    struct shared_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer || map_put(&buffers->by_id, share->id, buffer)) {
        quota_give(&user->quota, HOST_MEMORY, size);
        free(buffer);
        return FAIL_NO_MEMORY();
    }
    *buffer = (struct shared_buffer){.owner = buffers,
                                     .id = share->id,
                                     .size = size,
                                     .fd = take_fd(&owned),
                                     .is_temporary = share->is_temporary,
                                     .on_shared = on_shared,
                                     .context = context};
    buffers->bytes += size;
    user->shared_buffers++;
    control_need_executor(buffers->control);
    send_buffer(buffer);
    return CHIPD_OK;
}

struct buffer_metadata *shared_buffers_find(const struct shared_buffers *buffers, uint64_t id) {
    struct shared_buffer *buffer = map_get(&buffers->by_id, id);
    return buffer ? &buffer->metadata : NULL;
}

void shared_buffers_send_all(struct shared_buffers *buffers) {
    struct shared_buffer *buffer;
    MAP_EACH(buffer, &buffers->by_id) {
        send_buffer(buffer);
        if (!buffer->metadata.marks.count)
            continue;
        Chipd__Change marks = change_of(CHIPD__CHANGE__KIND__MARKED, &buffer->metadata,
                                        buffers->channel_id, buffer->id);
        control_send_restore(buffers->control, marks, -1);
    }
}
