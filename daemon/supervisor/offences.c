#include "core/base/clock.h"
#include "core/callable/callable.h"
#include "daemon/supervisor/supervisor.h"

#define FREE_OFFENCES 2
/* The delay doubles until it is this many times the first. */
#define LONGEST_DELAY 40
#define FORGET_AFTER_NS (60 * NS_PER_S)
#define MAX_OFFENDERS 256

struct offender {
    uint64_t count, not_before;
};

static struct offender *find(const struct tenant *tenant, const uint8_t *hash) {
    struct offender *offender = map_get(&tenant->offenders, hash_key(hash));
    return offender && clock_now() < offender->not_before + FORGET_AFTER_NS ? offender : NULL;
}

static void forget_oldest(struct map *offenders) {
    uint64_t key = 0, oldest = NEVER;
    const struct offender *offender;
    MAP_EACH(offender, offenders) {
        key = offender->not_before < oldest ? MAP_KEY(offender, offenders) : key;
        oldest = min_u64(oldest, offender->not_before);
    }
    free(map_remove(offenders, key));
}

void offences_note(struct tenant *tenant, const uint8_t *hash, bool is_proven) {
    struct offender *offender = find(tenant, hash);
    if (!offender) {
        free(map_remove(&tenant->offenders, hash_key(hash)));
        if (tenant->offenders.count == MAX_OFFENDERS)
            forget_oldest(&tenant->offenders);
        offender = calloc(1, sizeof *offender);
        if (!offender || map_put(&tenant->offenders, hash_key(hash), offender)) {
            free(offender);
            return;
        }
    }
    offender->count += is_proven;
    uint64_t factor = is_proven && offender->count > FREE_OFFENCES
                          ? UINT64_C(1) << min_u64(offender->count - FREE_OFFENCES - 1, 8)
                          : 0;
    uint64_t delay = tenant->supervisor->settings->crash_delay_ms * min_u64(factor, LONGEST_DELAY);
    offender->not_before = max_u64(offender->not_before, clock_after_ms(clock_now(), delay));
}

uint64_t offences_not_before(const struct tenant *tenant, const uint8_t *hash) {
    const struct offender *offender = find(tenant, hash);
    return offender ? offender->not_before : 0;
}

void offences_resend(struct tenant *tenant, const uint8_t *hash) {
    Chipd__Command order = CHIPD__COMMAND__INIT;
    order.kind = CHIPD__COMMAND__KIND__QUARANTINE;
    order.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)hash};
    order.not_before = offences_not_before(tenant, hash);
    if (order.not_before)
        tenant_order(tenant, &order, NULL);
}

void offences_release(struct tenant *tenant) {
    struct offender *offender;
    MAP_EACH(offender, &tenant->offenders)
        free(offender);
    map_release(&tenant->offenders);
}
