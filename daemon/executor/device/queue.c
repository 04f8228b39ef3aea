#include "core/error.h"
#include "daemon/executor/executor.h"

void queues_init(struct queue_pool *pool) {
    pthread_mutex_init(&pool->lock, NULL);
    for (size_t i = 0; i < QUEUE_KINDS; i++)
        list_init(&pool->idle[i]);
}

chipd_status queue_take(struct executor *executor, enum queue_kind kind, struct queue **out) {
    pthread_mutex_lock(&executor->queues.lock);
    *out = LIST_POP(&executor->queues.idle[kind], struct queue, link);
    pthread_mutex_unlock(&executor->queues.lock);
    if (*out)
        return CHIPD_OK;
    struct queue *queue = malloc(sizeof *queue);
    if (!queue)
        return FAIL_NO_MEMORY();
    *queue = (struct queue){executor, executor->device->ops};
    list_init(&queue->link);
    list_init(&queue->queued_ops);
    chipd_status status = queue->ops->queue_create(executor->device, kind, &queue->own);
    if (status)
        free(queue);
    else
        *out = queue;
    return status;
}

void queue_give(struct queue *queue) {
    struct queue_pool *pool = &queue->executor->queues;
    queue->finished = ++queue->closed;
    pthread_mutex_lock(&pool->lock);
    list_prepend(&pool->idle[queue->own->kind], &queue->link);
    pthread_mutex_unlock(&pool->lock);
}
