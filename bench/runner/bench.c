/* The state of a benchmark, which every measure gets. */
#include "bench/runner/bench.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/connection.h"

#include <string.h>

static void samples_add(struct samples *samples, double seconds) {
    if (samples->count == samples->capacity) {
        samples->capacity = 2 * samples->capacity + 256;
        double *larger = allocate(samples->capacity * sizeof *larger);
        for (size_t i = 0; i < samples->count; i++)
            larger[i] = samples->seconds[i];
        samples->seconds = larger;
    }
    samples->seconds[samples->count++] = seconds;
}

void bench_add_samples(struct bench *bench, double ours, double theirs) {
    samples_add(&bench->ours, ours);
    samples_add(&bench->theirs, theirs);
}

void bench_add_round(struct bench *bench, size_t round, double ours, double theirs) {
    if (round > 0)
        bench_add_samples(bench, ours, theirs);
}

bool bench_is_on_cpu(const struct bench *bench) {
    return strstr(chipd_worker_inspect(bench->over_channel)->device->selector, ":cpu:");
}

bool bench_is_on_cuda(const struct bench *bench) {
    return strncmp(chipd_worker_inspect(bench->over_channel)->device->selector, "cuda", 4) == 0;
}

chipd_worker *bench_connect_to_tenant(const struct bench *bench, size_t number) {
    return connection_open(
        CHIPD_CONNECT_OPTIONS(.url = chipd_worker_inspect(bench->over_channel)->url,
                              .tenant = format("bench-%zu", number),
                              .transport = CHIPD_TRANSPORT_CHANNEL));
}

void check_word(uint32_t got, uint32_t wanted) {
    if (got != wanted)
        fail(CHIPD_ERR_RUN, "timed work gave %u instead of %u", got, wanted);
}
