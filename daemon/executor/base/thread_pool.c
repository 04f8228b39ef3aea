#include "daemon/executor/base/thread_pool.h"

#include "core/base/clock.h"
#include "core/base/error.h"
#include "daemon/executor/base/crash.h"
#include "proto/channel/channel.h"

#include <errno.h>
#include <sys/eventfd.h>

static void *thread_main(void *data) {
    struct thread_pool *pool = data;
    char signal_stack[CRASH_STACK_BYTES];
    crash_watch_thread(signal_stack);
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        while (list_empty(&pool->queued))
            pthread_cond_wait(&pool->wanted, &pool->lock);
        struct work_item *item = LIST_POP(&pool->queued, struct work_item, link);
        pthread_mutex_unlock(&pool->lock);

        item->outcome = item->work(item);
        crash_set_site(SITE_ELSEWHERE, 0);

        pthread_mutex_lock(&pool->lock);
        pool->busy_items--;
        list_append(&pool->finished, &item->link);
        pool->any_finished = true;
        pthread_mutex_unlock(&pool->lock);
        bell_ring(pool->bell);
    }
    return NULL;
}

static bool add_thread(struct thread_pool *pool) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, thread_main, pool);
    if (errno)
        return false;
    pthread_detach(thread);
    pool->threads++;
    return true;
}

chipd_status thread_pool_init(struct thread_pool *pool) {
    *pool = (struct thread_pool){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .wanted = PTHREAD_COND_INITIALIZER};
    list_init(&pool->queued);
    list_init(&pool->finished);
    /* With one thread for certain, starting an item cannot fail. */
    if (pool->bell < 0 || !add_thread(pool))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot start a thread");
    return CHIPD_OK;
}

void thread_pool_start(struct thread_pool *pool, struct work_item *item) {
    if (!pool->unfinished && pool->progressed_at)
        *pool->progressed_at = clock_now();
    pool->unfinished++;
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->queued, &item->link);
    pool->busy_items++;
    if (pool->busy_items > pool->threads && pool->threads < MAX_THREADS)
        add_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->wanted);
}

struct work_item *thread_pool_take_finished(struct thread_pool *pool) {
    if (!pool->any_finished)
        return NULL;
    pthread_mutex_lock(&pool->lock);
    struct work_item *item = LIST_POP(&pool->finished, struct work_item, link);
    pool->any_finished = !list_empty(&pool->finished);
    pthread_mutex_unlock(&pool->lock);
    assert(item && pool->unfinished);
    pool->unfinished--;
    if (pool->progressed_at)
        *pool->progressed_at = pool->unfinished ? clock_now() : 0;
    return item;
}
