#include "daemon/executor/base/thread_pool.h"

#include "core/clock.h"
#include "core/error.h"
#include "daemon/executor/base/crash.h"
#include "proto/channel.h"

#include <errno.h>
#include <sys/eventfd.h>

static void *serve(void *data) {
    struct threads *threads = data;
    char room[CRASH_STACK_BYTES];
    crash_watch_thread(room);
    for (;;) {
        pthread_mutex_lock(&threads->lock);
        while (list_empty(&threads->queued))
            pthread_cond_wait(&threads->wanted, &threads->lock);
        struct errand *errand = LIST_POP(&threads->queued, struct errand, link);
        pthread_mutex_unlock(&threads->lock);

        errand->work(errand);
        crash_set_site(SITE_ELSEWHERE, 0);

        pthread_mutex_lock(&threads->lock);
        threads->errands--;
        list_append(&threads->finished, &errand->link);
        threads->any_finished = true;
        pthread_mutex_unlock(&threads->lock);
        bell_ring(threads->bell);
    }
    return NULL;
}

static bool add_thread(struct threads *threads) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, threads);
    if (errno)
        return false;
    pthread_detach(thread);
    threads->count++;
    return true;
}

chipd_status threads_init(struct threads *threads) {
    *threads = (struct threads){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .wanted = PTHREAD_COND_INITIALIZER};
    list_init(&threads->queued);
    list_init(&threads->finished);
    /* With one thread for certain, starting an errand cannot fail. */
    if (threads->bell < 0 || !add_thread(threads))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot start a thread");
    return CHIPD_OK;
}

void threads_start(struct threads *threads, struct errand *errand) {
    if (!threads->uncollected++ && threads->progressed)
        *threads->progressed = clock_now();
    pthread_mutex_lock(&threads->lock);
    list_append(&threads->queued, &errand->link);
    if (++threads->errands > threads->count && threads->count < MAX_THREADS)
        add_thread(threads);
    pthread_mutex_unlock(&threads->lock);
    pthread_cond_signal(&threads->wanted);
}

bool threads_collect(struct threads *threads) {
    bool any = false;
    while (threads->any_finished) {
        pthread_mutex_lock(&threads->lock);
        struct errand *errand = LIST_POP(&threads->finished, struct errand, link);
        threads->any_finished = !list_empty(&threads->finished);
        pthread_mutex_unlock(&threads->lock);
        threads->uncollected--;
        if (threads->progressed)
            *threads->progressed = threads->uncollected ? clock_now() : 0;
        errand->done(errand);
        any = true;
    }
    return any;
}
