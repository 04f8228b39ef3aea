/* Sharing a large copy in host memory among threads. */
#include "core/tensor/copy_threads.h"

#include "core/base/base.h"
#include "core/tensor/copy_host.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>
#include <signal.h>

/* More threads than this do not make the memory any faster. */
#define MAX_THREADS 12
/* This many cores are left to the executor, its driver and the rest of the program, on a host that
 * has them besides ALWAYS_USED_CORES. */
#define SPARE_CORES 4
#define ALWAYS_USED_CORES 8
/* A smaller copy is done before the other threads are awake. */
#define MIN_THREADED_BYTES (2 * MIB)
#define SHARES_PER_THREAD 4

/* ThreadSanitizer cannot see how the pool hands work over and back. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define HAND_OVER(token) __tsan_release((void *)(token))
#define TAKE_OVER(token) __tsan_acquire((void *)(token))
#else
#define HAND_OVER(token) (void)0
#define TAKE_OVER(token) (void)0
#endif

static pthreadpool_t pool;
static bool has_spare_cores;

/* forget_pool() runs in the child of a fork, which has none of the threads. A NULL pool runs its
 * work on the calling thread. */
static void forget_pool(void) {
    pool = NULL;
}

static void start_pool(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2)
        return;
    /* The program's signals are not for our threads, which inherit this mask. */
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* a mapped file that has shrunk */
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    uint64_t cores = (uint64_t)CPU_COUNT(&allowed);
    has_spare_cores = cores >= ALWAYS_USED_CORES + SPARE_CORES;
    pool = pthreadpool_create(has_spare_cores ? min_u64(cores - SPARE_CORES, MAX_THREADS)
                                              : min_u64(cores, ALWAYS_USED_CORES));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_atfork(NULL, NULL, forget_pool);
}

static void copy_share(void *plan, size_t first, size_t count) {
    TAKE_OVER(plan);
    copy_tiles(plan, first, count);
    HAND_OVER(&((struct copy_plan *)plan)->tile_count);
}

void copy_plan_run(const struct copy_plan *plan, enum copy_outlook outlook) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < plan->rank; i++)
        count *= (uint64_t)plan->axes[i].size;
    if (count < MIN_THREADED_BYTES / max_u64(plan->cast.to_size, plan->cast.from_size)) {
        copy_tiles(plan, 0, plan->tile_count);
        return;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_pool);
    size_t shares = SHARES_PER_THREAD * pthreadpool_get_threads_count(pool);
    HAND_OVER(plan);
    pthreadpool_parallelize_1d_tile_1d(
        pool, copy_share, (void *)plan, plan->tile_count, (plan->tile_count + shares - 1) / shares,
        outlook == COPY_HAS_SEQUEL && has_spare_cores ? 0 : PTHREADPOOL_FLAG_YIELD_WORKERS);
    TAKE_OVER(&plan->tile_count);
}
