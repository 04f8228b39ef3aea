#include "daemon/log.h"
#include "daemon/supervisor/tenant.h"

#define LOOK_EVERY_MS 50
#define GRACE_MS 1000

bool is_cancelled(const struct tenant *tenant, const struct journal_entry *entry) {
    return entry->admission <= tenant->cancellations.through ||
           map_get(&tenant->cancellations.lanes, entry->channel);
}

void cancellations_clear(struct tenant *tenant) {
    struct cancellations *self = &tenant->cancellations;
    uv_timer_stop(&self->timer);
    map_release(&self->lanes);
    self->through = self->suspect = 0;
}

/* A cancelled run may only be waiting behind an older one, until it is the oldest itself. */
static void look(uv_timer_t *timer) {
    struct tenant *tenant = CONTAINER_OF(timer, struct tenant, cancellations.timer);
    struct cancellations *self = &tenant->cancellations;
    const struct journal_entry *oldest = NULL;
    bool any = false;
    for (size_t i = 0; tenant->executor && i < JOURNAL_ENTRIES; i++) {
        const struct journal_entry *entry = &tenant->executor->journal->entries[i];
        if (entry->state != JOURNAL_EXECUTING)
            continue;
        any |= is_cancelled(tenant, entry);
        oldest = oldest && oldest->admission < entry->admission ? oldest : entry;
    }
    uint64_t now = uv_now(tenant->loop),
             suspect = oldest && is_cancelled(tenant, oldest) ? oldest->admission : 0;
    if (suspect != self->suspect) {
        self->suspect = suspect;
        self->suspected_at = now;
    } else if (suspect && now - self->suspected_at >= GRACE_MS) {
        log_line("a cancelled run is still on the device, so the executor is replaced");
        uv_timer_stop(timer);
        process_kill_as(tenant->executor, "was replaced to stop a cancelled run");
    } else if (!any && now - self->suspected_at >= GRACE_MS) {
        cancellations_clear(tenant);
    }
}

static void announce(struct tenant *tenant, uint64_t lane) {
    Chipd__Order order = CHIPD__ORDER__INIT;
    order.kind = CHIPD__ORDER__KIND__CANCEL;
    order.channel = lane;
    tenant_order(tenant, &order, NULL);
    if (!tenant->cancellations.suspect)
        tenant->cancellations.suspected_at = uv_now(tenant->loop);
    uv_timer_start(&tenant->cancellations.timer, look, 0, LOOK_EVERY_MS);
}

void cancel_lane(struct tenant *tenant, uint64_t lane) {
    if (lane && !map_put(&tenant->cancellations.lanes, lane, tenant))
        announce(tenant, lane);
}

void cancel_admitted(struct tenant *tenant) {
    for (size_t i = 0; tenant->executor && i < JOURNAL_ENTRIES; i++) {
        const struct journal_entry *entry = &tenant->executor->journal->entries[i];
        if (entry->state != JOURNAL_FREE)
            tenant->cancellations.through =
                max_u64(tenant->cancellations.through, entry->admission);
    }
    announce(tenant, 0);
}

void cancellations_init(struct tenant *tenant) {
    uv_timer_init(tenant->loop, &tenant->cancellations.timer);
}
