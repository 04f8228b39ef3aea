#include "core/clock.h"
#include "daemon/log.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>

#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_NS (5 * NS_PER_S)
#define START_PATIENCE_NS (120 * NS_PER_S)
/* Opening the device takes the driver's locks, and the executor that was just handed out has a
 * client waiting. */
#define REFILL_AFTER_NS (100 * NS_PER_MS)
/* For an executor to give up its place. */
#define ROOM_PATIENCE_NS (2 * NS_PER_S)

static void announce_first(struct spares *spares, chipd_status status) {
    void (*on_first)(struct supervisor *, chipd_status) = spares->on_first;
    spares->on_first = NULL;
    if (on_first)
        on_first(spares->supervisor, status);
}

/* With the thread's error. */
static void fail_start(struct spares *spares, chipd_status status) {
    if (spares->on_first) {
        announce_first(spares, status);
        return;
    }
    if (status != CHIPD_ERR_NO_MEMORY) {
        error_prepend("the worker has lost its device");
        status = CHIPD_ERR_NO_DEVICE;
    }
    if (!spares->failure.code)
        log_line("%s; it keeps trying", chipd_error());
    error_clear(&spares->failure);
    error_save(&spares->failure, status);
    uint64_t delay = FIRST_RETRY_NS << min_u64(spares->failed_starts++, 8);
    spares->retry_at = clock_now() + min_u64(delay, LONGEST_RETRY_NS);
}

static chipd_status read_first_report(struct spares *spares, const Chipd__Report *report) {
    if (report->error)
        return codec_raise(report->error);
    if (spares->devices.count && *report->unconfined && !*spares->unconfined)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot confine an executor: %s", report->unconfined);
    if (spares->devices.count)
        return CHIPD_OK;
    TRY(devices_from_message(&spares->arena, report->ready, &spares->devices));
    snprintf(spares->unconfined, sizeof spares->unconfined, "%s", report->unconfined);
    /* A later executor must get this device or none, not the best that is left. */
    const chipd_device_info *device = spares_device(spares);
    spares->selector = *device->uuid ? device->uuid : device->selector;
    return CHIPD_OK;
}

static struct spares *take_out(struct process *process, bool is_ready) {
    struct spares *spares = process->owner;
    list_remove(&process->link);
    (*(is_ready ? &spares->ready_count : &spares->starting_count))--;
    return spares;
}

static void on_idle_report(struct process *process, const Chipd__Report *report,
                           struct packet_fds *fds) {
    (void)process, (void)report, (void)fds;
}

static void on_idle_ended(struct process *process, int signal_number, const char *how) {
    (void)signal_number;
    log_line("a spare executor %s", how);
    supervisor_look_soon(take_out(process, true)->supervisor);
}

static void on_first_report(struct process *process, const Chipd__Report *report,
                            struct packet_fds *fds) {
    (void)fds;
    static const struct process_events events = {on_idle_report, on_idle_ended};
    struct spares *spares = take_out(process, false);
    supervisor_look_soon(spares->supervisor);
    chipd_status status = read_first_report(spares, report);
    if (status) {
        process_disown(process);
        fail_start(spares, status);
        return;
    }
    if (spares->failure.code)
        log_line("the device can be opened again");
    error_clear(&spares->failure);
    spares->failed_starts = 0;
    spares->retry_at = 0;
    process->events = &events;
    list_append(&spares->ready, &process->link);
    spares->ready_count++;
    announce_first(spares, CHIPD_OK);
}

static void on_start_ended(struct process *process, int signal_number, const char *how) {
    struct spares *spares = take_out(process, false);
    supervisor_look_soon(spares->supervisor);
    /* One that somebody has killed says nothing about the device. */
    if (signal_number != SIGKILL || spares->on_first || spares->failed_starts++ > 1)
        fail_start(spares,
                   FAIL(CHIPD_ERR_NO_DEVICE, "the executor %s as it opened the device", how));
}

static void start_one(struct spares *spares) {
    static const struct process_events events = {on_first_report, on_start_ended};
    struct supervisor *supervisor = spares->supervisor;
    struct process *process = NULL;
    chipd_status status =
        process_spawn(&supervisor->loop, supervisor->settings, spares->selector, &process);
    if (status) {
        fail_start(spares, status);
        return;
    }
    process->owner = spares;
    process->events = &events;
    list_append(&spares->starting, &process->link);
    spares->starting_count++;
}

void spares_start(struct spares *spares, struct supervisor *supervisor,
                  void (*on_first)(struct supervisor *, chipd_status)) {
    *spares = (struct spares){supervisor, supervisor->settings->device, .on_first = on_first};
    list_init(&spares->starting);
    list_init(&spares->ready);
    list_init(&spares->waiting);
    start_one(spares);
    supervisor_look_soon(supervisor);
}

/* If there is none, executors that hold nothing are asked to go. */
static chipd_status find_room(const struct spares *spares, const struct user *user) {
    const struct settings *settings = spares->supervisor->settings;
    bool is_own_doing = user->executors >= settings->quota_executors;
    if (!is_own_doing && spares->assigned < settings->max_executors)
        return CHIPD_OK;
    LIST_EACH(other, &spares->supervisor->tenants, struct tenant, link)
        if ((!is_own_doing || other->user == user) && list_empty(&other->tickets.open))
            tenant_tell(other, CHIPD__ORDER__KIND__RETIRE);
    return FAIL(CHIPD_ERR_BUSY,
                "all %" PRIu64 " executors that %s are at work or hold resident tensors",
                is_own_doing ? settings->quota_executors : settings->max_executors,
                is_own_doing ? "the user's quota allows" : "the worker may have");
}

/* Returns how many still wait for one to start. */
static size_t hand_out(struct spares *spares, uint64_t now) {
    size_t wanted = 0;
    LIST_EACH(tenant, &spares->waiting, struct tenant, waiting) {
        /* One that was refused just now, and has asked again. */
        if (tenant->waiting_since > now)
            break;
        chipd_status status = find_room(spares, tenant->user);
        if (status) {
            if (now - tenant->waiting_since > ROOM_PATIENCE_NS)
                tenant_refuse(tenant, status);
        } else if (spares->ready_count) {
            struct process *process = LIST_HEAD_OF(&spares->ready, struct process, link);
            take_out(process, true)->refill_at = now + REFILL_AFTER_NS;
            spares->handed_out++;
            tenant_take_executor(tenant, process);
        } else if (spares->failure.code && spares->failed_starts > 1) {
            /* Nothing waits longer than one retry for a device that may never come back. */
            tenant_refuse(tenant, error_restore(&spares->failure));
        } else {
            wanted++;
        }
    }
    return min_u64(wanted, spares->supervisor->settings->max_executors - spares->assigned);
}

bool spares_look(struct spares *spares, uint64_t now) {
    const struct settings *settings = spares->supervisor->settings;
    /* Most private workers serve one command, and would only be slowed by a spare. */
    uint64_t usual = settings->is_private && spares->handed_out < 2 ? 0 : settings->spares;
    struct process *oldest = LIST_HEAD_OF(&spares->starting, struct process, link);
    if (oldest && now > oldest->started + START_PATIENCE_NS) {
        process_disown(oldest);
        fail_start(take_out(oldest, false), FAIL(CHIPD_ERR_NO_DEVICE, "opening the device hangs"));
    }
    if (!spares->devices.count)
        return spares->starting_count;
    size_t wanted = hand_out(spares, now);
    wanted = spares->failure.code ? 1 : wanted ? wanted : now >= spares->refill_at ? usual : 0;
    if (spares->starting_count + spares->ready_count < wanted && now >= spares->retry_at)
        start_one(spares);
    if (spares->ready_count > max_u64(usual, 1)) {
        struct process *extra = LIST_HEAD_OF(&spares->ready, struct process, link);
        take_out(extra, true);
        process_disown(extra);
    }
    return spares->starting_count || spares->ready_count < usual || spares->failure.code ||
           !list_empty(&spares->waiting);
}
