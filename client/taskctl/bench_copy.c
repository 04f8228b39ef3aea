/* The measures of chipd_copy(), which need no worker. */
#include "bench.h"
#include "connection.h"
#include "embed.h"
#include "files.h"
#include "outcome.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

EMBED(numpy_script, "bench/cast_with_numpy.py");

#define MAX_CAST_ROUNDS 5
/* Whole numbers below this are exact in an f16. */
#define PERIOD 2039

/* In huge pages where the system has them, as NumPy's large arrays are. */
static void *allocate_large(size_t size) {
    size_t page = (size_t)getpagesize();
    char *bytes = allocate(size + page);
    bytes += page - (uintptr_t)bytes % page;
    madvise(bytes, size, MADV_HUGEPAGE);
    return memset(bytes, 1, size);
}

static double time_copy(const chipd_tensor *to, const chipd_tensor *from) {
    double started = seconds_now();
    check(chipd_copy(to, from));
    return seconds_now() - started;
}

void measure_cast(struct bench *bench) {
    const char *python = find_python(bench, "numpy"), *output;
    if (!python)
        return;
    int64_t side = (int64_t)sqrt((double)bench->large_bytes / sizeof(float));
    size_t count = (size_t)(side * side);
    float *square = allocate_large(count * sizeof *square);
    uint16_t *result = allocate_large(count * sizeof *result), halves[PERIOD];
    for (size_t i = 0; i < count; i++)
        square[i] = (float)(i % PERIOD);
    for (size_t i = 0; i < PERIOD; i++)
        check(chipd_scalar_convert(CHIPD_F16, &halves[i], CHIPD_F32, &square[i]));
    chipd_tensor *transposed = CHIPD_TENSOR(square, CHIPD_F32, side, side);
    transposed->strides = (int64_t[]){sizeof *square, side * (int64_t)sizeof *square};

    const char *peer[] = {python, scratch_text("cast.py", numpy_script),
                          format("%lld", (long long)side), NULL};
    for (size_t round = 0; round <= bench->rounds && round <= MAX_CAST_ROUNDS; round++) {
        if (!program_run(peer, &output))
            fail(CHIPD_ERR_RUN, "%s failed:\n%s", python, output);
        add_round(bench, round, time_copy(CHIPD_TENSOR(result, CHIPD_F16, side, side), transposed),
                  strtod(output, NULL));
    }
    for (size_t i = 0; i < count; i++)
        check_word(result[i],
                   halves[(i % (size_t)side * (size_t)side + i / (size_t)side) % PERIOD]);
}

void measure_copy(struct bench *bench) {
    int64_t size = (int64_t)bench->large_bytes;
    uint8_t *from = allocate_large(bench->large_bytes), *to = allocate_large(bench->large_bytes);
    for (size_t round = 0; round <= bench->rounds; round++) {
        double started = seconds_now();
        memcpy(to, from, bench->large_bytes);
        double theirs = seconds_now() - started;
        memset(from, (int)round + 2, bench->large_bytes);
        add_round(bench, round,
                  time_copy(CHIPD_TENSOR(to, CHIPD_U8, size), CHIPD_TENSOR(from, CHIPD_U8, size)),
                  theirs);
        check_word(memcmp(to, from, bench->large_bytes) == 0, true);
    }
}
