/* An encoder says where typed commands go: to a queue at once, or into a command buffer that is
 * played on that queue later. Code that makes commands takes an encoder, and works for both. Only
 * the thread that has the queue uses it. */
#pragma once

#include "daemon/executor/device/queue.h"

struct encoder {
    struct queue *queue;
    /* If it is not NULL, commands are recorded here. The queue is then a plain one, of a device
     * that has graphs. */
    struct command_buffer *recording;
};

/* encoder_add() issues or records a command. If `done` is not NULL, a launch or a copy sets it to a
 * fence after itself. A recorded command has no fence, so `done` must be NULL for it. */
static inline chipd_status encoder_add(const struct encoder *encoder,
                                       const struct device_command *command, struct fence **done) {
    const struct queue *queue = encoder->queue;
    if (!encoder->recording)
        return device_issue(queue->ops, queue->own, command, done);
    assert(!done);
    return queue->ops->record(queue->own->device, command, encoder->recording);
}

/* encoder_fill() adds a fill. It copies the pattern. */
static inline chipd_status encoder_fill(const struct encoder *encoder, struct device_memory *memory,
                                        uint64_t offset, uint64_t size, const void *pattern,
                                        size_t pattern_size) {
    struct device_command command = {DEVICE_FILL,
                                     .fill = {memory, offset, size, pattern, pattern_size}};
    return encoder_add(encoder, &command, NULL);
}
