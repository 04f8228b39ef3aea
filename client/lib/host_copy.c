#include "client/lib/host_copy.h"

#include "core/copy_plan.h"
#include "core/sized.h"
#include "core/text.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>
#include <signal.h>

/* More do not make the memory any faster. */
#define MAX_THREADS 8
/* Less is done before the other threads are awake. */
#define MIN_THREADED_BYTES (2 * MIB)
#define SHARES_PER_THREAD 4

static pthreadpool_t pool;

static void forget_pool(void) {
    pool = NULL;
}

static void start_pool(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2)
        return;
    /* The program's signals are not for our threads, and the child of a fork has none of them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool = pthreadpool_create(min_u64((uint64_t)CPU_COUNT(&allowed), MAX_THREADS));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_atfork(NULL, NULL, forget_pool);
}

static void copy_share(void *plan, size_t first, size_t count) {
    copy_tiles(plan, first, count);
}

static chipd_status copy_views(const struct view *to, const struct view *from) {
    struct copy_plan plan;
    TRY(copy_plan_make(&plan, to, from, isa_of_host()));
    if (view_count(to) < MIN_THREADED_BYTES / max_u64(plan.cast.to_size, plan.cast.from_size)) {
        copy_tiles(&plan, 0, plan.tile_count);
        return CHIPD_OK;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_pool);
    size_t shares = SHARES_PER_THREAD * pthreadpool_get_threads_count(pool);
    pthreadpool_parallelize_1d_tile_1d(pool, copy_share, &plan, plan.tile_count,
                                       (plan.tile_count + shares - 1) / shares,
                                       PTHREADPOOL_FLAG_YIELD_WORKERS);
    return CHIPD_OK;
}

/* A range of the flat order is a few boxes: each is as many whole steps of one axis as fit. */
static void copy_range(const struct view *whole, struct view dense, bool packing, uint64_t offset,
                       uint64_t size) {
    size_t element = chipd_dtype_size(dense.dtype);
    if (whole->dtype == dense.dtype && size < MIN_THREADED_BYTES && view_is_plain(whole)) {
        memcpy(packing ? dense.data : whole->data + offset,
               packing ? whole->data + offset : dense.data, size);
        return;
    }
    int64_t strides[CHIPD_MAX_RANK], shape[CHIPD_MAX_RANK];
    view_strides(whole, strides);
    struct view box = {.dtype = whole->dtype,
                       .swapped = whole->swapped,
                       .rank = whole->rank,
                       .shape = shape,
                       .strides = strides};
    dense.rank = whole->rank;
    dense.shape = shape;
    for (uint64_t at = offset / element, end = at + size / element, count; at < end; at += count) {
        box.data = whole->data;
        count = 1;
        bool growing = true;
        uint64_t rest = at;
        for (uint32_t i = whole->rank; i--; rest /= (uint64_t)whole->shape[i]) {
            int64_t index = (int64_t)(rest % (uint64_t)whole->shape[i]);
            box.data += index * strides[i];
            shape[i] =
                growing ? (int64_t)min_u64((uint64_t)(whole->shape[i] - index), (end - at) / count)
                        : 1;
            count *= (uint64_t)shape[i];
            growing &= shape[i] == whole->shape[i];
        }
        copy_views(packing ? &dense : &box, packing ? &box : &dense);
        dense.data += count * element;
    }
}

void host_pack(void *dense, chipd_dtype dtype, const struct view *from, uint64_t offset,
               uint64_t size) {
    copy_range(from, (struct view){.data = dense, .dtype = dtype}, true, offset, size);
}

void host_unpack(const struct view *to, const void *dense, chipd_dtype dtype, uint64_t offset,
                 uint64_t size) {
    copy_range(to, (struct view){.data = (uint8_t *)dense, .dtype = dtype}, false, offset, size);
}

chipd_status tensor_read(const chipd_tensor *given, bool written, chipd_tensor *tensor,
                         struct view *view, struct extent *extent) {
    TRY(SIZED_READ(chipd_tensor, tensor, given));
    if (tensor->flags & ~(CHIPD_NO_ZERO | CHIPD_BIG_ENDIAN | CHIPD_READ_ONLY))
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown flags 0x%x", tensor->flags);
    *view = (struct view){tensor->data, tensor->dtype, tensor->flags & CHIPD_BIG_ENDIAN,
                          tensor->rank, tensor->shape, tensor->strides};
    TRY(view_measure(view, extent));
    if (written && tensor->flags & CHIPD_READ_ONLY)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is read-only");
    if (written && view_overlaps_itself(view))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "its strides make elements overlap, so writes would collide");
    return CHIPD_OK;
}

/* As if the source were read first. */
static chipd_status copy_overlapping(const struct view *to, const struct view *from) {
    size_t size = view_count(from) * chipd_dtype_size(from->dtype);
    if (to->dtype == from->dtype && view_is_plain(to) && view_is_plain(from)) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): views that overlap have data
        memmove(to->data, from->data, size);
        return CHIPD_OK;
    }
    struct view between = {malloc(size), from->dtype, false, from->rank, from->shape, NULL};
    chipd_status status = between.data ? copy_views(&between, from) : FAIL_NO_MEMORY();
    if (!status)
        status = copy_views(to, &between);
    free(between.data);
    return status;
}

chipd_status chipd_copy(const chipd_tensor *destination, const chipd_tensor *source) {
    chipd_tensor tensor;
    struct view to, from;
    struct extent extent;
    TRY_IN(tensor_read(destination, true, &tensor, &to, &extent), "the destination");
    TRY_IN(tensor_read(source, false, &tensor, &from, &extent), "the source");
    if (to.rank != from.rank ||
        (to.rank && memcmp(to.shape, from.shape, to.rank * sizeof *to.shape) != 0)) {
        struct text shapes = TEXT_ON_STACK(1024);
        text_add_tensor(&shapes, from.dtype, from.rank, from.shape);
        text_add(&shapes, " to ");
        text_add_tensor(&shapes, to.dtype, to.rank, to.shape);
        return FAIL(CHIPD_ERR_ARGUMENT, "cannot copy %s: the shapes differ", shapes.buffer);
    }
    return views_overlap(&to, &from) ? copy_overlapping(&to, &from) : copy_views(&to, &from);
}
