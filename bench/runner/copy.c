/* The measures of chipd_copy(): on the host, and up to a resident tensor. */
#include "bench/runner/copy.h"

#include "bench/runner/peer.h"
#include "bench/runner/process.h"
#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/outcome.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A measure whose peer takes a good part of a second gets fewer rounds. */
#define MAX_SLOW_ROUNDS 10
/* Whole numbers below this are exact in an f16. */
#define PERIOD 2039
/* The tensor whose copy is watched for its memory is this many times the large ones. */
#define HUGE_FACTOR 8

/* map_large() returns memory in huge pages where the system has them, as NumPy's large arrays are.
 */
static void *map_large(size_t size) {
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        fail(CHIPD_ERR_NO_MEMORY, "cannot get %zu bytes of memory", size);
    madvise(bytes, size, MADV_HUGEPAGE);
    return memset(bytes, 1, size);
}

static double time_copy(const chipd_tensor *to, const chipd_tensor *from) {
    double started = seconds_now();
    check(chipd_copy(to, from));
    return seconds_now() - started;
}

/* side_of() returns the side of the largest square of floats that fits in so many bytes. */
static int64_t side_of(size_t bytes) {
    return (int64_t)sqrt((double)bytes / sizeof(float));
}

/* make_transposed() fills the square with a pattern, and makes a transposed view of it. */
static void make_transposed(chipd_view *view, float *square, int64_t side) {
    for (int64_t i = 0; i < side * side; i++)
        square[i] = (float)(i % PERIOD);
    check(chipd_view_transpose(view, CHIPD_TENSOR(square, CHIPD_F32, side, side), NULL));
}

/* check_transposed() ends the program unless the result is that view as f16. */
static void check_transposed(const uint16_t *result, int64_t side) {
    uint16_t halves[PERIOD];
    for (int32_t i = 0; i < PERIOD; i++)
        check(chipd_scalar_convert(CHIPD_F16, &halves[i], CHIPD_I32, &i));
    for (int64_t row = 0; row < side; row++)
        for (int64_t column = 0; column < side; column++)
            check_word(result[row * side + column], halves[(column * side + row) % PERIOD]);
}

static void take_turns(struct bench *bench, struct peer *peer, const char *work,
                       const chipd_tensor *to, const chipd_tensor *from) {
    for (size_t round = 0; round <= bench->rounds && round <= MAX_SLOW_ROUNDS; round++) {
        double theirs = *peer_measure(peer, work, 1);
        bench_add_round(bench, round, time_copy(to, from), theirs);
    }
}

void measure_cast(struct bench *bench) {
    struct peer *peer = python_peer(bench, "numpy");
    if (!peer)
        return;
    int64_t side = side_of(bench->large_bytes);
    float *square = map_large(bench->large_bytes);
    uint16_t *result = map_large(bench->large_bytes / 2);
    chipd_view transposed;
    make_transposed(&transposed, square, side);
    take_turns(bench, peer, "cast", CHIPD_TENSOR(result, CHIPD_F16, side, side),
               &transposed.tensor);
    check_transposed(result, side);
    munmap(square, bench->large_bytes);
    munmap(result, bench->large_bytes / 2);
}

void measure_copy(struct bench *bench) {
    int64_t size = (int64_t)bench->large_bytes;
    uint8_t *from = map_large(bench->large_bytes), *to = map_large(bench->large_bytes);
    for (size_t round = 0; round <= bench->rounds; round++) {
        double started = seconds_now();
        memcpy(to, from, bench->large_bytes);
        double theirs = seconds_now() - started;
        memset(from, (int)round + 2, bench->large_bytes);
        bench_add_round(
            bench, round,
            time_copy(CHIPD_TENSOR(to, CHIPD_U8, size), CHIPD_TENSOR(from, CHIPD_U8, size)),
            theirs);
        check_word(memcmp(to, from, bench->large_bytes) == 0, true);
    }
    munmap(from, bench->large_bytes);
    munmap(to, bench->large_bytes);
}

static chipd_resident *create_resident(struct bench *bench, const chipd_tensor *like) {
    chipd_resident *resident;
    check(chipd_resident_create(bench->over_channel, like, &resident));
    return resident;
}

void measure_upload(struct bench *bench) {
    struct peer *peer = gpu_peer(bench, "cupy");
    if (!peer)
        return;
    uint32_t *words = map_large(bench->large_bytes);
    int64_t count = (int64_t)(bench->large_bytes / sizeof *words);
    for (int64_t i = 0; i < count; i++)
        words[i] = (uint32_t)i;
    chipd_tensor *host = CHIPD_TENSOR(words, CHIPD_U32, count);
    chipd_resident *resident = create_resident(bench, host);
    take_turns(bench, peer, "upload", chipd_resident_inspect(resident)->tensor, host);
    memset(words, 0, bench->large_bytes);
    check(chipd_copy(host, chipd_resident_inspect(resident)->tensor));
    for (int64_t i = 0; i < count; i++)
        check_word(words[i], (uint32_t)i);
    chipd_resident_close(resident);
    munmap(words, bench->large_bytes);
}

/* measure_turning() times the transposed upload beside PyTorch's `work`. */
static void measure_turning(struct bench *bench, const char *work, bool shared) {
    struct peer *peer = gpu_peer(bench, "torch");
    if (!peer)
        return;
    void *square = shared ? NULL : map_large(bench->large_bytes);
    if (shared)
        check(chipd_shared_alloc(bench->over_channel, bench->large_bytes, &square));
    int64_t side = side_of(bench->large_bytes);
    chipd_view transposed;
    make_transposed(&transposed, square, side);
    chipd_tensor *result = CHIPD_TENSOR(square, CHIPD_F16, side, side);
    chipd_resident *resident = create_resident(bench, result);
    take_turns(bench, peer, work, chipd_resident_inspect(resident)->tensor, &transposed.tensor);
    check(chipd_copy(result, chipd_resident_inspect(resident)->tensor));
    check_transposed(square, side);
    chipd_resident_close(resident);
    if (shared)
        check(chipd_shared_free(bench->over_channel, square));
    else
        munmap(square, bench->large_bytes);
}

void measure_turn(struct bench *bench) {
    measure_turning(bench, "direct", false);
}

void measure_turn_shared(struct bench *bench) {
    measure_turning(bench, "direct", true);
}

void measure_turn_staged(struct bench *bench) {
    measure_turning(bench, "staged", false);
}

static double worker_mib(const struct bench *bench) {
    chipd_worker_stats stats;
    check(chipd_worker_status(bench->over_channel, &stats, sizeof stats));
    return (double)(stats.device_bytes + stats.shared_bytes) / (1 << 20);
}

struct memory_cost measure_memory(struct bench *bench) {
    size_t size = HUGE_FACTOR * bench->large_bytes;
    if (size > chipd_worker_inspect(bench->over_channel)->device->max_buffer_bytes) {
        bench->skipped = "the device has no buffer that large";
        return (struct memory_cost){0};
    }
    int64_t side = side_of(size);
    float *square = map_large(size);
    chipd_view transposed;
    make_transposed(&transposed, square, side);
    double own_before = process_mib((uint64_t)getpid(), "VmRSS:"),
           worker_before = worker_mib(bench);
    chipd_resident *resident = create_resident(bench, &transposed.tensor);
    const chipd_resident_info *info = chipd_resident_inspect(resident);
    check(chipd_copy(info->tensor, &transposed.tensor));
    check(chipd_copy(CHIPD_TENSOR(square, CHIPD_F32, side, side), info->tensor));
    /* The source is by far the most that this process has held, so the peak is this copy's. */
    struct memory_cost cost = {(double)info->bytes / (1 << 20),
                               process_mib((uint64_t)getpid(), "VmHWM:") - own_before};
    cost.worker_mib = worker_mib(bench) - worker_before - cost.tensor_mib;
    for (int64_t i = 0; i < side; i++)
        check_word((uint32_t)square[side + i], (uint32_t)((i * side + 1) % PERIOD));
    chipd_resident_close(resident);
    munmap(square, size);
    return cost;
}
