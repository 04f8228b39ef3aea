#include "daemon/executor/device/zero_copy.h"

#include "core/clock.h"
#include "core/signature.h"

#define QUICK_NS (200 * NS_PER_US)
#define FIRST_STAGED_RUNS 4
#define MAX_SLOW_RUNS 4
/* One such run is enough. */
#define MUCH_SLOWER 16
#define GOOD_RUNS 16
#define MAX_SETBACKS 10

static uint64_t mix(uint64_t key, uint64_t word) {
    key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

/* A float seldom says how much there is to do. */
uint64_t direct_key(uint64_t kernel, const chipd_launch *launch, const struct argument *arguments,
                    size_t count) {
    uint64_t key = kernel;
    for (size_t i = 0; i < 3; i++)
        key = mix(mix(key, launch->grid[i]), launch->block[i]);
    for (const struct argument *at = arguments; at < arguments + count; at++) {
        if (is_tensor(at->tag))
            key = mix(key, at->bytes);
        else if (at->value.dtype != CHIPD_F32 && at->value.dtype != CHIPD_F64)
            for (size_t i = 0; i < scalar_size(&at->value); i++)
                key = mix(key, ((const uint8_t *)scalar_bytes(&at->value))[i]);
    }
    return key | 1;
}

static struct direct_trial *trial_of(struct direct_trials *trials, uint64_t key) {
    return &trials->all[key / 2 % DIRECT_TRIALS];
}

bool direct_choose(struct direct_trials *trials, uint64_t key) {
    struct direct_trial *trial = trial_of(trials, key);
    if (trial->key != key)
        *trial = (struct direct_trial){key, NEVER, .staged_runs = FIRST_STAGED_RUNS};
    return !trial->staged_runs && trial->staged_ns < QUICK_NS;
}

static void judge(struct direct_trial *trial, uint64_t at_least_ns) {
    trial->slow_runs = at_least_ns > trial->staged_ns ? trial->slow_runs + 1 : 0;
    /* Another tenant's turn on the device looks like a slow run, so good ones make up for that. */
    trial->good_runs = trial->slow_runs ? 0 : trial->good_runs + 1;
    trial->setbacks = trial->good_runs >= GOOD_RUNS ? 0 : trial->setbacks;
    if (trial->slow_runs < MAX_SLOW_RUNS && at_least_ns / MUCH_SLOWER < trial->staged_ns)
        return;
    trial->slow_runs = 0;
    trial->setbacks += trial->setbacks < MAX_SETBACKS;
    trial->staged_runs = FIRST_STAGED_RUNS << 2 * trial->setbacks;
}

/* A busy worker looks late. That makes no staged run seem quicker, and no direct one slower. */
void direct_learn(struct direct_trials *trials, uint64_t key, bool was_direct,
                  struct direct_times times) {
    struct direct_trial *trial = trial_of(trials, key);
    if (trial->key != key)
        return;
    uint64_t began_by = max_u64(times.began, trial->ended_at);
    trial->ended_at = times.seen_ended;
    if (!was_direct) {
        trial->staged_ns = min_u64(trial->staged_ns, times.seen_ended - times.began);
        trial->staged_runs -= trial->staged_runs > 0;
    } else if (!trial->staged_runs && times.seen_at_work > began_by) {
        judge(trial, times.seen_at_work - began_by);
    }
}
