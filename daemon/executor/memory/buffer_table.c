/* A kernel may reach a buffer by its address, without naming it. So once a buffer's address is
 * known, its memory is kept until every request that came before its end has been answered. */
#include "daemon/executor/scheduler/op.h"

void buffer_retire(struct buffer *buffer) {
    buffer->retired_at = buffer->executor->admissions;
    list_append(&buffer->executor->retired_buffers, &buffer->spare);
    buffers_free_retired(buffer->executor);
}

void buffers_free_retired(struct executor *executor) {
    const struct op *oldest = LIST_HEAD_OF(&executor->admitted_ops, struct op, age);
    LIST_EACH(buffer, &executor->retired_buffers, struct buffer, spare) {
        if (oldest && oldest->admission <= buffer->retired_at)
            return;
        list_remove(&buffer->spare);
        buffer_destroy(buffer);
    }
}
