/* The request for the address of a resident tensor. */
#include "daemon/executor/memory/prepare.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/accesses.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/ordering.h"
#include "proto/layout.h"

static chipd_status queue_commands(struct op *op, struct buffer *buffer) {
    struct queue *queue = op->queue;
    TRY(pool_take(&queue->context->pinned_pool, sizeof(uint64_t), NULL, &op->slab));
    TRY(op_reply_with(op, op->slab->host, sizeof(uint64_t)));
    op->has_commands = true;
    buffer->address = ADDRESS_KNOWN;
    /* A kernel that follows the address must find zeros where nothing has been written. */
    TRY(buffer_will_read(buffer, queue, 0, buffer->size));
    return queue->ops->locate(queue->own, op->slab->host, buffer->memory);
}

static void enqueue(struct op *op, void *buffer) {
    op_submit(op, queue_commands(op, buffer));
}

chipd_status handle_locate_buffer(struct services *services, struct op *op) {
    Chipd__Place place = place_in(CHIPD__SPACE__SPACE_DEVICE, op->request->locate_buffer->id, 0);
    struct buffer *buffer;
    TRY(session_find_place(op->session, &place, &buffer));
    if (buffer->kind == BUFFER_DURABLE)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "a durable tensor has no lasting address, since it moves when it is restored");
    TRY(buffer_await(buffer));
    TRY(builtins_require(&services->programs->builtins, BUILTIN_COPIES));
    buffer_request_address(buffer);
    /* From now on, kernels may reach the tensor without naming it. They must come after all that
     * has named it so far, so the first request for its address counts as a write. */
    TRY(op_declare_access(op, buffer, 0, buffer->size, buffer->address != ADDRESS_KNOWN));
    op_schedule(op, &(struct placement){.enqueue = enqueue, .plan = buffer});
    return CHIPD_OK;
}
