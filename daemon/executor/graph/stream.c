#include "daemon/executor/graph/stream.h"

#include <string.h>

struct stream *stream_create(struct arena *arena) {
    struct stream *stream = arena_alloc(arena, sizeof *stream);
    /* The ring is large, and most runs use little of it. */
    if (stream)
        memset(stream, 0, offsetof(struct stream, fences));
    return stream;
}

static const struct stream_fence *fence_at(const struct stream *stream, size_t index) {
    assert(index >= stream->fences_start && index < stream->fences_end);
    return &stream->fences[index % COUNT_OF(stream->fences)];
}

void stream_add_fence(struct stream *stream, struct fence *fence) {
    assert(stream->fences_end - stream->fences_start < COUNT_OF(stream->fences));
    stream->fences[stream->fences_end % COUNT_OF(stream->fences)] =
        (struct stream_fence){stream->last, stream->count, fence};
    stream->fences_end++;
    stream->fenced = stream->last;
    stream->count_fenced = stream->count;
    stream->queue->ops->flush(stream->queue->own);
}

const struct stream_fence *stream_find_fence(const struct stream *stream, task_ref task) {
    assert(stream->finished < task && task <= stream->fenced);
    size_t low = stream->fences_start, high = stream->fences_end - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (fence_at(stream, middle)->task < task)
            low = middle + 1;
        else
            high = middle;
    }
    return fence_at(stream, low);
}

task_ref stream_task_to_await(const struct stream *stream, uint64_t backlog) {
    size_t index = stream->fences_start;
    while (stream->count - fence_at(stream, index)->count > backlog)
        index++;
    return fence_at(stream, index)->task;
}

chipd_status stream_poll(struct stream *stream) {
    struct queue *queue = stream->queue;
    for (; stream->fences_start < stream->fences_end; stream->fences_start++) {
        const struct stream_fence *oldest = fence_at(stream, stream->fences_start);
        chipd_status status = queue->ops->fence_poll(queue->own, oldest->fence);
        if (status)
            return status == CHIPD_PENDING ? CHIPD_OK : status;
        queue->ops->fence_destroy(queue->own, oldest->fence);
        queue->finished += oldest->count - stream->count_finished;
        stream->finished = oldest->task;
        stream->count_finished = oldest->count;
    }
    return CHIPD_OK;
}
