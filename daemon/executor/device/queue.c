#include "daemon/executor/device/queue.h"

#include "core/base/error.h"

void queue_pool_init(struct queue_pool *pool, struct device_context *context,
                     struct device *device) {
    *pool = (struct queue_pool){
        .context = context, .device = device, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < QUEUE_KINDS; i++)
        list_init(&pool->idle[i]);
}

static chipd_status create_queue(struct queue_pool *pool, enum queue_kind kind,
                                 struct queue **out) {
    struct queue *queue = malloc(sizeof *queue);
    if (!queue)
        return FAIL_NO_MEMORY();
    *queue = (struct queue){.context = pool->context, .ops = pool->device->ops, .pool = pool};
    list_init(&queue->link);
    chipd_status status = queue->ops->queue_create(pool->device, kind, &queue->own);
    if (status) {
        free(queue);
        return status;
    }
    *out = queue;
    return CHIPD_OK;
}

chipd_status queue_take(struct queue_pool *pool, enum queue_kind kind, struct queue **out) {
    pthread_mutex_lock(&pool->lock);
    *out = LIST_POP(&pool->idle[kind], struct queue, link);
    pthread_mutex_unlock(&pool->lock);
    return *out ? CHIPD_OK : create_queue(pool, kind, out);
}

void queue_give(struct queue *queue) {
    assert(!queue->block_cache);
    /* This also frees the blocks that were given back for a next op, which never came. */
    queue->closed++;
    queue->finished = queue->closed;
    pthread_mutex_lock(&queue->pool->lock);
    list_prepend(&queue->pool->idle[queue->own->kind], &queue->link);
    pthread_mutex_unlock(&queue->pool->lock);
}
