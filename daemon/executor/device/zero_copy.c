#include "daemon/executor/device/zero_copy.h"

#include "core/base/clock.h"
#include "core/callable/signature.h"

static uint64_t mix(uint64_t key, uint64_t word) {
    key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

/* Floats are left out of the key, since they seldom say how much there is to do. */
uint64_t zero_copy_key(uint64_t kernel, const chipd_launch *launch,
                       const struct argument *arguments, size_t count) {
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

static struct zero_copy_probe *probe_for(struct zero_copy_probes *probes, uint64_t key) {
    return &probes->all[key / 2 % ZERO_COPY_PROBES];
}

bool zero_copy_choose(struct zero_copy_probes *probes, uint64_t key) {
    struct zero_copy_probe *probe = probe_for(probes, key);
    if (probe->key != key)
        *probe = (struct zero_copy_probe){
            .key = key, .staged_ns = NEVER, .staged_runs = ZERO_COPY_STAGED_RUNS_FIRST};
    return !probe->staged_runs && probe->staged_ns < ZERO_COPY_QUICK_NS;
}

static void back_off(struct zero_copy_probe *probe) {
    probe->slow_runs = 0;
    if (probe->back_offs < ZERO_COPY_MAX_BACK_OFFS)
        probe->back_offs++;
    probe->staged_runs = ZERO_COPY_STAGED_RUNS_FIRST << 2 * probe->back_offs;
}

static void learn_from_zero_copy_run(struct zero_copy_probe *probe, uint64_t at_least_ns) {
    if (at_least_ns > probe->staged_ns) {
        probe->slow_runs++;
        probe->good_runs = 0;
    } else {
        probe->slow_runs = 0;
        probe->good_runs++;
    }
    if (probe->good_runs >= ZERO_COPY_GOOD_RUNS)
        probe->back_offs = 0;
    if (probe->slow_runs >= ZERO_COPY_MAX_SLOW_RUNS ||
        at_least_ns / ZERO_COPY_MUCH_SLOWER >= probe->staged_ns)
        back_off(probe);
}

/* A busy worker looks at its fences late. So this takes the longest time that a staged run may have
 * taken, and the shortest that a zero-copy run may have. */
void zero_copy_learn(struct zero_copy_probes *probes, uint64_t key, bool was_zero_copy,
                     struct zero_copy_times times) {
    struct zero_copy_probe *probe = probe_for(probes, key);
    if (probe->key != key)
        return;
    uint64_t began_by = max_u64(times.began, probe->ended_at);
    probe->ended_at = times.seen_ended;
    if (!was_zero_copy) {
        probe->staged_ns = min_u64(probe->staged_ns, times.seen_ended - times.began);
        if (probe->staged_runs)
            probe->staged_runs--;
    } else if (!probe->staged_runs && times.seen_at_work > began_by) {
        learn_from_zero_copy_run(probe, times.seen_at_work - began_by);
    }
}
